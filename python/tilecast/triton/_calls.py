"""Follows a call through a kernel's decorators to the launch that it ends in, and runs nothing."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._errors import InputError
from ._arguments import Named, is_descriptor, runtime_arguments
from ._compiler import Source, Specializer
from ._driver import targeting


class Call(NamedTuple):
    """`kernel[grid](*args, **kwargs)`."""

    kernel: Any
    grid: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def named(self) -> dict[str, Any]:
        return {**dict(zip(self.kernel.arg_names, self.args, strict=False)), **self.kwargs}


class Bound(NamedTuple):
    source: Source
    grid: list[int]
    arguments: Named


def _layers(kernel: Any) -> list[Any]:
    """From the outermost decorator to the function under `triton.jit`."""
    from triton import JITFunction

    layers = [kernel]
    while not isinstance(layers[-1], JITFunction):
        if not hasattr(layers[-1], "fn"):
            raise InputError(f"{kernel!r} is no kernel under @triton.jit, or TRITON_INTERPRET is set")
        layers.append(layers[-1].fn)
    return layers


def tuner_of(kernel: Any) -> Any:
    """Its autotuner, or None."""
    from triton.runtime import Autotuner

    return next((layer for layer in _layers(kernel) if isinstance(layer, Autotuner)), None)


def descend(call: Call, to: Any) -> Call:
    """The call as it reaches an inner layer, with the values of the heuristics on the way."""
    from triton.runtime import Autotuner, Heuristics

    while (layer := call.kernel) is not to:
        if isinstance(layer, Autotuner):
            raise InputError("the kernel has one autotuner inside another")
        for name, heuristic in layer.values.items() if isinstance(layer, Heuristics) else ():
            call = call._replace(kwargs={**call.kwargs, name: heuristic(call.named())})
        call = call._replace(kernel=layer.fn)
    return call


def keywords_of(config: Any) -> Mapping[str, Any]:
    return config if isinstance(config, Mapping) else dict(config.all_kwargs())


def _configured(call: Call, config: Any) -> Call:
    keywords = keywords_of(config)
    if both := [name for name in keywords if name in call.kwargs and call.kwargs[name] != keywords[name]]:
        raise InputError(f"{both[0]} is given both in a config and as a keyword; keep one")
    call = call._replace(kwargs={**call.kwargs, **keywords})
    # A hook can change the launch only through the blocks of descriptors. Without any, it has only side effects.
    if getattr(config, "pre_hook", None) and any(map(is_descriptor, call.named().values())):

        def own(value: Any) -> Any:
            return copy.copy(value) if is_descriptor(value) else value

        kwargs = {name: own(value) for name, value in call.kwargs.items()}
        call = call._replace(args=[own(value) for value in call.args], kwargs=kwargs)
        config.pre_hook(call.named())
    return call


class Binder:
    """Binds one call to one config after another. The call is the one that an autotuner would pass on."""

    def __init__(self, call: Call, target: Any) -> None:
        self.function = _layers(call.kernel)[-1]
        self._call, self._target = call, target
        self._specialize = Specializer(self.function, target)

    def __call__(self, config: Any) -> Bound:
        with targeting(self._target):
            call = descend(_configured(self._call, config), self.function)
            source = self._specialize(call.args, call.kwargs)
            signature = self.function.signature
            given = signature.bind(*call.args, **{k: v for k, v in call.kwargs.items() if k in signature.parameters})
            given.apply_defaults()
            sides = [int(side) for side in (call.grid(dict(given.arguments)) if callable(call.grid) else call.grid)]
        arguments = runtime_arguments(source.ast, [given.arguments[name] for name in source.ast.signature])
        return Bound(source, sides + [1] * (3 - len(sides)), arguments)
