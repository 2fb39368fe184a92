"""Writes launches that are held in memory as a file of the launch format."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._cases import json_value

_MOST_INLINE_VALUES = 64


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


class LaunchFolder:
    """Keeps the IR and the long arrays of launches, each once, in files that are named after their contents."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: set[str] = set()
        self._last_values: dict[str, tuple[object, str]] = {}  # configs of one call share their lists

    def _save(self, kind: str, suffix: str, text: str) -> str:
        name = f"{kind}/{digest(text)}.{suffix}"
        if name not in self._written:
            (self.path / kind).mkdir(exist_ok=True)
            (self.path / name).write_text(text, encoding="utf-8", errors="surrogateescape")
            self._written.add(name)
        return name

    def save_ir(self, text: str) -> str:
        return self._save("ir", "ttir", text)

    def save_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The same arguments, with the name of a file in place of each long list of values."""
        saved = dict(arguments)
        for name, array in arguments.items():
            if isinstance(array, dict) and len(array.get("values", ())) > _MOST_INLINE_VALUES:
                if self._last_values.get(name, (None,))[0] is not array["values"]:
                    text = json.dumps(array["values"], separators=(",", ":"))
                    self._last_values[name] = array["values"], self._save("values", "json", text)
                saved[name] = array | {"values": self._last_values[name][1]}
        return saved


def _anchored(fields: Any, name: str) -> Any:
    """A path in a dict is relative to the working folder, and not to the file that the dict is written to."""
    if isinstance(fields, Mapping) and isinstance(path := fields.get(name), str | os.PathLike):
        return {**fields, name: os.fsdecode(Path(path).absolute())}
    return fields


def write_launches(launches: Any, path: Path) -> None:
    listed = list(launches) if isinstance(launches, Iterable) and not isinstance(launches, Mapping) else [launches]
    if not all(isinstance(launch, Mapping) for launch in listed):
        raise TypeError("launch takes a path, a dict, or a list with a dict for each launch")
    with path.open("w", encoding="utf-8") as file:
        for launch in listed:
            line = dict(_anchored(launch, "ir"))
            if isinstance(arguments := line.get("args"), Mapping):
                line["args"] = {name: _anchored(argument, "values") for name, argument in arguments.items()}
            print(json.dumps(line, default=json_value), file=file)
