"""PyTorch's elementwise and row-wise kernels. Each function is its own reference when given fp64 inputs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .case import Case, CaseError
from .operation import Operation, element_type, random_tensor, sample_indices

EPSILON = 1e-5

# Each takes the running value and the second input.
ELEMENTWISE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "mul": torch.mul,
    "relu": lambda x, _: functional.relu(x),
    "gelu": lambda x, _: functional.gelu(x),
    "silu": lambda x, _: functional.silu(x),
    "sin": lambda x, _: torch.sin(x),
    "square": lambda x, _: torch.square(x),
}

# Each takes the rows, a weight and a bias.
ROWWISE: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "softmax": lambda x, _weight, _bias: x.softmax(-1),
    "layernorm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias, EPSILON),
    "rmsnorm": lambda x, weight, _bias: functional.rms_norm(x, list(weight.shape), weight, EPSILON),
}


def elementwise(case: Case) -> Operation:
    dtype, chain = case.text("dtype"), case.text("op").split("+")
    case.only(stride=1, divergence=1, out_dtype=dtype)
    if unknown := [name for name in chain if name not in ELEMENTWISE]:
        raise CaseError(f"unknown operation '{unknown[0]}'; PyTorch is measured with {', '.join(ELEMENTWISE)}")
    if len(chain) > 1:
        case.only(fuse=0)  # eager mode launches a kernel for each step
    first, second = (random_tensor(dtype, case.number("elements")) for _ in range(2))

    def apply(value: Tensor, other: Tensor) -> Tensor:
        for name in chain:
            value = ELEMENTWISE[name](value, other)
        return value

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        chosen = sample_indices(len(first), 4096)
        return [(outputs[0][chosen], apply(first[chosen].double(), second[chosen].double()))]

    return Operation(lambda: [apply(first, second)], samples, element_type(dtype).tolerance)


def rowwise(case: Case) -> Operation:
    dtype, apply = case.text("dtype"), ROWWISE[case.text("kernel")]
    case.only(out_dtype=dtype)
    rows = random_tensor(dtype, case.number("rows"), case.number("cols"))
    weight, bias = (random_tensor(dtype, case.number("cols")) for _ in range(2))

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        chosen = sample_indices(len(rows), 16)
        return [(outputs[0][chosen], apply(rows[chosen].double(), weight.double(), bias.double()))]

    return Operation(lambda: [apply(rows, weight, bias)], samples, element_type(dtype).tolerance)
