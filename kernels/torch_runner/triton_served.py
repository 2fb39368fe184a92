"""The Triton kernels of a serving engine's linear and mixture-of-experts layers."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["m", "top_k"])
def triton_served_gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    residual: tl.tensor,
    sorted_rows: tl.tensor,
    tile_experts: tl.tensor,
    row_weights: tl.tensor,
    m: tl.tensor,
    top_k: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    group_m: tl.constexpr,
    scaling: tl.constexpr,
    group: tl.constexpr,
    packed: tl.constexpr,
    swiglu: tl.constexpr,
) -> None:
    """C = A B^T in whole steps. A tensor that is None turns its part off.

    With `sorted_rows`, m counts the padded rows, and each tile of rows has the weights of its expert.
    With a `group`, B is narrower than A, and has a scale for so many elements of each row.
    """
    tile = tl.program_id(0)
    group_tiles = group_m * tl.cdiv(n, tile_n)
    top_tile = tile // group_tiles * group_m
    group_rows = tl.minimum(tl.cdiv(m, tile_m) - top_tile, group_m)
    row_tile = top_tile + tile % group_tiles % group_rows
    first_col = tile % group_tiles // group_rows * tile_n
    row = row_tile * tile_m + tl.arange(0, tile_m)
    col = (first_col + tl.arange(0, tile_n)) % n
    real = row < m
    source = row
    expert = 0
    if sorted_rows is not None:
        expert = tl.load(tile_experts + row_tile).to(tl.int64)
        if expert < 0:
            return
        row = tl.load(sorted_rows + row).to(tl.int64)
        real = row >= 0
        source = row // top_k

    stored: tl.constexpr = 2 if packed else 1  # elements in one of B's
    a_slice = a + (source[:, None] * k + tl.arange(0, tile_k)[None, :])
    b_slice = b + (expert * n + col[:, None]) * (k // stored) + tl.arange(0, tile_k // stored)[None, :]
    product = tl.zeros(
        (tile_m, tile_n), tl.int32 if a.dtype.element_ty == tl.int8 and scaling != "block" else tl.float32
    )
    for step in range(k // tile_k):
        a_tile = tl.load(a_slice, mask=real[:, None], other=0.0)
        b_tile = tl.load(b_slice)
        if packed:
            b_tile = tl.interleave(b_tile << 4 >> 4, b_tile >> 4)
        if group > 0:
            b_tile = b_tile.to(a_tile.dtype)
            if scaling == "group":
                b_tile *= tl.load(b_scales + (expert * (k // group) + step * tile_k // group) * n + col)[:, None]
        if scaling == "block":
            block = step * tile_k // 128
            down = tl.load(a_scales + source * (k // 128) + block, mask=real, other=0.0)
            across = tl.load(b_scales + (expert * tl.cdiv(n, 128) + col // 128) * (k // 128) + block)
            product += tl.dot(a_tile, b_tile.T) * down[:, None] * across[None, :]
        else:
            product = tl.dot(a_tile, b_tile.T, product, out_dtype=product.dtype)
        a_slice += tile_k
        b_slice += tile_k // stored

    result = product.to(tl.float32)
    if scaling == "tensor":
        result *= tl.load(a_scales) * tl.load(b_scales + expert)
    if scaling == "row":
        result *= tl.load(a_scales + source, mask=real)[:, None]
    if scaling == "row" or scaling == "channel":
        result *= tl.load(b_scales + expert * n + col)[None, :]
    if row_weights is not None:
        result *= tl.load(row_weights + row, mask=real)[:, None]
    if swiglu:  # a gate's column lies beside that of its value
        gates, values = tl.split(result.reshape(tile_m, tile_n // 2, 2))
        result = gates * tl.sigmoid(gates) * values
    parts: tl.constexpr = 2 if swiglu else 1
    place = first_col // parts + tl.arange(0, tile_n // parts)
    at = row[:, None] * (n // parts) + place[None, :]
    inside = real[:, None] & (place[None, :] < n // parts)
    if residual is not None:
        result += tl.load(residual + at, mask=inside)
    tl.store(c + at, result.to(c.dtype.element_ty), mask=inside)


@triton.jit
def triton_quantize(
    x: tl.tensor,
    out: tl.tensor,
    scales: tl.tensor,
    k: tl.tensor,
    scale_strides: tl.tuple,
    largest: tl.constexpr,
    scaling: tl.constexpr,
    span: tl.constexpr,
) -> None:
    """A block casts a span of a row, or all of a row that has one scale. A tensor's scale is given."""
    row = tl.program_id(0).to(tl.int64)
    x += row * k
    out += row * k
    scale = tl.load(scales) if scaling == "tensor" else 1.0
    if scaling == "row":
        found = tl.zeros((span,), tl.float32)
        for first in range(0, k, span):
            at = first + tl.arange(0, span)
            found = tl.maximum(found, tl.load(x + at, mask=at < k, other=0.0).to(tl.float32).abs())
        scale = tl.max(found) / largest
        tl.store(scales + row, scale)
    for first in range(tl.program_id(1) * span, k, tl.num_programs(1) * span):
        block = first // 128 + tl.arange(0, span // 128)
        at = block[:, None] * 128 + tl.arange(0, 128)[None, :]
        values = tl.load(x + at, mask=at < k, other=0.0).to(tl.float32)
        if scaling == "block":
            each = tl.maximum(tl.max(values.abs(), 1), 1e-10) / largest
            tl.store(scales + row * scale_strides[0] + block * scale_strides[1], each, mask=block * 128 < k)
            values *= (1 / each)[:, None]
        else:
            values *= 1 / scale
        if out.dtype.element_ty == tl.int8:
            values = tl.floor(values + 0.5)
        tl.store(out + at, tl.clamp(values, -largest, largest).to(out.dtype.element_ty), mask=at < k)


