"""Drives Triton's compiler for any target: as far as TTIR, or to the end."""

import copy
import functools
import inspect
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from .._errors import InputError
from ._driver import targeting

_MOST_KEPT_KERNELS = 256


class Source(NamedTuple):
    """All that Triton compiles a launch from."""

    ast: Any
    options: Any
    target: Any


class _Specialized(BaseException):
    """Ends a launch at the point where Triton would compile it."""


class Specializer:
    """Lets Triton's own launch code specialise a kernel, on a copy that shares none of its caches and hooks."""

    def __init__(self, function: Any, target: Any) -> None:
        if getattr(function, "is_gluon", bool)():
            raise InputError(f"{function.__name__} is a Gluon kernel, which has no TTIR")
        self._function, self._target = function, target
        self._options: Any = None
        self._twin = twin = copy.copy(function)
        twin.pre_run_hooks = []
        twin.create_binder, twin._call_hook = self._create_binder, self._note_options
        twin.device_caches = defaultdict(self._create_binder)
        twin.binder, twin.cache = None, defaultdict(dict)  # the same in Triton 3.2

    def _create_binder(self, *args: Any) -> Any:
        made = type(self._twin).create_binder(self._twin, *args)
        self._twin.ASTSource = self._stop
        return made

    def _note_options(self, *args: Any, **_: Any) -> None:
        self._options = next(each for each in args if hasattr(each, "num_warps"))

    @staticmethod
    def _stop(_: Any, *specialization: Any) -> NoReturn:
        raise _Specialized(*specialization)

    def __call__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Source:
        from triton.compiler import ASTSource

        try:
            with targeting(self._target):
                self._twin.run(*args, grid=None, warmup=True, **kwargs)
        except _Specialized as stopped:
            return Source(ASTSource(self._function, *stopped.args), self._options, self._target)
        raise InputError(f"{self._function.__name__} does not compile as a function under @triton.jit does")


class _WatchedOptions:
    """Notes which options the front end reads. It reads the warps only if the kernel itself asks for them."""

    def __init__(self, options: Any) -> None:
        self._options = options
        self.read: dict[str, object] = {}

    def __getattr__(self, name: str) -> object:
        self.read[name] = getattr(self._options, name)
        return self.read[name]


def _call_with(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    """The steps of the compiler have gained parameters from version to version."""
    return function(*(offered[name] for name in inspect.signature(function).parameters))


def _make_ttir(source: Source, options: _WatchedOptions) -> str:
    from triton._C.libtriton import ir
    from triton.compiler import make_backend

    backend, context = make_backend(source.target), ir.context()
    if hasattr(context, "disable_multithreading"):  # newer versions do so themselves
        context.disable_multithreading()  # the module is small, and a pool's threads would not survive a fork
    ir.load_dialects(context)
    backend.load_dialects(context)
    offered: dict[str, Any] = {
        "target": source.target,
        "options": source.options,
        "language": getattr(source.ast, "language", None),
        "module_map": backend.get_module_map(),
        "context": context,
        "stages": {},
    }
    offered["codegen_fns"] = _call_with(backend.get_codegen_implementation, offered)
    _call_with(backend.add_stages, offered)
    with targeting(source.target):
        module = _call_with(source.ast.make_ir, offered | {"options": options})
    return str(offered["stages"]["ttir"](module, {}))


@functools.lru_cache(maxsize=_MOST_KEPT_KERNELS)
def _made_from(*_: object) -> list[tuple[dict[str, object], str]]:
    """Each TTIR that was made from a source, with the options that went into it."""
    return []


def ttir_of(source: Source) -> str:
    made = _made_from(source.ast.hash(), source.ast.fn.fn.__code__.co_filename, source.target)
    for read, text in made:
        if all(getattr(source.options, name) == value for name, value in read.items()):
            return text
    options = _WatchedOptions(source.options)
    text = _make_ttir(source, options)
    made.append((options.read, text))
    return text


def compiled(source: Source) -> Any:
    """It goes through Triton's cache on disk, where a real launch finds it."""
    import triton

    with targeting(source.target):
        return triton.compile(source.ast, target=source.target, options=vars(source.options))


def resources_of(kernel: Any) -> dict[str, int]:
    """Triton has the registers only from a driver that loads the code, so they are read from the binary."""
    from triton.tools.disasm import path_to_cuobjdump

    tool = path_to_cuobjdump()
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [tool if isinstance(tool, str) else tool[0], "--dump-resource-usage", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    usage = report.partition(f"Function {kernel.name}:")[2].strip().partition("\n")[0]
    sizes = {name: int(size) for name, size in re.findall(r"(\w+):(\d+)", usage)}
    return {
        "registers": sizes["REG"],
        "shared_bytes": kernel.metadata.shared,
        "spill_bytes": sizes["STACK"] + sizes["LOCAL"],
    }
