"""GEMMs: the Triton kernel, and cuSPARSELt with a 2:4 sparse A."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .case import Case
from .operation import DEVICE, Operation, element_type, random_tensor, sample_indices
from .triton_launch import gemm_launch


def _operands(case: Case) -> tuple[Tensor, Tensor]:
    """A as batch x m x k and B as batch x k x n, each stored as the layout says."""

    def operand(letter: str, rows: int, cols: int) -> Tensor:
        if letter == "t":
            return random_tensor(case.text("dtype"), case.number("batch"), cols, rows).mT
        return random_tensor(case.text("dtype"), case.number("batch"), rows, cols)

    m, n, k, layout = case.number("m"), case.number("n"), case.number("k"), case.text("layout")
    return operand(layout[0], m, k), operand(layout[1], k, n)


def _checked(case: Case, a: Tensor, b: Tensor, call: Callable[[], Sequence[Tensor]]) -> Operation:
    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        c = outputs[0].reshape(len(a), a.shape[1], b.shape[2])
        rows, cols = sample_indices(c.shape[1], 64), sample_indices(c.shape[2], 64)
        return [
            (c[matrix][rows][:, cols], a[matrix][rows].double() @ b[matrix][:, cols].double())
            for matrix in sample_indices(len(a), 3).tolist()
        ]

    operand = element_type(case.text("dtype"))
    output = element_type(case.text("out_dtype", operand.product))
    return Operation(call, samples, max(operand.tolerance, output.tolerance))


def with_triton(case: Case) -> Operation:
    case.only(sparsity="none")
    launch = gemm_launch(case)
    a, b = _operands(case)
    c = torch.empty(len(a), a.shape[1], b.shape[2], dtype=launch.tensor_types[-1], device=DEVICE)
    return _checked(case, a, b, lambda: launch.run(a, b, c))


def with_cusparselt(case: Case) -> Operation:
    case.only(sparsity="2:4", batch=1, epilogue="none", out_dtype=case.text("dtype"), weight_dtype=case.text("dtype"))
    dense, b = _operands(case)
    quads = torch.rand(case.number("m"), case.number("k") // 4, 4, device=DEVICE)
    dropped = torch.zeros_like(quads, dtype=torch.bool).scatter_(-1, quads.topk(2).indices, True)
    a = dense.masked_fill(dropped.view(dense.shape), 0).contiguous()
    compressed = torch._cslt_compress(a[0])
    return _checked(case, a, b, lambda: [torch._cslt_sparse_mm(compressed, b[0])])
