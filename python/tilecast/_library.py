"""One call into the library."""

import atexit
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _core
from ._errors import DoesNotFitError, Error, InputError
from ._options import as_files, needs_files, typed


class Reply(NamedTuple):
    records: list[dict[str, Any]]
    warnings: list[str]
    error: Error | None


Command: TypeAlias = Literal["predict", "explore", "network"]

_exiting = threading.Event()
_callers: set[threading.Thread] = set()


@atexit.register
def _end_calls() -> None:
    """A daemon thread that was still in the library when the interpreter went would abort the process."""
    _exiting.set()
    while any(thread.daemon and thread.is_alive() for thread in _callers.copy()):
        time.sleep(0.01)


def _check_exit() -> None:
    if _exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit


def _run(command: Command, options: Mapping[str, object]) -> tuple[list[dict[str, Any]], list[str], str | None, bool]:
    run = {"predict": _core.predict, "explore": _core.explore, "network": _core.network}[command]
    _callers.add(threading.current_thread())
    try:
        _check_exit()
        return run(list(typed(options)), _check_exit)
    finally:
        _callers.discard(threading.current_thread())


def call(command: Command, options: Mapping[str, object]) -> Reply:
    if needs_files(options):
        with tempfile.TemporaryDirectory(prefix="tilecast-") as folder:
            records, warnings, message, too_large = _run(command, as_files(options, Path(folder)))
        warnings = [warning.replace(folder + os.sep, "") for warning in warnings]
        message = message and message.replace(folder + os.sep, "")
    else:
        records, warnings, message, too_large = _run(command, options)
    error = None if message is None else (DoesNotFitError if too_large else InputError)(message, records)
    return Reply(records, warnings, error)
