"""A case as a request carries it."""

from collections.abc import Mapping
from dataclasses import dataclass


class CaseError(Exception):
    """A case that this runner cannot measure, or whose result is wrong."""


@dataclass(frozen=True)
class Case:
    fields: Mapping[str, object]

    def number(self, name: str, default: int | None = None) -> int:
        value = self.fields.get(name, default)
        if not isinstance(value, int):
            raise CaseError(f"the case needs an integer '{name}'")
        return value

    def text(self, name: str, default: str | None = None) -> str:
        value = self.fields.get(name, default)
        if not isinstance(value, str):
            raise CaseError(f"the case needs a name for '{name}'")
        return value

    def only(self, **supported: object) -> None:
        """Refuses a case that gives any of these options another value: none may be ignored in silence."""
        for name, value in supported.items():
            if self.fields.get(name, value) != value:
                raise CaseError(f"{self.text('impl')} is measured only with {name} {value}, not {self.fields[name]}")
