"""Compares `tilecast.triton.autotune` with `triton.autotune`: the time to tune, and the speed of the two picks.

    python bench/triton_autotune.py [--top-k 3] [--save FOLDER] [--predict] [KERNEL...]

It needs an NVIDIA GPU, PyTorch, Triton and `pip install .`. Each tuner has a process and an empty compiler cache of its
own, and runs alone. The two picks are then checked against PyTorch, and timed again in turns in one process.
`--save` keeps, for each kernel, every config's launch and times, so that a ranking can be studied without the GPU.
`--predict` needs no GPU, and prints what the model expects of each config on an H100.
"""

import argparse
import csv
import itertools
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch.nn import functional
from triton import cdiv

import tilecast.triton

ROUNDS = 5


class Problem(NamedTuple):
    function: Callable[..., None]
    configs: list[Any]
    grid: Callable[[dict[str, Any]], tuple[int, ...]]
    args: tuple[Any, ...]
    result: Callable[[], Any]
    expected: Callable[[], Any]


def every(**choices: tuple[int, ...]) -> list[Any]:
    combinations = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    return [triton.Config(each, num_warps=each.pop("warps"), num_stages=each.pop("stages", 3)) for each in combinations]


def normal(*shape: int, dtype: Any = torch.bfloat16) -> Any:
    return torch.randn(shape, dtype=dtype)


