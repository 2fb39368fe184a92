"""From a GPU to its spec, and from a spec to the compiler's target."""

import functools
import json
import os
import re
from pathlib import Path
from typing import Any

from .. import _core
from .._errors import InputError
from .._options import File, Settings, typed


@functools.cache
def spec_for(device_name: str) -> str:
    """The shipped spec that lists a GPU under the name that its driver gives it."""
    for spec in sorted((Path(_core.__file__).parent / "hwspecs").glob("*.json")):
        listed = re.search(r'"device_names":\s*(\[.*?\])', spec.read_text(encoding="utf-8"), re.DOTALL)
        if listed and device_name in json.loads(listed[1]):
            return spec.stem
    raise InputError(f"no shipped spec describes the {device_name}; give the nearest GPU or a file as hw")


def target_of(hw: File, settings: Settings) -> Any:
    from triton.backends.compiler import GPUTarget

    if not isinstance(hw, str | os.PathLike):
        raise TypeError(f"hw takes one GPU, since the IR is made for it, and not {hw!r}")
    capability, message = _core.compute_capability(os.fsencode(hw), [text for _, text in typed({"set": settings})])
    if message is not None:
        raise InputError(message)
    return GPUTarget("cuda", capability, 32)
