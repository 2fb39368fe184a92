"""When a measurement has enough samples. kernels/core/stopping.cpp has the same rule."""

import math
import statistics
from collections.abc import Callable, Sequence

BATCH = 7
MOST_SAMPLES = 9 * BATCH
LONGEST_US = 1e6  # of device time, for all the samples together
WANTED_ERROR = 0.003  # of the median
TICK_US = 0.032  # of the device's clock
STEADY_NOISE = 0.05

# For normal noise, the standard error of a median is this many median deviations over the root of the count.
ERROR_FACTOR = 1.86


def _deviation(samples_us: Sequence[float]) -> float:
    middle = statistics.median(samples_us)
    return statistics.median(abs(sample - middle) for sample in samples_us)


def has_settled(samples_us: Sequence[float]) -> bool:
    """The median is known well enough, or a further batch has not changed the noise, or the samples take too long."""
    count = len(samples_us)
    if count < BATCH:
        return False
    if count >= MOST_SAMPLES or sum(samples_us) >= LONGEST_US:
        return True
    noise = _deviation(samples_us)
    if ERROR_FACTOR * noise / math.sqrt(count) <= max(WANTED_ERROR * statistics.median(samples_us), TICK_US / 2):
        return True
    return count >= 3 * BATCH and abs(_deviation(samples_us[:-BATCH]) - noise) <= STEADY_NOISE * noise


def until_settled(batch: Callable[[], Sequence[float]]) -> list[float]:
    samples_us: list[float] = []
    while not has_settled(samples_us):
        samples_us += batch()
    return samples_us


def summary(samples_us: Sequence[float]) -> dict[str, object]:
    """The fields of a reply. The spread leaves out the fastest seventh of the samples, and the slowest."""
    ordered, left_out = sorted(samples_us), len(samples_us) // BATCH
    median_us = statistics.median(ordered)
    return {
        "measured_us": round(median_us, 3),
        "seen_spread": round((ordered[-1 - left_out] - ordered[left_out]) / median_us, 4),
        "seen_repeats": len(ordered),
    }
