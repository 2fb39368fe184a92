"""Times a launch in the middle of a user's step, and leaves memory as it found it."""

import bisect
import statistics
import time
import warnings
from contextlib import ExitStack
from typing import Any

import torch
import triton
import triton.language as tl
from torch.profiler import ProfilerActivity, profile

from .._errors import InputError
from ._arguments import contents, tensor_of
from ._taps import Launch

_WARM_UPS = 2
_REPEATS = 7
_PROFILER_TRIES = 3
_EVICTION_BYTES = 256 << 20
_EVICTION_BLOCK_WORDS = 4096
# A launch this long is followed by a rest of twice its length, which keeps a burst under the power cap.
_RESTED_LAUNCH_S = 300e-6
_LONGEST_REST_S = 0.03


@triton.jit
def tilecast_read_all(words: tl.tensor, block: tl.constexpr) -> None:
    """Leaves L2 full of clean lines. The words are under 1, so the store only keeps the loads alive."""
    most = tl.max(tl.load(words + tl.program_id(0) * block + tl.arange(0, block)))
    tl.store(words, most, mask=most > 2.0)


def _pointed_at(launch: Launch) -> list[Any]:
    """The allocations whose addresses a kernel is given as integers, as in a table of pointers."""
    addresses = [value for _, value in launch.arguments if isinstance(value, int)]
    for _, value in launch.arguments:
        if (tensor := tensor_of(value)) is not None and tensor.dtype in (torch.int64, torch.uint64):
            addresses += contents(tensor)
    addresses.sort()
    found = []
    for segment in torch.cuda.memory_snapshot():
        start, device = segment["address"], torch.device("cuda", segment["device"])
        for block in segment["blocks"]:
            end = start + block["size"]
            if bisect.bisect_left(addresses, start) < bisect.bisect_left(addresses, end):
                found.append(torch._C._construct_storage_from_data_pointer(start, device, block["size"]))
            start = end
    return found


def _copies(launch: Launch) -> list[tuple[Any, Any]]:
    """Each buffer that the kernel can reach, with a copy. A kernel may write past the view that it is given."""
    storages = [tensor.untyped_storage() for _, value in launch.arguments if (tensor := tensor_of(value)) is not None]
    if "tt.int_to_ptr" in launch.binary.ir:
        storages += _pointed_at(launch)
    copies = []
    for storage in {(storage.data_ptr(), storage.nbytes()): storage for storage in storages}.values():
        try:
            copies.append((storage, storage.clone()))
        except torch.cuda.OutOfMemoryError:
            copies.append((storage, storage.cpu()))
    return copies


class Stopwatch:
    """Device time from CUPTI's records, with a cold L2 and in a burst."""

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise InputError("measure=True needs an NVIDIA GPU")
        if torch.autograd._profiler_enabled():
            raise InputError("measure=True needs PyTorch's profiler for itself; record outside torch.profiler.profile")
        self._evicting: dict[int, Any] = {}
        self._evict()

    def _evict(self) -> None:
        device = torch.cuda.current_device()
        if device not in self._evicting:
            words = max(_EVICTION_BYTES, 4 * torch.cuda.get_device_properties(device).L2_cache_size) // 4
            generator = torch.Generator("cuda")  # the user's random numbers stay as they would have been
            self._evicting[device] = torch.rand(words, dtype=torch.float32, device="cuda", generator=generator)
        buffer = self._evicting[device]
        tilecast_read_all[(len(buffer) // _EVICTION_BLOCK_WORDS,)](buffer, _EVICTION_BLOCK_WORDS)

    def _times_us(self, launch: Launch) -> list[float]:
        torch.cuda.synchronize()
        copies = _copies(launch)
        with ExitStack() as stack:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Profiler clears events")  # of cycles, and there is only one
                profiler = stack.enter_context(profile(activities=[ProfilerActivity.CUDA]))
            for _ in range(_WARM_UPS + _REPEATS):
                self._evict()
                start = time.perf_counter()
                try:
                    launch.run()
                    torch.cuda.synchronize()
                    spent_s = time.perf_counter() - start
                finally:  # every repeat starts from the same locks, counters and sums, and so does the real launch
                    for storage, copy in copies:
                        storage.copy_(copy)
                if spent_s > _RESTED_LAUNCH_S:
                    time.sleep(min(2 * spent_s, _LONGEST_REST_S))
            torch.cuda.synchronize()
        events = [event for event in profiler.profiler.kineto_results.events() if event.name() == launch.binary.name]
        return [event.duration_ns() / 1000 for event in sorted(events, key=lambda event: event.start_ns())]

    def measure(self, launch: Launch) -> dict[str, float]:
        for _ in range(_PROFILER_TRIES):
            if len(times := sorted(self._times_us(launch)[-_REPEATS:])) == _REPEATS:
                median = statistics.median(times)
                return {"measured_us": round(median, 3), "seen_spread": round((times[-2] - times[1]) / median, 4)}
        raise InputError(f"the profiler lost the records of {launch.binary.name}; is another profiler attached?")
