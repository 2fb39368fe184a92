"""Writes Python values as the command line would have them typed."""

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, SupportsFloat, TypeAlias


class DType(Protocol):
    """A type of PyTorch or NumPy."""

    @property
    def itemsize(self) -> int: ...


class Frame(Protocol):
    """A pandas DataFrame."""

    def to_csv(self, *args: Any, **kwargs: Any) -> Any: ...


File: TypeAlias = str | os.PathLike[str]
Single: TypeAlias = File | SupportsFloat | DType
Value: TypeAlias = Single | Iterable[Single] | None
Settings: TypeAlias = str | Iterable[str] | Mapping[str, Value] | None
Cases: TypeAlias = File | Frame | Iterable[Mapping[str, Any]] | None


def _single_text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if value is None or (isinstance(value, Iterable) and not isinstance(value, str)):
        raise TypeError(f"{name} takes a value or a flat list of values, and {value!r} is no such value")
    return str(value)


def _plain(value: Any) -> Any:
    """NumPy's, pandas' and PyTorch's arrays and scalars as Python's own."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def text_of(name: str, value: object) -> str:
    """A list becomes a sweep."""
    value = _plain(value)
    if isinstance(value, range) and value and value.step > 0:
        return f"{value[0]}:{value[-1]}:{value.step}"
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return ",".join(_single_text(name, _plain(item)) for item in value)
    return _single_text(name, value)


def _setting_texts(settings: Any) -> list[str]:
    if isinstance(settings, Mapping):
        return [f"{key}={text_of(key, value)}" for key, value in settings.items() if value is not None]
    return [settings] if isinstance(settings, str) else [_single_text("set", setting) for setting in settings]


def _cell(value: object) -> str:
    value = _plain(value)
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    # A record's nested fields, such as its breakdown, are results that the new answer replaces.
    return "" if missing or isinstance(value, Mapping) else str(value)


def _write_cases(cases: Any, path: Path) -> None:
    if hasattr(cases, "to_csv"):
        cases.to_csv(path, index=False)
        return
    rows = list(cases)
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("cases takes a path, a DataFrame, or a list with a dict for each case")
    names = list(dict.fromkeys(name for row in rows for name in row)) or ["label"]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *([_cell(row.get(name)) for name in names] for row in rows)])


def needs_files(options: Mapping[str, object]) -> bool:
    return isinstance(options.get("config"), Mapping) or not isinstance(options.get("cases"), str | os.PathLike | None)


def as_files(options: Mapping[str, object], folder: Path) -> dict[str, object]:
    """Writes a table or a config that is held in memory, so that it goes through the same reader as any other."""
    named = dict(options)
    if isinstance(config := options.get("config"), Mapping):
        named["config"] = path = folder / "model.json"
        path.write_text(json.dumps(dict(config), default=str), encoding="utf-8")
    if not isinstance(cases := options.get("cases"), str | os.PathLike | None):
        named["cases"] = path = folder / "cases"
        _write_cases(cases, path)
    return named


def typed(options: Mapping[str, object]) -> Iterator[tuple[bytes, bytes]]:
    for name, value in options.items():
        if value is not None:
            for text in _setting_texts(value) if name == "set" else [text_of(name, value)]:
                yield os.fsencode(name), os.fsencode(text)
