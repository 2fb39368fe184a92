"""Writes Python values as the command line would have them typed."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, SupportsFloat, TypeAlias

from ._cases import Frame, json_value, plain, write_cases
from ._plan import Plan


class DType(Protocol):
    """A type of PyTorch or NumPy."""

    @property
    def itemsize(self) -> int: ...


File: TypeAlias = str | os.PathLike[str]
Single: TypeAlias = File | SupportsFloat | DType | type | Plan
Value: TypeAlias = Single | Iterable[Single] | None
Settings: TypeAlias = str | Iterable[str] | Mapping[str, Value] | None
Cases: TypeAlias = File | Frame | Iterable[Mapping[str, Any]] | None


def _single_text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Plan):
        return value.to_json()
    if isinstance(value, type):  # as numpy.float16 is
        return value.__name__
    if value is None or (isinstance(value, Iterable) and not isinstance(value, str)):
        raise TypeError(f"{name} takes a value or a flat list of values, and {value!r} is no such value")
    return str(value)


def text_of(name: str, value: object) -> str:
    """A list becomes a sweep."""
    value = plain(value)
    if name in ("tile", "cluster") and isinstance(value, tuple) and value and all(type(side) is int for side in value):
        return "x".join(map(str, value))
    if isinstance(value, range) and value and value.step > 0:
        return f"{value[0]}:{value[-1]}:{value.step}"
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return ",".join(_single_text(name, plain(item)) for item in value)
    return _single_text(name, value)


def _setting_texts(settings: Any) -> list[str]:
    if isinstance(settings, Mapping):
        return [f"{key}={text_of(key, value)}" for key, value in settings.items() if value is not None]
    if not isinstance(settings, Iterable):
        raise TypeError(f'set takes a dict such as {{"sm.count": 144}}, or strings, and not {settings!r}')
    return [settings] if isinstance(settings, str) else [_single_text("set", setting) for setting in settings]


def needs_files(options: Mapping[str, object]) -> bool:
    return isinstance(options.get("config"), Mapping) or not isinstance(options.get("cases"), str | os.PathLike | None)


def as_files(options: Mapping[str, object], folder: Path) -> dict[str, object]:
    """Writes a table or a config that is held in memory, so that it goes through the same reader as any other."""
    named = dict(options)
    if isinstance(config := options.get("config"), Mapping):
        named["config"] = path = folder / "model.json"
        path.write_text(json.dumps(dict(config), default=json_value), encoding="utf-8")
    if not isinstance(cases := options.get("cases"), str | os.PathLike | None):
        named["cases"] = path = folder / "cases"
        write_cases(cases, path)
    return named


def typed(options: Mapping[str, object]) -> Iterator[tuple[bytes, bytes]]:
    for name, value in options.items():
        if value is not None:
            for text in _setting_texts(value) if name == "set" else [text_of(name, value)]:
                yield os.fsencode(name), os.fsencode(text)
