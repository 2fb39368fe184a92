"""What goes wrong, as the exit statuses of the command line tell it apart."""

from typing import Any


class Error(Exception):
    """The base of Tilecast's exceptions. `records` has what was answered all the same, such as a table's other rows."""

    def __init__(self, message: str, records: list[dict[str, Any]] | None = None) -> None:
        super().__init__(message)
        self.records = records or []


class InputError(Error, ValueError):
    """The request is malformed, or the GPU does not support it."""


class DoesNotFitError(Error):
    """The schedule needs more than the GPU has."""


class TilecastWarning(UserWarning):
    """What the command line prints as a warning."""
