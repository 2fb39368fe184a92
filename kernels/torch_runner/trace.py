"""From the profiler's device records to a measurement. Nothing here needs a GPU."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

EVICT_KERNEL = "tilecast_evict"
STAMP_KERNEL = "tilecast_stamp"
NAME_LENGTH = 150  # C++ kernel names run to kilobytes


@dataclass(frozen=True)
class Activity:
    """A kernel, a memset or a copy."""

    name: str
    duration_us: float
    details: Mapping[str, Any]
    is_kernel: bool = True


def device_activities(trace_events: Iterable[Mapping[str, Any]]) -> list[Activity]:
    """The device's part of a Chrome trace, in the order of time."""
    events = [event for event in trace_events if event.get("cat") in ("kernel", "gpu_memset", "gpu_memcpy")]
    events.sort(key=lambda event: event["ts"])
    return [Activity(event["name"], event["dur"], event.get("args", {}), event["cat"] == "kernel") for event in events]


def last_repeats(activities: Sequence[Activity], count: int) -> list[list[Activity]] | None:
    """What ran between each of the last `count` pairs of stamps, or None if the profiler lost any of it."""
    stamps = [at for at, activity in enumerate(activities) if activity.name == STAMP_KERNEL][-2 * count :]
    if len(stamps) < 2 * count:
        return None
    repeats = [
        [activity for activity in activities[opening + 1 : closing] if activity.name != EVICT_KERNEL]
        for opening, closing in zip(stamps[::2], stamps[1::2], strict=True)
    ]
    return repeats if all(repeat and len(repeat) == len(repeats[0]) for repeat in repeats) else None


def call_us(repeat: Sequence[Activity], calls: int) -> float:
    return sum(activity.duration_us for activity in repeat) / calls


def launches_of(repeat: Sequence[Activity], calls: int) -> dict[str, object]:
    """The fields of a reply that describe the launches, where the repeat holds `calls` calls."""
    main = max(repeat, key=lambda activity: activity.duration_us)
    return {
        "seen_launches": len(repeat) // calls,
        "seen_memsets": sum(not activity.is_kernel for activity in repeat) // calls,
        "seen_main_us": round(main.duration_us, 3),
        "seen_grid": "x".join(str(size) for size in main.details.get("grid", ())),
        "seen_threads": math.prod(main.details.get("block", (0,))),
        "seen_registers": main.details.get("registers per thread"),
        "seen_shared_bytes": main.details.get("shared memory"),
        "seen_name": main.name[:NAME_LENGTH],
    }


def clock_mhz(before: Sequence[Sequence[int]], after: Sequence[Sequence[int]]) -> int | None:
    """The mean SM clock between two stamps, each a cycle count and a time for every SM, or zeros if it missed one."""
    rates = [
        1e3 * (end_cycles - cycles) / (end_ns - start_ns)
        for (cycles, start_ns), (end_cycles, end_ns) in zip(before, after, strict=True)
        if 0 < start_ns < end_ns
    ]
    return round(statistics.median(rates)) if rates else None
