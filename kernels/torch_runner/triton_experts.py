"""A mixture-of-experts kernel: the plain Triton matmul, with its rows and its weights looked up for each tile."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["row_tiles", "top_k"])
def triton_grouped_gemm(
    sorted_rows: tl.tensor,
    tile_experts: tl.tensor,
    a: tl.tensor,
    weights: tl.tensor,
    c: tl.tensor,
    row_tiles: tl.tensor,
    top_k: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    group_m: tl.constexpr,
    ragged_k: tl.constexpr,
    accumulator: tl.constexpr,
    precision: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    group_tiles = group_m * tl.cdiv(n, tile_n)
    top_tile = tile // group_tiles * group_m
    group_rows = tl.minimum(row_tiles - top_tile, group_m)
    place = tile % group_tiles
    row_tile = top_tile + place % group_rows
    row = tl.load(sorted_rows + row_tile * tile_m + tl.arange(0, tile_m))  # -1 for padding
    expert = tl.load(tile_experts + row_tile).to(tl.int64)
    col = place // group_rows * tile_n + tl.arange(0, tile_n)
    inner = tl.arange(0, tile_k)

    a_slice = a + (row[:, None] // top_k * k + inner[None, :])
    b_slice = weights + expert * n * k + (col[None, :] * k + inner[:, None])
    product = tl.zeros((tile_m, tile_n), accumulator)
    for step in range(tl.cdiv(k, tile_k) if ragged_k else k // tile_k):
        a_inside = row[:, None] >= 0
        b_inside = col[None, :] < n
        if ragged_k:
            a_inside = a_inside & (inner[None, :] < k - step * tile_k)
            b_inside = b_inside & (inner[:, None] < k - step * tile_k)
        a_tile = tl.load(a_slice, mask=a_inside, other=0.0)
        b_tile = tl.load(b_slice, mask=b_inside, other=0.0)
        product = tl.dot(a_tile, b_tile, product, input_precision=precision, out_dtype=accumulator)
        a_slice += tile_k
        b_slice += tile_k
    inside = (row[:, None] >= 0) & (col[None, :] < n)
    tl.store(c + row[:, None] * n + col[None, :], product.to(c.dtype.element_ty), mask=inside)
