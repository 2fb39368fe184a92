"""Writes the launches of one call for the command line, with no GPU."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._errors import TilecastWarning
from .._launches import LaunchFolder
from .._options import File
from ._calls import Call, keywords_of
from ._candidates import Candidate, prepare
from ._gpus import target_of
from ._predict import below_tuner


def _label_of(candidate: Candidate) -> str:
    """The IR has the constants folded in, so only the label still names them."""
    constants = {name: value for name, value in keywords_of(candidate.config).items() if not name.startswith("num_")}
    return " ".join(f"{name}={value}" for name, value in constants.items()) or str(candidate.launch["label"])


def export(
    folder: str | os.PathLike[str],
    kernel: Any,
    configs: Iterable[Any],
    grid: Any,
    *args: Any,
    hw: File = "h100",
    compile: bool = False,
    **meta: Any,
) -> Path:
    """Writes a launch for each config to `launches.jsonl` in `folder`, and returns that path. Nothing is launched.

    The arguments are those of `rank`. With no configs, the launches are those of the kernel's autotuner, or the one
    that `meta` describes. They share a `problem`. A config that does not compile is left out with a warning, and if
    none does, the first one's error is raised.
    """
    target = target_of(hw, None)
    call, listed = below_tuner(Call(kernel, grid, args, meta), list(configs), target)
    path = Path(folder) / "launches.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    candidates = prepare(call, listed or [{}], target, LaunchFolder(path.parent), compile)
    errors = [each.error for each in candidates if each.error]
    if len(errors) == len(candidates):
        raise errors[0]
    lines = []
    for each in candidates:
        if each.error:
            warnings.warn(f"{_label_of(each)} is left out: {each.error}", TilecastWarning, stacklevel=2)
        else:
            lines.append(json.dumps(each.launch | {"label": _label_of(each), "problem": each.launch["label"]}) + "\n")
    path.write_text("".join(lines), encoding="utf-8")
    return path
