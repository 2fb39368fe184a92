"""Times a call: from CUPTI's activity records, which PyTorch's profiler collects, or by events as users do."""

import json
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from . import stopping, trace
from .case import CaseError
from .operation import DEVICE
from .triton_kernels import tilecast_evict, tilecast_stamp

WARM_UPS = 2
REPEATS = stopping.BATCH
METHOD = (
    f"CUPTI activity records through the PyTorch profiler; after {WARM_UPS} warm-ups, the median of batches of "
    f"{REPEATS} until the noise has settled"
)
TIMED_GRAPH_CALLS = 6
HEAD_START_CYCLES = 4_000_000  # in which the host queues a batch, so that the device never waits for it

EVICTION_BYTES = 256 << 20
EVICTION_BLOCK_WORDS = 4096
STAMP_SLOTS = 1024  # SM numbers may have gaps, so there is room for more than any GPU has
PROFILER_TRIES = 3

# A call this long is followed by a rest of twice its length, which keeps a burst under the power cap.
RESTED_CALL_S = 300e-6
LONGEST_REST_S = 0.03

SUSTAINED_S = 2.0
GRAPH_CALLS = 40
LONGEST_GRAPH_S = 0.05
REWARM_S = 0.1  # more load once the profiler has started, in case the card idled meanwhile
COOL_DOWN_S = 0.5

Call = Callable[[], object]


def _recorded(work: Call) -> list[list[trace.Activity]]:
    for _ in range(PROFILER_TRIES):
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            work()
            torch.cuda.synchronize()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trace.json")
            profiler.export_chrome_trace(str(path))
            events = json.loads(path.read_bytes())["traceEvents"]
        if repeats := trace.last_repeats(trace.device_activities(events), REPEATS):
            return repeats
    raise CaseError(f"the profiler lost device records {PROFILER_TRIES} times; is another profiler attached?")


def _seconds(work: Call) -> float:
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def _rest_after(spent_s: float) -> None:
    if spent_s > RESTED_CALL_S:
        time.sleep(min(2 * spent_s, LONGEST_REST_S))


def _captured(work: Call) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        work()
    return graph


def _do_bench_samples(call: Call) -> list[float]:
    """As triton.testing.do_bench takes them: a buffer larger than L2 is zeroed, and two events enclose the call."""
    filler = torch.empty(EVICTION_BYTES // 4, dtype=torch.int32, device=DEVICE)
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(1 + REPEATS)]

    def batch() -> list[float]:
        torch.cuda._sleep(HEAD_START_CYCLES)
        for start, end in pairs:
            filler.zero_()
            start.record()
            call()
            end.record()
        torch.cuda.synchronize()
        times_us = [1e3 * start.elapsed_time(end) for start, end in pairs[1:]]
        _rest_after(sum(times_us) / 1e6)
        return times_us

    return stopping.until_settled(batch)


def _graph_samples(call: Call) -> list[float]:
    """An untimed replay goes first, so that the device never waits for the host to launch the timed one."""
    graph = _captured(lambda: [call() for _ in range(TIMED_GRAPH_CALLS)])
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def sample() -> list[float]:
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        torch.cuda.synchronize()
        spent_ms = start.elapsed_time(end)
        _rest_after(2 * spent_ms / 1e3)
        return [1e3 * spent_ms / TIMED_GRAPH_CALLS]

    return stopping.until_settled(sample)


EVENT_TIMERS = {"do_bench": _do_bench_samples, "graph": _graph_samples}


class Timer:
    """A stamp kernel on each side of a repeat marks it in the trace, and measures the clock across it."""

    def __init__(self) -> None:
        properties = torch.cuda.get_device_properties()
        words = max(EVICTION_BYTES, 4 * properties.L2_cache_size) // 4
        self._evicting = torch.randint(2**31 - 1, (words,), dtype=torch.int32, device=DEVICE)
        self._stamps = torch.zeros(2, STAMP_SLOTS, 2, dtype=torch.int64, device=DEVICE).unbind()
        self._sm_count: int = properties.multi_processor_count
        self._rested_at = 0.0
        self._repeat(lambda: None, cold=True, calls=1)  # compiles both kernels

    def measure(self, call: Call, timer: str, cold: bool, sustained: bool) -> dict[str, object]:
        if timer != "device" and sustained:
            raise CaseError(f"a sustained load is measured with the device timer, not with {timer}")
        if timer == "graph" and cold:
            raise CaseError("a graph's calls follow one another, so its cache is warm or rotating, not cold")
        for stamps in self._stamps:
            stamps.zero_()
        fields = self._sustained(call, cold) if sustained else self._burst(call, cold)
        if timer != "device":
            fields |= stopping.summary(EVENT_TIMERS[timer](call))
        return fields | {"seen_sm_mhz": trace.clock_mhz(self._stamps[0].tolist(), self._stamps[1].tolist())}

    def evict(self) -> None:
        tilecast_evict[(len(self._evicting) // EVICTION_BLOCK_WORDS,)](self._evicting, EVICTION_BLOCK_WORDS)

    def _repeat(self, call: Call, cold: bool, calls: int) -> None:
        for index in range(calls):
            if cold:
                self.evict()
            if index == 0:
                tilecast_stamp[(self._sm_count,)](self._stamps[0], num_warps=1)
            call()
        tilecast_stamp[(self._sm_count,)](self._stamps[1], num_warps=1)

    def _burst(self, call: Call, cold: bool) -> dict[str, object]:
        repeats: list[list[trace.Activity]] = []

        def work() -> None:
            for _ in range(WARM_UPS + REPEATS):
                _rest_after(_seconds(lambda: self._repeat(call, cold, calls=1)))

        def batch() -> list[float]:
            repeats[:] = _recorded(work)
            return [trace.call_us(repeat, 1) for repeat in repeats]

        time.sleep(max(0.0, self._rested_at - time.monotonic()))
        return stopping.summary(stopping.until_settled(batch)) | trace.launches_of(repeats[-1], 1)

    def _sustained(self, call: Call, cold: bool) -> dict[str, object]:
        """Replays a graph, since Python cannot launch short kernels back to back."""
        torch.cuda.synchronize()
        calls = min(GRAPH_CALLS, math.ceil(LONGEST_GRAPH_S / _seconds(call)))
        graph = _captured(lambda: self._repeat(call, cold, calls))
        graph.replay()
        torch.cuda.synchronize()
        replay_s = _seconds(graph.replay)

        def replay(seconds: float, more: int = 0) -> None:
            for _ in range(math.ceil(seconds / replay_s) + more):
                graph.replay()

        replay(SUSTAINED_S)
        repeats = _recorded(lambda: replay(REWARM_S, more=REPEATS))
        self._rested_at = time.monotonic() + COOL_DOWN_S
        samples_us = [trace.call_us(repeat, calls) for repeat in repeats]
        return stopping.summary(samples_us) | trace.launches_of(repeats[-1], calls)
