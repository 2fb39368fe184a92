"""Chooses the configs that are worth compiling and timing on the current GPU."""

import logging
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from .._errors import DoesNotFitError
from .._options import File, Settings
from ._calls import Call
from ._candidates import Candidate, evaluate
from ._compiler import compiled
from ._gpus import spec_for


class Policy(NamedTuple):
    top_k: int
    hw: File | None
    settings: Settings


class Shortlist(NamedTuple):
    picks: list[Candidate]
    reserve: list[Candidate]  # the rest, in the order in which to try them


def log_fallback(name: str, fault: Exception) -> None:
    """No warning, since a program may have made those errors."""
    logging.getLogger("tilecast").warning("tilecast leaves the tuning of %s to Triton: %s", name, fault)


def _skipped_by_triton() -> tuple[type[Exception], ...]:
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime import errors

    return CompileTimeAssertionFailure, errors.OutOfResources, getattr(errors, "PTXASError", errors.OutOfResources)


def _unlikely_to_run(error: Exception) -> bool:
    return isinstance(error, DoesNotFitError) or isinstance(error.__cause__, _skipped_by_triton())


def _distinct_first(timed: list[Candidate]) -> list[Candidate]:
    """Configs that differ only in stages, where nothing is pipelined, are one kernel. One of them is enough to time."""
    groups: dict[str, list[Candidate]] = {}
    for candidate in timed:
        outcome = candidate.record["time_us"], candidate.record.get("shared_bytes")
        groups.setdefault(repr((candidate.launch | {"stages": None}, outcome)), []).append(candidate)
    return [group[0] for group in groups.values()] + [twin for group in groups.values() for twin in group[1:]]


def shortlist(call: Call, configs: Sequence[Any], policy: Policy) -> Shortlist:
    """The `top_k` that are predicted to be fastest, and any that cannot be modelled."""
    from triton.runtime import driver

    hw = policy.hw or spec_for(sys.modules["torch"].cuda.get_device_name())
    candidates, _ = evaluate(call, configs, driver.active.get_current_target(), {"hw": hw, "set": policy.settings})
    if candidates[0].error:
        raise candidates[0].error
    timed = _distinct_first([each for each in candidates if each.error is None])
    unknown = [each for each in candidates if each.error and not _unlikely_to_run(each.error)]
    unlikely = [each for each in candidates if each.error and _unlikely_to_run(each.error)]
    return Shortlist(timed[: policy.top_k] + unknown, timed[policy.top_k :] + unlikely)


def _loads(candidate: Candidate) -> bool:
    try:
        return candidate.source is not None and compiled(candidate.source)._init_handles() is None
    except _skipped_by_triton():
        return False


def first_that_loads(candidates: Sequence[Candidate]) -> Candidate:
    """Compiles one after another, until the GPU takes one."""
    for candidate in candidates:
        if _loads(candidate):
            return candidate
    raise DoesNotFitError("no config both compiles and fits")


def compile_at_once(candidates: Sequence[Candidate]) -> None:
    """Fills Triton's cache. A config that fails here fails again when it is timed, and Triton then deals with it."""
    import triton

    if hasattr(triton, "AsyncCompileMode"):  # earlier compilers are not known to be safe in threads
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            for candidate in candidates:
                if candidate.source is not None:
                    pool.submit(compiled, candidate.source)
