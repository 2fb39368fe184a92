"""Usage: python3 scripts/tidy.py BUILD JOBS

Runs clang-tidy on everything that the build in BUILD compiles, and remembers what has passed.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilecast/tidy"
# Version 22 skips the system's headers, which makes it about ten times faster.
TIDY = shutil.which("clang-tidy-22") or "clang-tidy-19"
# Clang does not know all of GCC's warnings, finds deprecated calls inside GCC's own std::stable_sort, and takes
# Catch2's __COUNTER__ for an extension.
QUIET = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations", "-Wno-c2y-extensions"]


@dataclass(frozen=True)
class Batch:
    """Sources that are compiled together."""

    sources: list[Path]
    compiler: str
    flags: list[str]

    def text(self) -> str:
        return "".join(source.read_text() for source in self.sources)

    def settings(self) -> list[Path]:
        """The nearest first."""
        files = [folder / ".clang-tidy" for folder in self.sources[0].parents if folder.is_relative_to(ROOT)]
        return [file for file in files if file.exists()]

    def place_of(self, line: int) -> tuple[Path, int]:
        """The source that a line of `text` comes from, and its number there."""
        ends = [0, *accumulate(source.read_text().count("\n") for source in self.sources)]
        index = bisect_left(ends, line) - 1
        return self.sources[index], line - ends[index]


def batches(build: Path) -> list[Batch]:
    found = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        if file.parent.name == "Unity":
            sources = [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]
        else:
            sources = [] if file.is_relative_to(build) else [file]
        compiler, *words = shlex.split(entry["command"])
        flags = [word for word in words[: words.index("-o")] if not word.startswith(("--param", "-mstringop"))]
        if "-include" in flags:  # the precompiled header, which is GCC's
            del flags[flags.index("-include") : flags.index("-include") + 2]
        if sources:
            found.append(Batch(sources, compiler, flags))
    return found


@cache
def digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def fingerprint(batch: Batch) -> str:
    """Of all that the verdict depends on, and the same in any checkout."""
    text = batch.text()
    rule = subprocess.run(
        [batch.compiler, *batch.flags, "-M", "-x", "c++", "-"], input=text, capture_output=True, text=True
    ).stdout
    headers = shlex.split(rule.replace("\\\n", " "))[1:]
    files = [*headers, __file__, *map(str, batch.settings()), shutil.which(TIDY) or TIDY]
    flags = " ".join(batch.flags).replace(str(ROOT), "")
    return hashlib.sha256("\n".join([text, flags, *map(digest, files)]).encode()).hexdigest()


def findings(source: Path, batch: Batch) -> str:
    command = [TIDY, "--quiet", f"--config-file={batch.settings()[0]}", str(source), "--", *batch.flags, *QUIET]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return (done.stdout or f"{TIDY} ended with status {done.returncode} on {source}\n") if done.returncode else ""


def check(batch: Batch) -> bool:
    """The batch is read as one file, since some checks look at no file but the main one.

    A source in which that finds something is checked alone, which gives the verdict and the true line numbers.
    """
    receipt = PASSED / fingerprint(batch)
    if receipt.exists():
        return True
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=ROOT / "build") as joined:  # to inherit the settings
        joined.write(batch.text())
        joined.flush()
        found = findings(Path(joined.name), batch)
    places = re.findall(r"^(\S+):(\d+):\d+: error: ", found, re.MULTILINE)
    if places and all(file == joined.name for file, _ in places):
        suspects = sorted({batch.place_of(int(line))[0] for _, line in places})
        found = "".join(findings(source, batch) for source in suspects)
    found = re.sub(rf"{joined.name}:(\d+)", lambda place: "{}:{}".format(*batch.place_of(int(place[1]))), found)
    if found:
        print(found, end="", file=sys.stderr)
    else:
        receipt.touch()
    return not found


def main(build: str, jobs: str) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    largest_first = sorted(batches(Path(build).resolve()), key=lambda batch: -len(batch.text()))
    with ThreadPoolExecutor(int(jobs)) as pool:
        verdicts = list(pool.map(check, largest_first))
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
