"""Writes down the launches of a running program."""

import json
import os
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple, TextIO

from .._errors import InputError, TilecastWarning
from .._launches import LaunchFolder, digest
from ._arguments import Describer, in_graph_capture, outline, schedule_fields

if TYPE_CHECKING:
    from ._stopwatch import Stopwatch
    from ._taps import Launch

_TIMING_MODULES = {"triton.testing", "torch._inductor.runtime.benchmarking"}


class _Caller(NamedTuple):
    job: object  # what an autotuner was asked to do, which is the same for all of its configs; None without one
    timing: bool  # the launch is one of the many with which a config is timed


def _caller() -> _Caller:
    job: object = None
    timing = False
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        function = frame.f_code.co_name
        timing = timing or frame.f_globals.get("__name__") in _TIMING_MODULES
        if function in ("run", "bench", "_bench"):
            given = frame.f_locals
            kinds = {kind.__name__ for kind in type(given.get("self")).__mro__}
            if kinds & {"Autotuner", "CachingAutotuner"}:
                timing = timing or function != "run"
                if job is None and function == "run" and "args" in given:
                    tuner, named = given["self"], {**given.get("kwargs", {}), "grid": None}
                    source = tuner.filename if "CachingAutotuner" in kinds else tuner.base_fn.__module__
                    job = source, outline(given["args"]), list(named), outline(named.values())
    return _Caller(job, timing)


class Recording:
    """`path` is the file of launches. A `label` goes to the launches that follow, in place of their names."""

    def __init__(self, path: Path, file: TextIO, stopwatch: "Stopwatch | None") -> None:
        self.path = path
        self.label: str | None = None
        self._file = file
        self._folder = LaunchFolder(path.parent)
        self._stopwatch = stopwatch
        self._trials: set[object] = set()
        self._times: dict[str, dict[str, float]] = {}
        self._faults: Counter[str] = Counter()
        self._lock = threading.RLock()  # a backward pass runs on threads of its own
        self._busy = False

    def _hear(self, describe: "Callable[[], Launch]") -> None:
        with self._lock:
            if self._busy:  # a launch of the stopwatch's own
                return
            self._busy = True
            try:
                self._write(describe())
            except Exception as error:  # the user's step goes on, whatever we make of it
                self._faults[f"left out: {error}"] += 1
            finally:
                self._busy = False

    def _write(self, launch: "Launch") -> None:
        binary, caller = launch.binary, _caller()
        if 0 in launch.grid:  # the launcher skips it
            return
        job = caller.job or (binary.source, outline(value for _, value in launch.arguments))
        problem = digest(repr((self.label, binary.name, job)))
        if caller.timing:
            if (trial := (problem, binary.hash, *launch.grid)) in self._trials:
                return
            self._trials.add(trial)
        running = not in_graph_capture()
        line = {
            "label": self.label or binary.name,
            "problem": problem,
            "ir": self._folder.save_ir(binary.ir),
            "grid": [int(side) for side in launch.grid],
            **schedule_fields(binary.options),
            "args": self._folder.save_arguments(Describer(with_values=running)(launch.arguments)),
        }
        if self._stopwatch:
            line |= self._timed(self._stopwatch, launch, json.dumps([binary.hash, line]), running)
            line |= {
                "seen_name": binary.name,
                "seen_registers": binary.registers,
                "seen_local_words": binary.local_words,
                "seen_shared_bytes": binary.options["shared"],
            }
        print(json.dumps(line), file=self._file, flush=True)

    def _timed(self, stopwatch: "Stopwatch", launch: "Launch", key: str, running: bool) -> dict[str, float]:
        try:
            if key not in self._times:
                if not running:
                    raise InputError(f"{launch.binary.name} was captured into a CUDA graph")
                self._times[key] = stopwatch.measure(launch)
            return self._times[key]
        except InputError as error:
            self._faults[f"not timed: {error}"] += 1
            return {}


@contextmanager
def record(folder: str | os.PathLike[str], measure: bool = False) -> Iterator[Recording]:
    """Writes every Triton launch inside the block, those of `torch.compile` too, to `launches.jsonl` in `folder`.

    Their IR and index arrays go to `ir/` and `values/` beside it. A config that an autotuner tries is written once,
    with the `problem` of its rivals. With `measure`, each distinct launch is first timed, on its real arguments, which
    are then put back as they were.
    """
    from ._taps import tapped

    stopwatch = None
    if measure:
        from ._stopwatch import Stopwatch

        stopwatch = Stopwatch()
    path = Path(folder).absolute() / "launches.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        recording = Recording(path, file, stopwatch)
        with tapped(recording._hear):
            yield recording
    for fault, count in recording._faults.items():
        warnings.warn(
            f"{count} {'launch was' if count == 1 else 'launches were'} {fault}", TilecastWarning, stacklevel=3
        )