def attend(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, seq: int, ROWS: tl.constexpr, KEYS: tl.constexpr
) -> None:
    """Causal attention with heads of 128. The last rows have the most keys, so they start first."""
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * ROWS
    row, dim = first + tl.arange(0, ROWS)[:, None], tl.program_id(1) * seq * 128 + tl.arange(0, 128)[None, :]
    queries = tl.load(q + row * 128 + dim)
    peak, weight = tl.full((ROWS,), float("-inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, 128), tl.float32)
    for start in range(0, first + ROWS, KEYS):
        key = start + tl.arange(0, KEYS)
        scores = tl.dot(queries, tl.trans(tl.load(k + key[:, None] * 128 + dim))) * 0.12751743  # log2(e) / sqrt(128)
        scores = tl.where(key[None, :] <= row, scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        total = tl.dot(shares.to(tl.bfloat16), tl.load(v + key[:, None] * 128 + dim), total * decay[:, None])
        peak, weight = higher, weight * decay + tl.sum(shares, 1)
    tl.store(out + row * 128 + dim, total / weight[:, None])


def attention(heads: int = 64, seq: int = 2048) -> Problem:
    q, k, v, out = (normal(1, heads, seq, 128) for _ in range(4))
    return Problem(
        attend,
        every(ROWS=(64, 128), KEYS=(32, 64, 128), warps=(4, 8), stages=(2, 3)),
        lambda meta: (seq // meta["ROWS"], heads),
        (q, k, v, out, seq),
        lambda: out,
        lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
    )


def gate(
    x: tl.tensor,
    gates: tl.tensor,
    ups: tl.tensor,
    out: tl.tensor,
    n: int,
    k: int,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """silu(x @ gates.T) * (x @ ups.T)."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    col = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    left, right = row * k + tl.arange(0, DEPTH)[None, :], col * k + tl.arange(0, DEPTH)[:, None]
    gated, up = tl.zeros((ROWS, COLS), tl.float32), tl.zeros((ROWS, COLS), tl.float32)
    for step in range(0, k, DEPTH):
        inputs = tl.load(x + left + step)
        gated = tl.dot(inputs, tl.load(gates + right + step), gated)
        up = tl.dot(inputs, tl.load(ups + right + step), up)
    tl.store(out + row * n + col, gated * tl.sigmoid(gated) * up)


def swiglu(m: int = 1024, n: int = 5632, k: int = 2048) -> Problem:
    x, gates, ups, out = normal(m, k), normal(n, k) / k**0.5, normal(n, k) / k**0.5, normal(m, n)
    return Problem(
        gate,
        every(ROWS=(64, 128), COLS=(64, 128), DEPTH=(32, 64), warps=(4, 8), stages=(3, 4)),
        lambda meta: (m // meta["ROWS"], n // meta["COLS"]),
        (x, gates, ups, out, n, k),
        lambda: out,
        lambda: functional.silu(x @ gates.T) * (x @ ups.T),
    )


def add_and_normalize(
    x: tl.tensor, skip: tl.tensor, scale: tl.tensor, out: tl.tensor, width: int, ROWS: tl.constexpr, COLS: tl.constexpr
) -> None:
    """RMSNorm of a sum, in two passes over each row."""
    row, col = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * width, tl.arange(0, COLS)[None, :]
    squares = tl.zeros((ROWS, COLS), tl.float32)
    for start in range(0, width, COLS):
        at = row + start + col
        both = tl.load(x + at).to(tl.float32) + tl.load(skip + at)
        squares += both * both
    factor = tl.rsqrt(tl.sum(squares, 1) / width + 1e-6)[:, None]
    for start in range(0, width, COLS):
        at = row + start + col
        tl.store(
            out + at, (tl.load(x + at).to(tl.float32) + tl.load(skip + at)) * factor * tl.load(scale + start + col)
        )


def rmsnorm(rows: int = 8192, width: int = 4096) -> Problem:
    x, skip, scale, out = normal(rows, width), normal(rows, width), normal(width), normal(rows, width)
    return Problem(
        add_and_normalize,
        every(ROWS=(1, 4), COLS=(256, 1024, 2048, 4096), warps=(2, 4, 8, 16)),
        lambda meta: (rows // meta["ROWS"],),
        (x, skip, scale, out, width),
        lambda: out,
        lambda: functional.rms_norm(x.float() + skip, (width,), scale.float(), 1e-6),
    )


def loss(
    logits: tl.tensor, labels: tl.tensor, out: tl.tensor, vocab: int, COLS: tl.constexpr, STAGES: tl.constexpr
) -> None:
    """Cross-entropy, in one pass over each row."""
    logits += tl.program_id(0).to(tl.int64) * vocab
    peak, weight = float("-inf"), 0.0
    for start in tl.range(0, vocab, COLS, num_stages=STAGES):
        col = start + tl.arange(0, COLS)
        scores = tl.load(logits + col, mask=col < vocab, other=float("-inf")).to(tl.float32)
        higher = tl.maximum(peak, tl.max(scores))
        peak, weight = higher, weight * tl.exp(peak - higher) + tl.sum(tl.exp(scores - higher))
    tl.store(out + tl.program_id(0), peak + tl.log(weight) - tl.load(logits + tl.load(labels + tl.program_id(0))))


def cross_entropy(rows: int = 1024, vocab: int = 128256) -> Problem:
    logits, labels, out = normal(rows, vocab), torch.randint(vocab, (rows,)), normal(rows, dtype=torch.float32)
    return Problem(
        loss,
        every(COLS=(512, 2048, 8192, 32768), STAGES=(1, 3), warps=(4, 8, 16, 32)),
        lambda _: (rows,),
        (logits, labels, out, vocab),
        lambda: out,
        lambda: functional.cross_entropy(logits.float(), labels, reduction="none"),
    )


def flip(x: tl.tensor, out: tl.tensor, height: int, width: int, ROWS: tl.constexpr, COLS: tl.constexpr) -> None:
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    col = tl.program_id(0) * COLS + tl.arange(0, COLS)[None, :]
    tl.store(out + col * height + row, tl.load(x + row * width + col))


def transpose(height: int = 8192, width: int = 6144) -> Problem:
    x, out = normal(height, width), normal(width, height)
    return Problem(
        flip,
        every(ROWS=(8, 32, 64, 128), COLS=(8, 32, 64, 128), warps=(2, 8)),
        lambda meta: (width // meta["COLS"], height // meta["ROWS"]),
        (x, out, height, width),
        lambda: out,
        lambda: x.T,
    )


def blur(x: tl.tensor, out: tl.tensor, side: int, ROWS: tl.constexpr, COLS: tl.constexpr) -> None:
    """The mean of 3 x 3 neighbours, with zeros around the image."""
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    col = tl.program_id(0) * COLS + tl.arange(0, COLS)[None, :]
    total = tl.zeros((ROWS, COLS), tl.float32)
    for down in tl.static_range(-1, 2):
        for right in tl.static_range(-1, 2):
            inside = (row + down >= 0) & (row + down < side) & (col + right >= 0) & (col + right < side)
            total += tl.load(x + (row + down) * side + col + right, mask=inside, other=0.0)
    tl.store(out + row * side + col, total / 9)


def stencil(side: int = 6144) -> Problem:
    x, out = normal(1, side, side, dtype=torch.float32), normal(1, side, side, dtype=torch.float32)
    return Problem(
        blur,
        every(ROWS=(1, 4, 16), COLS=(32, 64, 128, 256), warps=(2, 4, 8)),
        lambda meta: (side // meta["COLS"], side // meta["ROWS"]),
        (x, out, side),
        lambda: out,
        lambda: functional.avg_pool2d(x, 3, stride=1, padding=1),
    )


def sum_down(x: tl.tensor, out: tl.tensor, height: int, width: int, ROWS: tl.constexpr, COLS: tl.constexpr) -> None:
    row, col = tl.arange(0, ROWS)[:, None], tl.program_id(0) * COLS + tl.arange(0, COLS)
    total = tl.zeros((ROWS, COLS), tl.float32)
    for start in range(0, height, ROWS):
        total += tl.load(x + (start + row) * width + col[None, :])
    tl.store(out + col, tl.sum(total, 0))


def column_sums(height: int = 8192, width: int = 8192) -> Problem:
    x, out = normal(height, width), normal(width, dtype=torch.float32)
    return Problem(
        sum_down,
        every(ROWS=(16, 64, 256), COLS=(16, 32, 64, 128), warps=(4, 8, 16)),
        lambda meta: (width // meta["COLS"],),
        (x, out, height, width),
        lambda: out,
        lambda: x.float().sum(0),
    )


def to_int8(x: tl.tensor, out: tl.tensor, scales: tl.tensor, groups: int, GROUPS: tl.constexpr) -> None:
    """Each group of 128 values gets a scale of its own."""
    group = tl.program_id(0) * GROUPS + tl.arange(0, GROUPS)
    at, inside = group[:, None] * 128 + tl.arange(0, 128)[None, :], group < groups
    values = tl.load(x + at, mask=inside[:, None], other=1.0).to(tl.float32)
    scale = tl.max(tl.abs(values), 1) / 127
    tl.store(out + at, tl.floor(values / scale[:, None] + 0.5).to(tl.int8), mask=inside[:, None])
    tl.store(scales + group, scale, mask=inside)


def quantize(groups: int = 8192 * 56) -> Problem:
    x, out, scales = normal(groups, 128), torch.empty(groups, 128, dtype=torch.int8), torch.empty(groups)
    return Problem(
        to_int8,
        every(GROUPS=(1, 2, 4, 8, 16, 32, 64, 128), warps=(1, 2, 4, 8)),
        lambda meta: (cdiv(groups, meta["GROUPS"]),),
        (x, out, scales, groups),
        lambda: out * scales[:, None],
        lambda: x,
    )


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "attention": attention,
    "swiglu": swiglu,
    "rmsnorm": rmsnorm,
    "cross_entropy": cross_entropy,
    "transpose": transpose,
    "stencil": stencil,
    "column_sums": column_sums,
    "quantize": quantize,
}


def made_on(device: str, make: Callable[[], Problem]) -> Problem:
    with torch.device(device):
        return make()


def check(result: Any, expected: Any) -> None:
    error = float((result.float() - expected.float()).norm() / expected.float().norm())
    if not error < 0.02:
        raise RuntimeError(f"the result is off by {error:.1%}")


def describe(config: Any) -> str:
    return f"{'x'.join(map(str, config.kwargs.values()))}/{config.num_warps}/{config.num_stages}"


def fill(out: tl.tensor, COUNT: tl.constexpr) -> None:
    tl.store(out + tl.arange(0, COUNT), 1.0)


def save(folder: Path, problem: Problem, tuned: Any) -> None:
    """Writes each config's launch with its device time, and `times.csv` with the times that Triton's tuner chose by."""

    def once(launch: Callable[[], object], **_: object) -> list[float]:
        launch()
        return [0.0] * 3

    with tilecast.triton.record(folder, measure=True):
        triton.autotune(problem.configs, [], do_bench=once)(tuned.fn)[problem.grid](*problem.args)
    with (folder / "times.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["config", "predicted_us", "do_bench_us"])
        for record in tilecast.triton.rank(tuned.fn, problem.configs, problem.grid, *problem.args):
            config = record["config"]
            table.writerow([describe(config), record["time_us"], 1000 * tuned.configs_timings[config][0]])


def tune(parent: Connection, cache: str, name: str, top_k: int | None) -> None:
    """Tunes when the parent says so. Triton's tuner, which has no `top_k`, then times the configs that it names."""
    os.environ["TRITON_CACHE_DIR"] = cache
    problem, function = made_on("cuda", PROBLEMS[name]), triton.jit(fill)
    # Triton's own start, which neither tuner should pay for.
    triton.autotune(every(COUNT=(32, 64), warps=(1,)), [])(function)[(1,)](torch.empty(64, device="cuda"))
    function = triton.jit(problem.function)
    autotune = tilecast.triton.autotune(problem.configs, [], top_k) if top_k else triton.autotune(problem.configs, [])
    kernel = autotune(function)
    torch.cuda.synchronize()
    parent.send("ready")

    parent.recv()
    start = time.perf_counter()
    kernel[problem.grid](*problem.args)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    check(problem.result(), problem.expected())
    parent.send((seconds, problem.configs.index(kernel.best_config)))

    def time_us(config: Any) -> float:
        launch, keywords = function[problem.grid], config.all_kwargs()
        ms = triton.testing.do_bench(lambda: launch(*problem.args, **keywords), warmup=5, rep=20, return_mode="median")
        return 1000 * float(ms)

    if top_k is None:  # this process has compiled both picks
        places = parent.recv()
        rounds = [[time_us(problem.configs[place]) for place in places] for _ in range(ROUNDS)]
        parent.send([statistics.median(times) for times in zip(*rounds, strict=True)])
        if folder := parent.recv():
            save(folder / name, problem, kernel)
        parent.send("done")
    parent.poll(None)  # until the parent ends it, since leaving would disturb the next measurement


def check_compiled(parent: Connection, cache: str, top_k: int) -> None:
    """Under `torch.compile`, with fixed and with symbolic sizes, the result is right and only `top_k` configs go on."""
    os.environ |= {"TRITON_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table

    problem = made_on("cuda", rmsnorm)
    kernel = tilecast.triton.autotune(problem.configs, ["width"], top_k)(triton.jit(problem.function))

    def layer(x: Any, skip: Any, scale: Any) -> Any:
        out, (rows, width) = torch.empty_like(x), x.shape
        kernel[lambda meta: (rows // meta["ROWS"],)](x, skip, scale, out, width)
        return out * 2

    for dynamic in (False, True):
        torch.compiler.reset()
        check(torch.compile(layer, fullgraph=True, dynamic=dynamic)(*problem.args[:3]), 2 * problem.expected())
        tried = len(kernel_side_table.id_to_kernel[max(kernel_side_table.id_to_kernel)].configs)
        if tried > top_k:
            raise RuntimeError(f"torch.compile tried {tried} of {len(problem.configs)} configs, and not {top_k}")
    parent.send("ready")


def started(caches: str, work: Callable[..., None], *args: object) -> Connection:
    """If the process fails, it prints why, and the next `recv` raises."""
    ours, theirs = multiprocessing.Pipe()
    args = (theirs, tempfile.mkdtemp(dir=caches), *args)
    multiprocessing.get_context("spawn").Process(target=work, args=args, daemon=True).start()
    theirs.close()
    return ours


def ask(process: Connection, request: object = None) -> Any:
    process.send(request)
    return process.recv()


def compare(names: list[str], top_k: int, caches: str, folder: Path | None) -> None:
    pairs = [(started(caches, tune, name, None), started(caches, tune, name, top_k)) for name in names]
    for process in [started(caches, check_compiled, top_k), *itertools.chain(*pairs)]:
        process.recv()
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, {len(os.sched_getaffinity(0))} cores")
    print(f"Under torch.compile {torch.__version__} the results are right, and at most {top_k} configs are tried.")
    print(
        f"{'kernel':<14}{'configs':>8}{'tuning, s':>14}{'sooner':>8}{'kernel, us':>18}{'kept':>8}  block/warps/stages"
    )
    rows = []
    for name, (tritons, ours) in zip(names, pairs, strict=True):
        configs = made_on("meta", PROBLEMS[name]).configs
        (full_s, best), (short_s, pick) = ask(tritons), ask(ours)
        best_us, pick_us = ask(tritons, [best, pick])
        kept = 1.0 if pick == best else best_us / pick_us
        rows.append((full_s, short_s, kept))
        print(
            f"{name:<14}{len(configs):8}{full_s:7.2f}{short_s:7.2f}{full_s / short_s:8.1f}{best_us:9.1f}{pick_us:9.1f}"
            f"{kept:8.1%}  {describe(configs[best])} and {describe(configs[pick])}",
            flush=True,
        )
    full, short, shares = zip(*rows, strict=True)
    print(f"Triton took {sum(full):.1f} s and Tilecast {sum(short):.1f} s, {sum(full) / sum(short):.1f} times less.")
    print(
        f"Tilecast's picks keep {statistics.mean(shares):.1%} of the speed, and at worst {min(shares):.1%}.", flush=True
    )
    for tritons, _ in pairs:
        ask(tritons, folder)


def show_predictions(names: list[str]) -> None:
    for name in names:
        problem, start = made_on("meta", PROBLEMS[name]), time.perf_counter()
        records = tilecast.triton.rank(triton.jit(problem.function), problem.configs, problem.grid, *problem.args)
        print(f"{name}: {len(records)} configs in {time.perf_counter() - start:.2f} s")
        for record in records:
            outcome = record.get("error") or f"{record['time_us']:.1f} us"
            print(f"  {describe(record['config']):<20}{outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"{', '.join(PROBLEMS)} (default: all)")
    parser.add_argument("--top-k", type=int, default=3, help="configs that Tilecast's tuner tries (default 3)")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep every config's launch and times")
    parser.add_argument("--predict", action="store_true", help="only print the predictions for an H100")
    options = parser.parse_args()
    if unknown := [name for name in options.kernels if name not in PROBLEMS]:
        parser.error(f"there is no kernel {unknown[0]}")
    if options.predict:
        show_predictions(options.kernels or list(PROBLEMS))
    elif not torch.cuda.is_available():
        parser.error("there is no NVIDIA GPU; --predict needs none")
    else:
        with tempfile.TemporaryDirectory(prefix="tilecast-") as caches:
            compare(options.kernels or list(PROBLEMS), options.top_k, caches, options.save)


if __name__ == "__main__":
    main()
