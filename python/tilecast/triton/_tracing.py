"""Shortlists configs while `torch.compile` traces a launch.

The tracer calls a pruner with traced arguments and without the grid. So the ranking is a function that it takes for a
constant, and runs instead of tracing. That function reads the whole launch from the tracer's own call. Sizes that are
symbolic count as those of the example, and add no guard: a config that is chosen for one size is right for any.
"""

import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from ._calls import Call
from ._shortlist import Policy, first_that_loads, log_fallback, shortlist

_TRACER = "torch._higher_order_ops.triton_kernel_wrap"


def _is_launch(frame: FrameType) -> bool:
    return frame.f_code.co_name == "call_triton_kernel" and frame.f_globals["__name__"] == _TRACER


def may_see_pruner(reader: FrameType, resets: bool) -> bool:
    """Whether the code that asks a tuner for its pruner can be given ours. The tuner `resets` some arguments."""
    tracer = sys.modules.get(_TRACER)
    # Before PyTorch 2.7 the tracer refuses a tuner that has one.
    if not hasattr(getattr(tracer, "TritonHOPifier", None), "do_prune_configs"):
        return False
    # Up to 2.14 it forgets `reset_to_zero` and `restore_value` when it prunes, and would tune on the user's data.
    if resets and not hasattr(tracer, "get_reset_to_zero_args"):
        return False
    # Outside a trace, `wrap_triton` launches through the same code, and with a pruner would tune anew every time.
    wrapped = _is_launch(reader) and reader.f_locals["tx"] is None
    return not wrapped or sys.modules["torch"]._guards.detect_fake_mode() is not None


class _ExampleTensor:
    """A traced tensor with the sizes of the example, at the start of an aligned allocation."""

    def __init__(self, traced: Any) -> None:
        self.dtype, self.element_size, self.untyped_storage = traced.dtype, traced.element_size, traced.untyped_storage
        self.shape = _example(tuple(traced.shape))
        self.stride = lambda: _example(traced.stride())
        offset = _example(traced.storage_offset())
        self.storage_offset = lambda: offset
        self.data_ptr = lambda: offset * self.element_size()


def _example(value: Any) -> Any:
    """The value that a variable of Dynamo's, a node of its graph or a symbol has in the example."""
    import torch

    if hasattr(type(value), "is_python_constant"):
        value = value.realize()
        if hasattr(value, "block_shape"):
            from triton.tools.tensor_descriptor import TensorDescriptor

            return TensorDescriptor.from_tensor(_example(value.tensor), list(_example(value.block_shape)))
        return value.as_python_constant() if value.is_python_constant() else _example(value.as_proxy())
    if isinstance(value, torch.fx.Proxy):
        return _example(value.node.meta["example_value"])
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return value.node.hint
    if isinstance(value, torch.Tensor):
        return _ExampleTensor(value)
    return tuple(map(_example, value)) if isinstance(value, tuple | list) else value


def _traced_launch() -> Mapping[str, Any] | None:
    """The arguments of the innermost `call_triton_kernel`."""
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if _is_launch(frame):
            return frame.f_locals
    return None


def _shortlisted(launch: Mapping[str, Any], configs: list[Any], policy: Policy) -> list[Any]:
    tracer, variable, args, kwargs = launch["self"], launch["variable"], launch["args"], launch["kwargs"]
    traced = Call(variable.kernel.fn, variable.grid, args, kwargs).named()

    def grid(meta: Mapping[str, Any]) -> Any:
        sides = variable.grid
        if tracer.is_callable(sides):
            sides = tracer.call_grid(sides, {**meta, **traced}, launch["tx"])
        return _example(tracer.check_grid(sides))

    call = Call(variable.kernel.fn, grid, _example(args), {name: _example(value) for name, value in kwargs.items()})
    picks, reserve = shortlist(call, configs, policy)
    # Inductor skips a config that does not fit, and cannot come back for more. So one must be known to run.
    sure = first_that_loads(picks + reserve)
    return [sure.config, *(each.config for each in picks[1:] if each is not sure)]


def _places(allowed: tuple[bool, ...] | None) -> tuple[int, ...]:
    """Where the shortlisted configs stand among all. It is empty outside the tracer, or if there is no shortlist."""
    launch = _traced_launch()
    if launch is None:
        return ()
    try:
        tuner = launch["variable"].kernel
        configs = [config for at, config in enumerate(tuner.configs) if allowed is None or allowed[at]]
        if len(configs) <= tuner.early_config_prune.policy.top_k:
            return ()
        places = {id(config): at for at, config in enumerate(tuner.configs)}
        return tuple(places[id(config)] for config in _shortlisted(launch, configs, tuner.early_config_prune.policy))
    except Exception as fault:
        log_fallback("a kernel under torch.compile", fault)
        return ()


# What `torch.compiler.assume_constant_result` does, which would import PyTorch and its compiler.
vars(_places)["_dynamo_marked_constant"] = True


def traced_prune(own_prune: Callable[..., Any] | None, policy: Policy) -> Callable[..., Any]:
    """The user's `early_config_prune`, and then the shortlist. Dynamo must be able to trace every line of it."""

    def prune(configs: list[Any], named_args: Any, /, **kwargs: Any) -> list[Any]:
        kept, allowed = configs, None
        if own_prune is not None:
            kept = list(own_prune(configs, named_args, **kwargs) or ())
            allowed = tuple([any([config is each for each in kept]) for config in configs])  # noqa: C419
            if sum(allowed) != len(kept):  # it has made configs of its own, which the ranking cannot reach
                return kept
        return [configs[at] for at in _places(allowed)] or kept

    vars(prune)["policy"] = policy
    return prune
