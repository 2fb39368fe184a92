"""A whole mixture-of-experts layer, in the launches that serving engines have."""

import math
from collections.abc import Sequence

import torch
import triton
from torch import Tensor

from .case import Case
from .operation import DEVICE, Operation, element_type, random_tensor, sample_indices
from .quantised import LARGEST, Form, Inputs, Weights, row_span
from .routing import typical_counts
from .served_gemm import served_launch
from .triton_launch import Launch
from .triton_served import triton_align, triton_route, triton_sort, triton_sum_experts, triton_swiglu

CAST_TOLERANCE = 0.12  # two casts lie on the way
SORTED_AT_ONCE = 256
SUMMED_AT_ONCE = 1024


def gemm_launches(case: Case) -> list[Launch]:
    """Gate and up, and then down, which weighs its rows."""
    hidden, inner = case.number("hidden"), case.number("intermediate")
    routed = (None, torch.int32, torch.int32)
    return [
        served_launch(case, Form.of(case, hidden), 2 * inner, hidden, (*routed, None), top_k=case.number("top_k")),
        served_launch(case, Form.of(case, inner), hidden, inner, (*routed, torch.float32)),
    ]


def _logits(case: Case) -> Tensor:
    """Under which each expert gets its tokens of a typical routing. No token meets an expert twice."""
    tokens, experts, top_k = (case.number(name) for name in ("tokens", "experts", "top_k"))
    counts = typical_counts(tokens, experts, top_k, case.real("skew"), case.number("tile_m"))
    picks = torch.arange(experts).repeat_interleave(torch.tensor(counts)).view(top_k, tokens).T
    return torch.rand(tokens, experts).scatter_(1, picks[torch.randperm(tokens)], 2.0).to(DEVICE)


def layer(case: Case) -> Operation:
    names = ("tokens", "hidden", "intermediate", "experts", "top_k", "tile_m")
    tokens, hidden, inner, experts, top_k, tile_m = (case.number(name) for name in names)
    first, second = Form.of(case, hidden), Form.of(case, inner)
    rows, logits = tokens * top_k, _logits(case)
    most_tiles = min(math.ceil((rows + experts * (tile_m - 1)) / tile_m), rows)

    def empty(dtype: str, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=element_type(dtype).storage, device=DEVICE)

    counts, starts, picks, ranks = (empty("int32", size) for size in (experts, experts, rows, rows))
    sorted_rows, tile_experts = empty("int32", most_tiles * tile_m), empty("int32", most_tiles)
    row_weights, out = empty("fp32", rows), empty(first.result, tokens, hidden)
    gated, parts = empty(first.result, rows, 2 * inner), empty(first.result, rows, hidden)
    inputs = Inputs.of(first, random_tensor(first.result, tokens, hidden))
    between = Inputs.of(second, empty(first.result, rows, inner))
    up, down = Weights.random(first, experts, 2 * inner, hidden), Weights.random(second, experts, hidden, inner)
    launches, span = gemm_launches(case), triton.next_power_of_2(experts)

    def multiply(launch: Launch, a: Inputs, b: Weights, c: Tensor, weighing: Tensor | None) -> None:
        a.cast()
        operands = (a.values, b.values, c, a.scales, b.scales, None, sorted_rows, tile_experts, weighing)
        launch.kernel[(most_tiles * launch.grid[0],)](*operands, **launch.arguments | {"m": len(sorted_rows)})

    def call() -> list[Tensor]:
        most_picks = triton.next_power_of_2(top_k)
        triton_route[(tokens,)](
            logits, counts, picks, ranks, row_weights, experts, top_k, span, most_picks, num_warps=1
        )
        triton_align[(most_tiles,)](counts, starts, sorted_rows, tile_experts, experts, most_tiles, tile_m, span)
        triton_sort[(math.ceil(rows / SORTED_AT_ONCE),)](
            picks, ranks, starts, counts, sorted_rows, rows, SORTED_AT_ONCE
        )
        multiply(launches[0], inputs, up, gated, None)
        triton_swiglu[(rows,)](gated, between.source, inner, row_span(inner))
        multiply(launches[1], between, down, parts, row_weights)
        triton_sum_experts[(tokens, math.ceil(hidden / SUMMED_AT_ONCE))](parts, out, hidden, top_k, SUMMED_AT_ONCE)
        return [out]

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        cols, all_rows, pairs = sample_indices(hidden, 64), torch.arange(2 * inner, device=DEVICE), []
        for token in sample_indices(tokens, 2).tolist():
            shares, chosen = logits[token].double().softmax(0).topk(top_k)
            exact = torch.zeros(len(cols), dtype=torch.float64, device=DEVICE)
            for share, expert in zip(shares, chosen.tolist(), strict=True):
                gates, values = (up.exact(expert, all_rows) @ inputs.source[token].double()).chunk(2)
                exact += share * down.exact(expert, cols) @ (torch.nn.functional.silu(gates) * values)
            pairs.append((outputs[0][token][cols], exact))
        return pairs

    return Operation(call, samples, CAST_TOLERANCE if first.dtype in LARGEST else element_type("bf16").tolerance)
