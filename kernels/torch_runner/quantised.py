"""Operands with scales: how a case stores them, random ones, their exact values, and the launch that casts an input."""

import math
from dataclasses import dataclass

import torch
import triton
from torch import Tensor

from .case import Case, CaseError
from .operation import DEVICE, element_type, random_tensor
from .triton_served import triton_quantize

BLOCK = 128  # elements that share a scale under block scaling
USUAL_GROUP = 128  # of int4 weights
LARGEST = {"fp8": 448.0, "int8": 127.0}
TYPICAL = {"fp8": 1.0, "int8": 30.0, "int4": 4.6}  # the size of a random element


def row_span(width: int) -> int:
    """What a block of four warps takes of a row at once."""
    return min(max(triton.next_power_of_2(width), 1024), 4096)


@dataclass(frozen=True)
class Form:
    dtype: str
    weight_dtype: str
    scaling: str  # none, tensor, row or block; for narrow weights, channel or group
    group: int  # elements of a row of narrow weights that share a scale, or 0 for other weights

    @staticmethod
    def of(case: Case, k: int) -> "Form":
        dtype = case.text("dtype")
        weights = case.text("weight_dtype", dtype)
        if weights != dtype:
            if dtype in LARGEST or weights not in TYPICAL:
                raise CaseError("narrow weights are measured in fp8, int8 or int4, under 16-bit math")
            group = case.number("group_size", USUAL_GROUP if weights == "int4" else 0)
            return Form(dtype, weights, "group" if group else "channel", group or k)
        if dtype not in (*LARGEST, "fp16", "bf16"):
            raise CaseError(f"scales, casts and these epilogues are measured in fp16, bf16, fp8 or int8, not {dtype}")
        scaling = case.text("scaling", "tensor" if dtype in LARGEST else "none")
        if scaling == "block" and k % BLOCK:
            raise CaseError(f"block scales are measured on rows of whole blocks of {BLOCK}")
        return Form(dtype, dtype, scaling, 0)

    @property
    def result(self) -> str:
        return "bf16" if self.dtype in LARGEST else self.dtype

    def tensor_types(self) -> tuple[torch.dtype | None, ...]:
        """Of A, B, C, and the scales of A and B."""
        math_type = element_type(self.dtype).storage
        weights = torch.int8 if self.weight_dtype == "int4" else element_type(self.weight_dtype).storage
        a_scales = torch.float32 if self.dtype in LARGEST else None
        return math_type, weights, element_type(self.result).storage, a_scales, math_type if self.group else a_scales


def _random_scales(typical: float, *shape: int) -> Tensor:
    return (torch.rand(shape, device=DEVICE) + 0.5) * typical


@dataclass(frozen=True)
class Weights:
    """Matrices of n by k, whose products with standard-normal rows are about as large as those rows."""

    form: Form
    values: Tensor
    scales: Tensor | None

    @staticmethod
    def random(form: Form, matrices: int, n: int, k: int) -> "Weights":
        if form.weight_dtype == "int4":
            values = torch.randint(-128, 128, (matrices, n, k // 2), dtype=torch.int8, device=DEVICE)
        else:
            values = random_tensor(form.weight_dtype, matrices, n, k)
        if form.scaling == "none":
            return Weights(form, values.mul_(k**-0.5), None)
        shapes = {"tensor": (), "block": (math.ceil(n / BLOCK), k // BLOCK), "group": (k // (form.group or k), n)}
        scales = _random_scales(k**-0.5 / TYPICAL[form.weight_dtype], matrices, *shapes.get(form.scaling, (n,)))
        return Weights(form, values, scales.to(element_type(form.dtype).storage) if form.group else scales)

    def exact(self, matrix: int, rows: Tensor) -> Tensor:
        stored = self.values[matrix].view(torch.uint8)[rows].view(self.values.dtype)
        if self.form.weight_dtype == "int4":
            stored = torch.stack([stored << 4 >> 4, stored >> 4], -1).flatten(1)
        if self.scales is None:
            return stored.double()
        scales = self.scales[matrix].double()
        if self.form.scaling == "block":
            return stored.double() * scales[rows // BLOCK].repeat_interleave(BLOCK, 1)
        if self.form.scaling == "group":
            return stored.double() * scales.T[rows].repeat_interleave(self.form.group, 1)
        return stored.double() * (scales if self.form.scaling == "tensor" else scales[rows, None])


@dataclass(frozen=True)
class Inputs:
    """The rows that a GEMM multiplies, and the 16-bit ones that they are cast from."""

    form: Form
    source: Tensor
    values: Tensor
    scales: Tensor | None

    @staticmethod
    def of(form: Form, source: Tensor, scales_by_column: bool = False) -> "Inputs":
        if form.dtype not in LARGEST:
            return Inputs(form, source, source, None)
        m, k = source.shape
        scales = {
            "tensor": torch.full((1,), 8 / LARGEST[form.dtype], device=DEVICE),
            "row": torch.empty(m, 1, device=DEVICE),
            "block": torch.empty(k // BLOCK, m, device=DEVICE).T,
        }[form.scaling]
        values = torch.empty(m, k, dtype=element_type(form.dtype).storage, device=DEVICE)
        return Inputs(form, source, values, scales if scales_by_column else scales.contiguous())

    def cast(self) -> None:
        if self.scales is None:
            return
        m, k = self.source.shape
        strides = self.scales.stride() if self.form.scaling == "block" else (1, 1)
        triton_quantize[(m, 1 if self.form.scaling == "row" else math.ceil(k / row_span(k)))](
            *(self.source, self.values, self.scales, k, strides),
            largest=LARGEST[self.form.dtype],
            scaling=self.form.scaling,
            span=row_span(k),
        )
