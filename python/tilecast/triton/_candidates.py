"""Predicts the configs of one call, in one call into the library."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import _library
from .._errors import DoesNotFitError, Error, InputError
from .._launches import LaunchFolder
from ._arguments import Describer, in_graph_capture, schedule_fields
from ._calls import Binder, Call
from ._compiler import Source, compiled, resources_of, ttir_of


@dataclass
class Candidate:
    """A config, and as much as could be made of it. It has either a time in its record or an error."""

    config: Any
    source: Source | None = None
    launch: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    error: Error | None = None


def _message_of(fault: BaseException) -> str:
    """Triton tells a fault in a called function, or in one of its own, only as the cause."""
    causes = [fault]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    return "\n".join(f"{type(cause).__name__}: {cause}" for cause in causes)


def prepare(call: Call, configs: Iterable[Any], target: Any, folder: LaunchFolder, compile: bool) -> list[Candidate]:
    """Writes each config's launch, whose files go to the folder."""
    bind, describe = Binder(call, target), Describer(with_values=not in_graph_capture())
    candidates = [Candidate(config) for config in configs]
    for candidate in candidates:
        candidate.launch["label"] = bind.function.__name__
        try:
            source, grid, arguments = bind(candidate.config)
            candidate.source = source
            candidate.launch |= {"grid": grid, **schedule_fields(vars(source.options))}
            if getattr(source.options, "ir_override", None):
                raise InputError("ir_override replaces the kernel's code, so its TTIR says nothing of the time")
            candidate.launch["ir"] = folder.save_ir(ttir_of(source))
            candidate.launch["args"] = folder.save_arguments(describe(arguments))
            if compile:
                candidate.launch |= resources_of(compiled(source))
        except Error as error:
            candidate.error = error
        except Exception as fault:  # of Triton's compiler, or of the user's heuristics, hooks and grid
            candidate.error = InputError(_message_of(fault))
            candidate.error.__cause__ = fault
    return candidates


def _ask(candidates: list[Candidate], folder: Path, options: Mapping[str, object]) -> _library.Reply:
    path = folder / "launches.jsonl"
    path.write_text("".join(json.dumps(candidate.launch) + "\n" for candidate in candidates), encoding="utf-8")
    return _library.call("predict", {**options, "launch": path}).without(f"{folder}{os.sep}")


def _answer(candidates: list[Candidate], folder: Path, options: Mapping[str, object]) -> list[str]:
    reply = _ask(candidates, folder, options)
    if len(reply.records) > len(candidates):
        raise InputError("a launch gets one record, so no value of set may be a list")
    if len(candidates) == 1:
        candidates[0].record, candidates[0].error = next(iter(reply.records), {}), reply.error
    elif reply.error and len(reply.records) < len(candidates):
        raise reply.error
    else:
        for candidate, record in zip(candidates, reply.records, strict=True):
            candidate.record = record
            if record.get("time_us") is None:  # only an error's class tells what is too large from what is unknown
                candidate.error = _ask([candidate], folder, options).error or DoesNotFitError(record["error"])
    return reply.warnings


def evaluate(
    call: Call, configs: Iterable[Any], target: Any, options: Mapping[str, object], compile: bool = False
) -> tuple[list[Candidate], list[str]]:
    """The candidates from the fastest to the slowest and then those with errors, and the library's warnings."""
    with tempfile.TemporaryDirectory(prefix="tilecast-") as name:
        candidates = prepare(call, configs, target, LaunchFolder(Path(name)), compile)
        ready = [candidate for candidate in candidates if candidate.error is None]
        warnings = _answer(ready, Path(name), options) if ready else []
    return sorted(candidates, key=lambda each: (1, 0) if each.error else (0, each.record["time_us"])), warnings
