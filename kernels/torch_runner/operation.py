"""What every operation supplies, and the check of its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .case import CaseError

DEVICE = "cuda"


@dataclass(frozen=True)
class ElementType:
    storage: torch.dtype
    product: str  # what a matrix product of this type writes
    tolerance: float  # of the relative error of a result that was rounded or multiplied in this type


ELEMENT_TYPES = {
    "fp64": ElementType(torch.float64, "fp64", 1e-12),
    "fp32": ElementType(torch.float32, "fp32", 5e-5),
    "tf32": ElementType(torch.float32, "fp32", 3e-3),
    "fp16": ElementType(torch.float16, "fp16", 3e-3),
    "bf16": ElementType(torch.bfloat16, "bf16", 2e-2),
    "fp8": ElementType(torch.float8_e4m3fn, "bf16", 2e-2),
    "int8": ElementType(torch.int8, "int32", 0),
    "int32": ElementType(torch.int32, "int32", 0),
}


@dataclass(frozen=True)
class Operation:
    """One case with its inputs in place."""

    call: Callable[[], Sequence[Tensor]]  # launches it, and returns its outputs
    samples: Callable[[Sequence[Tensor]], Sequence[tuple[Tensor, Tensor]]]  # parts of them, and the same in fp64
    tolerance: float
    in_place: bool = False  # its output may be an input too, and so cannot be poisoned


def element_type(name: str) -> ElementType:
    if name not in ELEMENT_TYPES:
        raise CaseError(f"PyTorch has no {name} tensors")
    return ELEMENT_TYPES[name]


def random_tensor(dtype: str, *shape: int) -> Tensor:
    """Standard-normal data. Power, and with it the clock, depends on how many bits toggle."""
    storage = element_type(dtype).storage
    if storage.itemsize > 1:
        return torch.randn(shape, dtype=storage, device=DEVICE)
    normal = torch.randn(shape, dtype=torch.float16, device=DEVICE)
    return (normal if storage.is_floating_point else normal.mul_(30).clamp_(-127, 127)).to(storage)


def sample_indices(size: int, count: int) -> Tensor:
    """At most `count` indices. Both ends are among them, since mistakes gather at the edges."""
    if size <= count:
        return torch.arange(size, device=DEVICE)
    return torch.cat([torch.tensor([0, size - 1]), torch.randint(size, (count - 2,))]).to(DEVICE)


def _holds_nan(output: Tensor) -> bool:
    """PyTorch has no reduction over fp8."""
    return output.is_floating_point() and bool((output.float() if output.itemsize == 1 else output).max().isnan())


def relative_error(operation: Operation) -> float:
    """Runs the operation on poisoned outputs and returns its error. Raises if the result is wrong."""
    # A library allocates its own outputs, and PyTorch's allocator gives it the blocks that were freed last.
    stale = None
    for stale in [] if operation.in_place else operation.call():
        stale.detach().fill_(torch.nan if stale.is_floating_point() else torch.iinfo(stale.dtype).min)
    del stale
    outputs = operation.call()
    if any(_holds_nan(output.detach()) for output in outputs):
        raise CaseError("wrong result: part of the output is unwritten or not a number")
    errors = [
        (found.double() - exact).norm() / exact.norm().clamp_min(1e-30) for found, exact in operation.samples(outputs)
    ]
    error = float(torch.stack(errors).max().detach())
    if not error <= operation.tolerance:
        raise CaseError(f"wrong result: relative error {error:.3g}, where {operation.tolerance:.3g} is allowed")
    return error
