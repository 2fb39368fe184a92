"""Writes cases that are held in memory as a case table."""

import csv
import io
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol


class Frame(Protocol):
    """A pandas DataFrame."""

    def to_csv(self, *args: Any, **kwargs: Any) -> Any: ...


def plain(value: Any) -> Any:
    """NumPy's, pandas' and PyTorch's arrays and scalars as Python's own."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def json_value(value: object) -> object:
    """For what `json` cannot write by itself."""
    return plain(value) if plain(value) is not value else str(value)


def _cell(value: object) -> str:
    value = plain(value)
    missing = value is getattr(sys.modules.get("pandas"), "NA", None) or value is None
    # A record's nested fields, such as its breakdown, are results that the new answer replaces.
    if missing or (isinstance(value, float) and math.isnan(value)) or isinstance(value, Mapping):
        return ""
    return value.__name__ if isinstance(value, type) else str(value)


def _rows_of_frame(frame: Any) -> list[list[str]]:
    """A named index, as `groupby` and `set_index` leave, holds columns like any other."""
    levels = [name for name in getattr(getattr(frame, "index", None), "names", []) if name is not None]
    with_index = bool(levels) and not any(name in frame.columns for name in levels)
    return list(csv.reader(io.StringIO(frame.to_csv(index=with_index), newline="")))


def _rows_of_dicts(cases: list[Any]) -> list[list[str]]:
    if not all(isinstance(case, Mapping) for case in cases):
        raise TypeError("cases takes a path, a DataFrame, or a list with a dict for each case")
    names = list(dict.fromkeys(name for case in cases for name in case))
    return [[str(name) for name in names], *([_cell(case.get(name)) for name in names] for case in cases)]


def write_cases(cases: Any, path: Path) -> None:
    header, *rows = _rows_of_frame(cases) if hasattr(cases, "to_csv") else _rows_of_dicts(list(cases))
    # Two columns in front leave the reader nothing to guess. A result, which it drops, keeps any row from passing for
    # an empty one or a comment, and an empty option makes the first line a header whatever else it holds.
    names = [name.strip().lower() for name in header]
    kept = [at for at, name in enumerate(names) if name != "tflops"]
    option = [] if "engine" in names else ["engine"]
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["tflops", *option, *(header[at] for at in kept)])
        table.writerows(["0", *[""] * len(option), *(row[at] for at in kept)] for row in rows)
