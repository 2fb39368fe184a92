"""Shows a listener each launch before it happens, whether Triton's launcher makes it or Inductor's static one."""

import gc
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import CompiledKernel

from .._errors import InputError
from ._arguments import Named, runtime_arguments


class Binary(NamedTuple):
    """A compiled kernel."""

    name: str
    hash: str
    ir: str
    options: Mapping[str, Any]
    registers: int
    local_words: int
    source: object  # equal for binaries that differ only in their options


class Launch(NamedTuple):
    binary: Binary
    grid: list[int]
    arguments: Named
    run: Callable[[], object]


# It is given a function that describes the launch, and that raises if the launch cannot be described.
Listener: TypeAlias = Callable[[Callable[[], Launch]], None]


def _replace(undo: ExitStack, owner: Any, name: str, replacement: object) -> None:
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, replacement)


def _binary_of(kernel: Any) -> Binary:
    if kernel is None or not hasattr(kernel.src, "fn") or "ttir" not in kernel.asm:
        raise InputError(f"Triton has no TTIR of {kernel.name if kernel else 'a kernel'}")
    source = kernel.src.fn.src, repr(kernel.src.constants)
    options = kernel.metadata._asdict()
    return Binary(kernel.name, kernel.hash, kernel.asm["ttir"], options, kernel.n_regs, kernel.n_spills, source)


def _tap_triton(listener: Listener, undo: ExitStack) -> None:
    """A launcher knows its kernel only by the handle of the loaded function."""
    load, launch = CompiledKernel._init_handles, CudaLauncher.__call__
    loaded = {getattr(each, "function", None): each for each in gc.get_objects() if type(each) is CompiledKernel}

    def tapped_load(kernel: Any) -> None:
        load(kernel)
        loaded[kernel.function] = kernel

    def tapped_launch(launcher: Any, x: int, y: int, z: int, stream: int, function: int, *rest: Any) -> Any:
        def describe() -> Launch:
            metadata, _, _, _, *values = rest  # between them are the hooks of profilers, which a repeat leaves out
            return Launch(
                _binary_of(loaded.get(function)),
                [x, y, z],
                runtime_arguments(loaded[function].src, values),
                lambda: launch(launcher, x, y, z, stream, function, metadata, None, None, None, *values),
            )

        listener(describe)
        return launch(launcher, x, y, z, stream, function, *rest)

    _replace(undo, CompiledKernel, "_init_handles", tapped_load)
    _replace(undo, CudaLauncher, "__call__", tapped_launch)


def _static_binary(kernel: Any, cache_key: str) -> Binary:
    """A static kernel keeps only its code. The rest is in the compiler's cache."""
    import torch
    from torch._inductor.runtime.runtime_utils import triton_cache_dir

    folder = Path(triton_cache_dir(torch.cuda.current_device()), cache_key)
    ir = next(folder.glob("*.ttir"), None)
    if ir is None:
        raise InputError(f"Triton's cache has no TTIR of {kernel.name}; clear Inductor's cache, and compile again")
    options = json.loads(ir.with_suffix(".json").read_bytes())
    text = ir.read_text(encoding="utf-8")
    return Binary(kernel.name, kernel.hash, text, options, kernel.n_regs, kernel.n_spills, kernel.hash)


def _tap_static_launcher(launcher: Any, listener: Listener, undo: ExitStack) -> None:
    """Inductor generates a function for each config, which works out the grid and calls its global `runner`."""
    runner = launcher.__globals__.get("runner")
    kernel: Any = getattr(runner, "__self__", None)
    if not getattr(launcher, "_is_static", False) or kernel is None:  # Triton's own, or tapped already
        return
    names = [name for at, name in enumerate(kernel.arg_names) if at not in kernel.full_constexprs]
    binaries: list[Binary] = []

    def tapped_runner(x: int, y: int, z: int, stream: int, *values: Any) -> Any:
        def describe() -> Launch:
            if not binaries:
                binaries.append(_static_binary(kernel, launcher.cache_hash))
            arguments = list(zip(names, values, strict=True))
            return Launch(binaries[0], [x, y, z], arguments, lambda: runner(x, y, z, stream, *values))

        listener(describe)
        return runner(x, y, z, stream, *values)

    launcher.__globals__["runner"] = tapped_runner
    undo.callback(launcher.__globals__.__setitem__, "runner", runner)


def _tap_inductor(listener: Listener, undo: ExitStack) -> None:
    try:
        from torch._inductor.runtime import triton_heuristics as inductor
    except ModuleNotFoundError:
        return
    if not hasattr(inductor, "StaticTritonCompileResult"):  # before PyTorch 2.8 every launch is Triton's
        return
    make_launcher, run = inductor.StaticTritonCompileResult.make_launcher, inductor.CachingAutotuner.run

    def tapped_make_launcher(result: Any) -> Any:
        launcher = make_launcher(result)
        _tap_static_launcher(launcher, listener, undo)
        return launcher

    def tapped_run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        for launcher in tuner.launchers:
            _tap_static_launcher(launcher, listener, undo)
        # Newer versions keep a copy of the launcher that goes straight to native code, and make it again if it is gone.
        tuner._cached_launcher = None
        try:
            return run(tuner, *args, **kwargs)
        finally:
            tuner._cached_launcher = None

    _replace(undo, inductor.StaticTritonCompileResult, "make_launcher", tapped_make_launcher)
    _replace(undo, inductor.CachingAutotuner, "run", tapped_run)


@contextmanager
def tapped(listener: Listener) -> Iterator[None]:
    with ExitStack() as undo:
        _tap_triton(listener, undo)
        _tap_inductor(listener, undo)
        yield
