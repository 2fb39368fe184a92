"""GEMMs with scales, casts, narrow weights, SwiGLU or a residual: in Triton, and as PyTorch has cuBLAS run them."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .case import Case, CaseError
from .operation import DEVICE, Operation, element_type, random_tensor, sample_indices
from .quantised import LARGEST, Form, Inputs, Weights, row_span
from .triton_launch import Launch, need_small, schedule_of
from .triton_served import triton_served_gemm, triton_swiglu

CAST_TOLERANCE = 0.08  # the exact result is that of the input before it was cast
EPILOGUES = ("none", "add", "swiglu")

Multiplication = Callable[[Inputs, Weights, Tensor | None], Tensor]


def is_served(case: Case) -> bool:
    narrow = case.text("weight_dtype", case.text("dtype")) != case.text("dtype")
    return narrow or case.text("epilogue", "none") != "none" or "scaling" in case.fields or "quantize" in case.fields


def served_launch(
    case: Case, form: Form, n: int, k: int, extras: Sequence[torch.dtype | None], **more: object
) -> Launch:
    """For one row of tiles. `extras` are the types of the kernel's tensors from `residual` on."""
    tile_k = case.number("tile_k")
    if k % tile_k or {"block": 128, "group": form.group}.get(form.scaling, tile_k) % tile_k:
        raise CaseError(f"the Triton kernel needs k, and what shares a scale, to be whole steps of {tile_k}")
    arguments = schedule_of(case, "tile_m", "tile_n", "tile_k", "group_m") | {
        "m": 1,
        "top_k": 1,
        "n": n,
        "k": k,
        "scaling": form.scaling,
        "group": form.group if form.scaling == "group" else min(form.group, 1),
        "packed": form.weight_dtype == "int4",
        "swiglu": False,
    }
    grid = (math.ceil(n / case.number("tile_n")),)
    return Launch(triton_served_gemm, grid, (*form.tensor_types(), *extras), arguments | more)


def _fused(case: Case) -> str:
    return case.text("epilogue", "none") if case.number("fuse", 1) else "none"


def launch_of(case: Case) -> Launch:
    m, n, k = (case.number(name) for name in ("m", "n", "k"))
    need_small(m * k, n * k, m * n)
    form = Form.of(case, k)
    residual = element_type(form.result).storage if _fused(case) == "add" else None
    return served_launch(case, form, n, k, (residual, None, None, None), m=m, swiglu=_fused(case) == "swiglu")


def _operation(case: Case, multiply: Multiplication, fused: str, scales_by_column: bool = False) -> Operation:
    m, n, k, epilogue = case.number("m"), case.number("n"), case.number("k"), case.text("epilogue", "none")
    form = Form.of(case, k)
    case.only(sparsity="none", batch=1, layout="nt", out_dtype=form.result)
    if epilogue not in EPILOGUES:
        raise CaseError(f"through PyTorch a GEMM is measured with the epilogue add or swiglu alone, not {epilogue}")
    inputs = Inputs.of(form, random_tensor(form.result, m, k), scales_by_column)
    inputs.cast()
    weights = Weights.random(form, 1, n, k)
    residual = random_tensor(form.result, m, n) if epilogue == "add" else None
    width = n // 2 if epilogue == "swiglu" else n

    running = None if residual is None or fused != "add" else residual.clone()  # cuBLAS adds to it in place

    def call() -> list[Tensor]:
        if case.number("quantize", 0):
            inputs.cast()
        product = multiply(inputs, weights, running)
        if fused == epilogue:
            return [product]
        if residual is not None:
            return [product + residual]
        out = torch.empty(m, width, dtype=product.dtype, device=DEVICE)
        triton_swiglu[(m,)](product, out, width, row_span(width))
        return [out]

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        if running is not None and residual is not None:
            running.copy_(residual)
            outputs = call()
        rows, cols = sample_indices(m, 64), sample_indices(width, 64)

        def product(of: Tensor) -> Tensor:
            return inputs.source[rows].double() @ weights.exact(0, of).T

        if epilogue == "swiglu":
            gates, values = (2 * cols, 2 * cols + 1) if fused == epilogue else (cols, cols + width)
            exact = torch.nn.functional.silu(product(gates)) * product(values)
        else:
            exact = product(cols) + (0 if residual is None else residual[rows][:, cols])
        return [(outputs[0][rows][:, cols], exact)]

    tolerance = CAST_TOLERANCE if form.dtype in LARGEST else element_type("bf16").tolerance
    return Operation(call, samples, tolerance, in_place=running is not None)


def with_triton(case: Case) -> Operation:
    launch, m = launch_of(case), case.number("m")
    tiles = launch.grid[0] * math.ceil(m / case.number("tile_m"))
    width = case.number("n") // (2 if _fused(case) == "swiglu" else 1)

    def multiply(inputs: Inputs, weights: Weights, residual: Tensor | None) -> Tensor:
        c = torch.empty(m, width, dtype=launch.tensor_types[2], device=DEVICE)
        operands = (inputs.values, weights.values, c, inputs.scales, weights.scales, residual, None, None, None)
        launch.kernel[(tiles,)](*operands, **launch.arguments)
        return c

    return _operation(case, multiply, _fused(case))


def _cublas_product(inputs: Inputs, weights: Weights, residual: Tensor | None) -> Tensor:
    a, b = inputs.values, weights.values[0].T
    if inputs.scales is None or weights.scales is None:
        return a @ b if residual is None else residual.addmm_(a, b)
    scales = weights.scales[0].T if inputs.form.scaling == "block" else weights.scales
    return torch._scaled_mm(a, b, inputs.scales, scales, out_dtype=torch.bfloat16)


def with_cublas(case: Case) -> Operation:
    case.only(weight_dtype=case.text("dtype"))
    if case.text("dtype") == "int8":
        raise CaseError("PyTorch has no int8 GEMM with scales")
    adds = _fused(case) == "add"
    if adds and case.text("dtype") == "fp8":
        raise CaseError("PyTorch's fp8 GEMM cannot fuse add; give fuse 0")
    return _operation(case, _cublas_product, "add" if adds else "none", scales_by_column=True)
