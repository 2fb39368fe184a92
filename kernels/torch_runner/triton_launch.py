"""Turns a case into a launch of one of the Triton kernels."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from .case import Case, CaseError
from .operation import element_type
from .triton_experts import triton_grouped_gemm
from .triton_kernels import triton_attention, triton_gemm

SOFTCAP = 2.0  # low enough to change every score, so that the check sees it


@dataclass(frozen=True)
class Launch:
    """Everything but the tensors, so that a kernel can be compiled before they exist."""

    kernel: Any
    grid: tuple[int, ...]
    tensor_types: tuple[torch.dtype | None, ...]
    arguments: dict[str, object]

    def compile(self) -> None:
        self.kernel.warmup(*self.tensor_types, grid=self.grid, **self.arguments)

    def run(self, *tensors: Tensor) -> list[Tensor]:
        """The last tensor is the output."""
        self.kernel[self.grid](*tensors, **self.arguments)
        return [tensors[-1]]


def schedule_of(case: Case, *tile: str) -> dict[str, object]:
    case.only(splits=1, cluster="1x1", persistent=0, specialize=0, swizzle=1)
    schedule: dict[str, object] = {name: case.number(name) for name in tile}
    schedule |= {"num_warps": case.number("warps"), "num_stages": case.number("stages")}
    if "registers" in case.fields:
        schedule["maxnreg"] = case.number("registers")
    return schedule


def _arithmetic(dtype: str) -> dict[str, object]:
    return {
        "accumulator": {"fp64": tl.float64, "int8": tl.int32}.get(dtype, tl.float32),
        "precision": "ieee" if dtype in ("fp32", "fp64") else "tf32",
    }


def need_small(*elements: int) -> None:
    if max(elements) >= 2**31:
        raise CaseError("the Triton kernels use 32-bit offsets, so a tensor must have fewer than 2^31 elements")


def gemm_launch(case: Case) -> Launch:
    batch, m, n, k = (case.number(name) for name in ("batch", "m", "n", "k"))
    need_small(batch * m * k, batch * n * k, batch * m * n)
    dtype = case.text("dtype")
    operand = element_type(dtype)
    output = element_type(case.text("out_dtype", operand.product))
    arguments = schedule_of(case, "tile_m", "tile_n", "tile_k", "group_m") | {
        "m": m,
        "n": n,
        "k": k,
        "a_transposed": case.text("layout")[0] == "t",
        "b_transposed": case.text("layout")[1] == "t",
        "ragged_k": k % case.number("tile_k") != 0,
        "batched": batch > 1,
        **_arithmetic(dtype),
    }
    tiles = math.ceil(m / case.number("tile_m")) * math.ceil(n / case.number("tile_n"))
    return Launch(triton_gemm, (tiles, batch), (operand.storage, operand.storage, output.storage), arguments)


def grouped_gemm_launch(case: Case) -> Launch:
    """For one row of tiles. The routing decides how many there are."""
    tokens, top_k, n, k = (case.number(name) for name in ("tokens", "top_k", "n", "k"))
    need_small(tokens * k, n * k, tokens * top_k * n)
    dtype = case.text("dtype")
    operand = element_type(dtype)
    arguments = schedule_of(case, "tile_m", "tile_n", "tile_k", "group_m") | {
        "row_tiles": 1,
        "top_k": top_k,
        "n": n,
        "k": k,
        "ragged_k": k % case.number("tile_k") != 0,
        **_arithmetic(dtype),
    }
    types = (torch.int32, torch.int32, operand.storage, operand.storage, element_type(operand.product).storage)
    return Launch(triton_grouped_gemm, (math.ceil(n / case.number("tile_n")),), types, arguments)


def attention_launch(case: Case) -> Launch:
    case.only(value_dim=case.number("head_dim"), q_lens=None)
    batch, heads, seq_q, seq_kv, head_dim = (
        case.number(name) for name in ("batch", "heads", "seq_q", "seq_kv", "head_dim")
    )
    need_small(batch * heads * seq_q * head_dim, batch * case.number("kv_heads") * seq_kv * head_dim)
    if head_dim.bit_count() != 1:
        raise CaseError(f"the Triton kernel needs a head_dim that is a power of two, not {head_dim}")
    window = case.number("window", 0)
    arguments = schedule_of(case, "tile_m", "tile_n") | {
        "seq_q": seq_q,
        "scale": math.log2(math.e) / math.sqrt(head_dim),
        "seq_kv": seq_kv,
        "head_dim": head_dim,
        "heads_per_kv": heads // case.number("kv_heads"),
        "causal": bool(case.number("causal") or window),
        "window": window,
        "cap": SOFTCAP * math.log2(math.e) if case.number("softcap", 0) else 0,
        "sinks": None,
        "square": seq_q == seq_kv,
        "ragged": seq_q % case.number("tile_m") != 0 or seq_kv % case.number("tile_n") != 0,
    }
    grid = (math.ceil(seq_q / case.number("tile_m")), batch * heads)
    return Launch(triton_attention, grid, (element_type(case.text("dtype")).storage,) * 4, arguments)
