"""One call into the library."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from . import _core
from ._errors import DoesNotFitError, Error, InputError
from ._options import as_files, needs_files, typed


class Reply(NamedTuple):
    records: list[dict[str, Any]]
    warnings: list[str]
    error: Error | None


def call(command: Literal["predict", "explore", "network"], options: Mapping[str, object]) -> Reply:
    run = {"predict": _core.predict, "explore": _core.explore, "network": _core.network}[command]
    if needs_files(options):
        with tempfile.TemporaryDirectory(prefix="tilecast-") as folder:
            records, warnings, message, too_large = run(list(typed(as_files(options, Path(folder)))))
        warnings = [warning.replace(folder + os.sep, "") for warning in warnings]
        message = message and message.replace(folder + os.sep, "")
    else:
        records, warnings, message, too_large = run(list(typed(options)))
    error = None if message is None else (DoesNotFitError if too_large else InputError)(message, records)
    return Reply(records, warnings, error)
