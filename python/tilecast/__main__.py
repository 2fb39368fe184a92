"""The `tilecast` command of a pip installation, which is the same program as any other's."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from . import _core


def main() -> NoReturn:
    program = Path(_core.__file__).parent / "libexec" / "tilecast"
    # The PyTorch runner starts `python3`, and must get this environment's even if it is not activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    os.execve(program, [str(program), *sys.argv[1:]], {**os.environ, "PATH": path})


if __name__ == "__main__":
    main()
