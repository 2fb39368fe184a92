"""Plain Triton kernels, as a user would first write them, with the schedule as parameters.

The recorded `triton` tables describe the code that these compile to. Ragged edges, batches and the other extras are
compile-time switches, so that a case without them pays nothing.
"""

import triton
import triton.language as tl


@triton.jit
def triton_gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    group_m: tl.constexpr,
    a_transposed: tl.constexpr,
    b_transposed: tl.constexpr,
    ragged_k: tl.constexpr,
    batched: tl.constexpr,
    accumulator: tl.constexpr,
    precision: tl.constexpr,
) -> None:
    # Blocks run down a group of `group_m` tile rows before they move right, so that neighbours share operands in L2.
    tile = tl.program_id(0)
    row_tiles = tl.cdiv(m, tile_m)
    group_tiles = group_m * tl.cdiv(n, tile_n)
    top_tile = tile // group_tiles * group_m
    group_rows = tl.minimum(row_tiles - top_tile, group_m)
    place = tile % group_tiles
    row = (top_tile + place % group_rows) * tile_m + tl.arange(0, tile_m)
    col = place // group_rows * tile_n + tl.arange(0, tile_n)
    inner = tl.arange(0, tile_k)
    if batched:
        matrix = tl.program_id(1)
        a += matrix * m * k
        b += matrix * n * k
        c += matrix * m * n

    a_slice = a + (inner[None, :] * m + row[:, None] if a_transposed else row[:, None] * k + inner[None, :])
    b_slice = b + (col[None, :] * k + inner[:, None] if b_transposed else inner[:, None] * n + col[None, :])
    product = tl.zeros((tile_m, tile_n), accumulator)
    for step in range(tl.cdiv(k, tile_k) if ragged_k else k // tile_k):
        a_inside = row[:, None] < m
        b_inside = col[None, :] < n
        if ragged_k:
            a_inside = a_inside & (inner[None, :] < k - step * tile_k)
            b_inside = b_inside & (inner[:, None] < k - step * tile_k)
        a_tile = tl.load(a_slice, mask=a_inside, other=0.0)
        b_tile = tl.load(b_slice, mask=b_inside, other=0.0)
        product = tl.dot(a_tile, b_tile, product, input_precision=precision, out_dtype=accumulator)
        a_slice += tile_k * m if a_transposed else tile_k
        b_slice += tile_k if b_transposed else tile_k * n
    inside = (row[:, None] < m) & (col[None, :] < n)
    tl.store(c + row[:, None] * n + col[None, :], product.to(c.dtype.element_ty), mask=inside)


@triton.jit
def visit_keys(
    state: tl.tuple,
    queries: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    last_key: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    seq_kv: tl.tensor,
    scale: tl.tensor,
    tile_n: tl.constexpr,
    head_dim: tl.constexpr,
    window: tl.constexpr,
    masked: tl.constexpr,
    ragged: tl.constexpr,
    cap: tl.constexpr,
) -> tl.tuple:
    """Folds keys `begin` to `end` into an online softmax: the weighted values, the row maxima and the row sums."""
    weighted, maximum, denominator = state
    dim = tl.arange(0, head_dim)
    for first_key in range(begin, end, tile_n):
        key = tl.multiple_of(first_key, tile_n) + tl.arange(0, tile_n)
        stored = tl.minimum(key, seq_kv - 1) if masked and ragged else key
        scores = tl.dot(queries, tl.load(k + stored[None, :] * head_dim + dim[:, None])) * scale
        if cap > 0:
            scores = cap * tl.inline_asm_elementwise(
                "tanh.approx.f32 $0, $1;", "=f,f", [scores / cap], tl.float32, True, 1
            )
        if masked:
            visible = last_key[:, None] >= key[None, :]
            if window > 0:
                visible = visible & (last_key[:, None] - window < key[None, :])
            scores = tl.where(visible, scores, -1e9)
        raised = tl.maximum(maximum, tl.max(scores, 1))
        probabilities = tl.exp2(scores - raised[:, None])
        correction = tl.exp2(maximum - raised)
        denominator = denominator * correction + tl.sum(probabilities, 1)
        rounded = probabilities.to(v.dtype.element_ty)
        values = tl.load(v + stored[:, None] * head_dim + dim[None, :])
        weighted = tl.dot(rounded, values, weighted * correction[:, None])
        maximum = raised
    return weighted, maximum, denominator


@triton.jit
def triton_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    seq_q: tl.tensor,
    scale: tl.tensor,
    seq_kv: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    head_dim: tl.constexpr,
    heads_per_kv: tl.constexpr,
    causal: tl.constexpr,
    window: tl.constexpr,
    square: tl.constexpr,
    ragged: tl.constexpr,
    cap: tl.constexpr,
    sinks: tl.tensor,
) -> None:
    if square:
        seq_kv = seq_q
    first_row = tl.program_id(0) * tile_m
    q_head = tl.program_id(1) * seq_q * head_dim
    kv_head = tl.program_id(1) // heads_per_kv * seq_kv * head_dim
    row = first_row + tl.arange(0, tile_m)
    dim = tl.arange(0, head_dim)
    stored = tl.minimum(row, seq_q - 1) if ragged else row
    queries = tl.load(q + q_head + stored[:, None] * head_dim + dim[None, :])
    k += kv_head
    v += kv_head

    # Keys up to `clear` are visible to every row of the tile, and so need no mask.
    begin = 0
    if causal:
        lead = seq_kv - seq_q  # the mask aligns to the last key
        last_key = stored + lead
        clear = (first_row + lead) // tile_n * tile_n
        end = tl.minimum(first_row + lead + tile_m, seq_kv) if ragged else first_row + lead + tile_m
    else:
        last_key = tl.zeros_like(row) + seq_kv - 1
        clear = seq_kv // tile_n * tile_n if ragged else seq_kv
        end = seq_kv

    state = (
        tl.zeros((tile_m, head_dim), tl.float32),
        tl.full((tile_m,), -1e9, tl.float32),
        tl.zeros((tile_m,), tl.float32),
    )
    if sinks is not None:  # a sink is one more key, whose value is zero
        sink = tl.load(sinks + tl.program_id(1))
        state = (state[0], state[2] + sink, state[2] + 1)
    if window > 0:
        oldest = tl.maximum(first_row + lead - window + 1, 0) // tile_n * tile_n
        begin = tl.minimum(tl.cdiv(tl.maximum(end - window, 0), tile_n) * tile_n, clear)
        state = visit_keys(
            state, queries, k, v, last_key, oldest, begin, seq_kv, scale, tile_n, head_dim, window, True, ragged, cap
        )
    state = visit_keys(
        state, queries, k, v, last_key, begin, clear, seq_kv, scale, tile_n, head_dim, window, False, ragged, cap
    )
    if causal or ragged:
        state = visit_keys(
            state, queries, k, v, last_key, clear, end, seq_kv, scale, tile_n, head_dim, window, True, ragged, cap
        )

    result = (state[0] / state[2][:, None]).to(out.dtype.element_ty)
    tl.store(
        out + q_head + row[:, None] * head_dim + dim[None, :], result, mask=row[:, None] < seq_q if ragged else None
    )


@triton.jit
def tilecast_evict(words: tl.tensor, block_words: tl.constexpr) -> None:
    """Fills L2 with clean lines. No word is negative, so the store only keeps the loads alive."""
    word = words + tl.program_id(0) * block_words + tl.arange(0, block_words)
    found = tl.max(tl.load(word))
    tl.store(words, found, mask=found < 0)


@triton.jit
def tilecast_stamp(stamps: tl.tensor) -> None:
    """Notes this SM's cycle count and the time in nanoseconds."""
    sm = tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, is_pure=False, pack=1)
    cycles = tl.inline_asm_elementwise("mov.u64 $0, %clock64;", "=l", [], tl.int64, is_pure=False, pack=1)
    time_ns = tl.inline_asm_elementwise("mov.u64 $0, %globaltimer;", "=l", [], tl.int64, is_pure=False, pack=1)
    tl.store(stamps + 2 * sm, cycles)
    tl.store(stamps + 2 * sm + 1, time_ns)
