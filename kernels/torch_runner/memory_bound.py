"""PyTorch's elementwise and row-wise kernels. Each function is its own reference when given fp64 inputs."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.cuda import jiterator
from torch.nn import functional

from .case import Case, CaseError
from .operation import Operation, element_type, random_tensor, sample_indices

EPSILON = 1e-5
SCALE = 0.5
BIAS_ROW = 1024
SECOND_INPUTS = ("add", "mul", "bias")

# Each has an eager form, which takes the running value and the second input, and the same in CUDA C++.
ELEMENTWISE: dict[str, tuple[Callable[[Tensor, Tensor], Tensor], str]] = {
    "add": (torch.add, "x + y"),
    "mul": (torch.mul, "x * y"),
    "bias": (torch.add, "x + y"),
    "relu": (lambda x, _: functional.relu(x), "x < T(0) ? T(0) : x"),
    "gelu": (lambda x, _: functional.gelu(x), "x * T(0.5) * (T(1) + ::erf(x * T(0.7071067811865476)))"),
    "silu": (lambda x, _: functional.silu(x), "x / (T(1) + ::exp(-x))"),
    "copy": (lambda x, _: x.clone(), "x"),
    "scale": (lambda x, _: x * SCALE, f"x * T({SCALE})"),
    "square": (lambda x, _: torch.square(x), "x * x"),
    "abs": (lambda x, _: torch.abs(x), "::fabs(x)"),
    "exp": (lambda x, _: torch.exp(x), "::exp(x)"),
    "sigmoid": (lambda x, _: torch.sigmoid(x), "T(1) / (T(1) + ::exp(-x))"),
    "tanh": (lambda x, _: torch.tanh(x), "::tanh(x)"),
    "sin": (lambda x, _: torch.sin(x), "::sin(x)"),
    "cos": (lambda x, _: torch.cos(x), "::cos(x)"),
}

# Each takes the rows, a weight and a bias.
ROWWISE: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "softmax": lambda x, _weight, _bias: x.softmax(-1),
    "layernorm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias, EPSILON),
    "rmsnorm": lambda x, weight, _bias: functional.rms_norm(x, list(weight.shape), weight, EPSILON),
}


def _eager(chain: Sequence[str], value: Tensor, *others: Tensor) -> Tensor:
    """A launch for each operation."""
    unused = iter(others)
    for name in chain:
        value = ELEMENTWISE[name][0](value, next(unused) if name in SECOND_INPUTS else value)
    return value


@cache
def _fused(chain: tuple[str, ...]) -> Callable[..., Tensor]:
    """PyTorch's own elementwise kernel, compiled around the whole chain."""
    parameters, body = ["T x"], "T y;"
    for name in chain:
        if name in SECOND_INPUTS:
            body += f" y = in{len(parameters)};"
            parameters.append(f"T in{len(parameters)}")
        body += f" x = {ELEMENTWISE[name][1]};"
    code = f"template <typename T> T {'_'.join(chain)}({', '.join(parameters)}) {{ {body} return x; }}"
    function: Callable[..., Tensor] = jiterator._create_jit_fn(code)
    return function


def elementwise(case: Case) -> Operation:
    dtype, chain = case.text("dtype"), tuple(case.text("op").split("+"))
    elements, stride = case.number("elements"), case.number("stride", 1)
    case.only(divergence=1, out_dtype=dtype)
    if unknown := [name for name in chain if name not in ELEMENTWISE]:
        raise CaseError(f"unknown operation '{unknown[0]}'; PyTorch is measured with {', '.join(ELEMENTWISE)}")
    row = min(BIAS_ROW, elements) if "bias" in chain else elements
    if elements % row != 0:
        raise CaseError(f"PyTorch is measured with a bias only on multiples of {BIAS_ROW} elements")
    inputs = [
        random_tensor(dtype, row) if name == "bias" else random_tensor(dtype, elements * stride)[::stride].view(-1, row)
        for name in ("first", *(name for name in chain if name in SECOND_INPUTS))
    ]
    apply = _fused(chain) if len(chain) > 1 and case.number("fuse", 1) else partial(_eager, chain)

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        chosen = sample_indices(elements, 4096)
        at = (chosen // row, chosen % row)
        return [(outputs[0][at], _eager(chain, *(each.expand_as(outputs[0])[at].double() for each in inputs)))]

    return Operation(lambda: [apply(*inputs)], samples, element_type(dtype).tolerance)


def rowwise(case: Case) -> Operation:
    dtype, apply = case.text("dtype"), ROWWISE[case.text("kernel")]
    case.only(out_dtype=dtype)
    rows = random_tensor(dtype, case.number("rows"), case.number("cols"))
    weight, bias = (random_tensor(dtype, case.number("cols")) for _ in range(2))

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        chosen = sample_indices(len(rows), 16)
        return [(outputs[0][chosen], apply(rows[chosen].double(), weight.double(), bias.double()))]

    return Operation(lambda: [apply(rows, weight, bias)], samples, element_type(dtype).tolerance)