@triton.jit
def triton_swiglu(x: tl.tensor, out: tl.tensor, width: tl.tensor, span: tl.constexpr) -> None:
    """A block takes a row, whose first half holds the gates."""
    row = tl.program_id(0).to(tl.int64)
    for first in range(0, width, span):
        at = first + tl.arange(0, span)
        gates = tl.load(x + 2 * row * width + at, mask=at < width).to(tl.float32)
        values = tl.load(x + (2 * row + 1) * width + at, mask=at < width).to(tl.float32)
        tl.store(out + row * width + at, (gates * tl.sigmoid(gates) * values).to(out.dtype.element_ty), mask=at < width)


@triton.jit
def triton_route(
    logits: tl.tensor,
    counts: tl.tensor,
    picks: tl.tensor,
    ranks: tl.tensor,
    row_weights: tl.tensor,
    experts: tl.tensor,
    top_k: tl.tensor,
    span: tl.constexpr,
    most_picks: tl.constexpr,
) -> None:
    """A block picks a token's experts, weighs them by a softmax, and takes a place in the queue of each."""
    token, expert, slot = tl.program_id(0), tl.arange(0, span), tl.arange(0, most_picks)
    left = tl.softmax(tl.load(logits + token * experts + expert, mask=expert < experts, other=float("-inf")))
    picked, weights = tl.zeros((most_picks,), tl.int32), tl.zeros((most_picks,), tl.float32)
    for turn in range(top_k):
        weight, best = tl.max(left, 0, return_indices=True)
        picked, weights = tl.where(slot == turn, best, picked), tl.where(slot == turn, weight, weights)
        left = tl.where(expert == best, -1.0, left)
    row, real = token * top_k + slot, slot < top_k
    tl.store(picks + row, picked, mask=real)
    tl.store(row_weights + row, weights, mask=real)
    tl.store(ranks + row, tl.atomic_add(counts + picked, 1, mask=real, sem="relaxed"), mask=real)


@triton.jit(do_not_specialize=["most_tiles"])
def triton_align(
    counts: tl.tensor,
    starts: tl.tensor,
    sorted_rows: tl.tensor,
    tile_experts: tl.tensor,
    experts: tl.tensor,
    most_tiles: tl.tensor,
    tile_m: tl.constexpr,
    span: tl.constexpr,
) -> None:
    """A block finds the expert of one tile of rows, or -1, and marks all its rows as padding."""
    tile, expert = tl.program_id(0), tl.arange(0, span)
    tiles = tl.cdiv(tl.load(counts + expert, mask=expert < experts, other=0), tile_m)
    ends = tl.cumsum(tiles, 0)
    tl.store(tile_experts + tile, tl.where(tile < tl.sum(tiles), tl.sum((ends <= tile).to(tl.int32)), -1))
    tl.store(sorted_rows + tile * tile_m + tl.arange(0, tile_m), -1)
    if tile == most_tiles - 1:
        tl.store(starts + expert, (ends - tiles) * tile_m, mask=expert < experts)


@triton.jit(do_not_specialize=["rows"])
def triton_sort(
    picks: tl.tensor,
    ranks: tl.tensor,
    starts: tl.tensor,
    counts: tl.tensor,
    sorted_rows: tl.tensor,
    rows: tl.tensor,
    span: tl.constexpr,
) -> None:
    """Puts each routed row in its place, and empties the queues for the next call."""
    row = tl.program_id(0) * span + tl.arange(0, span)
    expert = tl.load(picks + row, mask=row < rows, other=0)
    tl.store(sorted_rows + tl.load(starts + expert) + tl.load(ranks + row, mask=row < rows), row, mask=row < rows)
    tl.store(counts + expert, 0, mask=row < rows)


@triton.jit
def triton_sum_experts(x: tl.tensor, out: tl.tensor, width: tl.tensor, top_k: tl.constexpr, span: tl.constexpr) -> None:
    token, at = tl.program_id(0).to(tl.int64), tl.program_id(1) * span + tl.arange(0, span)
    total = tl.zeros((span,), tl.float32)
    for turn in tl.static_range(top_k):
        total += tl.load(x + (token * top_k + turn) * width + at, mask=at < width)
    tl.store(out + token * width + at, total.to(out.dtype.element_ty), mask=at < width)
