"""Predicts a user's Triton kernel from its own code."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import Error
from .._library import Record, Reply, records_of
from .._options import File, Settings, setting_texts
from ._calls import Call, descend, keywords_of, tuner_of
from ._candidates import Candidate, evaluate
from ._driver import targeting
from ._gpus import target_of


def _own_configs(call: Call) -> list[Any]:
    """Those that the call's autotuner would try, and that agree with its keywords."""
    from triton.runtime import Autotuner

    tuner = copy.copy(call.kernel)
    tuner.nargs = call._replace(kwargs={}).named()
    tuner.configs = [
        config
        for config in tuner.configs
        if all(call.kwargs.get(name, value) == value for name, value in keywords_of(config).items())
    ]
    if len(tuner.configs) <= 1:
        return list(tuner.configs)
    tuned = {name for config in tuner.configs for name in keywords_of(config)}
    kwargs = {name: value for name, value in call.kwargs.items() if name not in tuned}
    return list(Autotuner.prune_configs(tuner, {**kwargs, "grid": call.grid, "warmup": False}))


def below_tuner(call: Call, configs: list[Any] | None, target: Any) -> tuple[Call, list[Any] | None]:
    """The call as its autotuner would pass it on, if it has one, and that one's configs unless others are given."""
    if (tuner := tuner_of(call.kernel)) is None:
        return call, configs
    with targeting(target):
        call = descend(call, tuner)
        return call._replace(kernel=tuner.fn), configs or _own_configs(call)


def _record_of(candidate: Candidate) -> Record:
    record = candidate.record
    if candidate.error:
        known = {name: candidate.launch.get(name) for name in ("label", "warps", "stages")}
        record = known | record | {"time_us": None, "error": str(candidate.error)}
    return record | {"config": candidate.config}


def _ranked(call: Call, configs: list[Any] | None, hw: File, settings: Settings, compile: bool, explain: bool) -> Reply:
    settings = None if settings is None else setting_texts(settings)  # they are read twice
    target = target_of(hw, settings)
    call, configs = below_tuner(call, configs, target)
    options: Mapping[str, object] = {"hw": hw, "set": settings, "explain": explain}
    candidates, warnings = evaluate(call, configs or [{}], target, options, compile)
    records = [_record_of(each) for each in candidates]
    if not configs:
        del records[0]["config"]
    error: Error | None = candidates[0].error
    if error:
        error.records = records
    return Reply(records, warnings, error)


def predict(
    kernel: Any,
    grid: Any,
    *args: Any,
    hw: File = "h100",
    compile: bool = False,
    explain: bool = False,
    set: Settings = None,
    **meta: Any,
) -> Record:
    """Predicts `kernel[grid](*args, **meta)` on the GPU `hw`, and returns its record. Nothing is launched.

    The tensors may be on any device, or be meta tensors. Where an integer tensor has data, the model follows it.
    `compile` runs the whole compiler, and uses its registers, shared memory and spills in place of estimates.
    `explain` adds causes and fixes, and `set` changes the GPU, as in `tilecast.predict`.

    For a kernel under an autotuner it is the record of the fastest config that agrees with `meta`, with `config`.

    Raises InputError if the kernel cannot be compiled or modelled, and DoesNotFitError if it is too large for the GPU.
    """
    return records_of(_ranked(Call(kernel, grid, args, meta), None, hw, set, compile, explain))[0]


def rank(
    kernel: Any,
    configs: Iterable[Any],
    grid: Any,
    *args: Any,
    hw: File = "h100",
    compile: bool = False,
    explain: bool = False,
    set: Settings = None,
    **meta: Any,
) -> list[Record]:
    """Predicts the launch with each config, and returns their records, fastest first. Each has its `config`.

    A config is a `triton.Config` or a dict of keywords. They replace the kernel's own, if it has an autotuner. One that
    does not compile or fit goes last, with an `error` and no time. If none has a time, the first one's error is raised.
    The rest is as in `predict`.
    """
    listed = list(configs)
    return records_of(_ranked(Call(kernel, grid, args, meta), listed, hw, set, compile, explain)) if listed else []
