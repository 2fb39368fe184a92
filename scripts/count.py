"""Usage: python3 scripts/count.py TABLE RUNNER... > NEW_TABLE

Counts what each launch of the table's cases executes, with Nsight Compute. Needs a GPU whose counters may be read.
TABLE has tabs between its cells, and each case whole, as docs/runners.md describes it. It may be an earlier output.
A case goes to the first RUNNER that can measure it.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

Fields = dict[str, Any]

METRICS = {
    "seen_blocks": "launch__grid_size",
    "seen_threads": "launch__block_size",
    "seen_registers": "launch__registers_per_thread",
    "seen_shared_bytes": "launch__shared_mem_per_block",
    "seen_ns": "gpu__time_duration.sum",
    "seen_sm_cycles": "sm__cycles_elapsed.max",
    "seen_instructions": "smsp__inst_executed.sum",
    **{f"seen_{pipe}": f"sm__inst_executed_pipe_{pipe}.sum" for pipe in ("fma", "alu", "xu", "lsu", "uniform")},
    "seen_fmaheavy_cycles": "sm__pipe_fmaheavy_cycles_active.sum",
    "seen_tensor_cycles": "sm__pipe_tensor_cycles_active.sum",
    "seen_wavefronts": "l1tex__data_pipe_lsu_wavefronts.sum",
    "seen_shared_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    "seen_l2_to_sm_bytes": "l1tex__m_xbar2l1tex_read_bytes.sum",
    "seen_sm_to_l2_bytes": "l1tex__m_l1tex2xbar_write_bytes.sum",
    "seen_l2_read_sectors": "lts__t_sectors_srcunit_tex_op_read.sum",
    "seen_dram_read_bytes": "dram__bytes_read.sum",
    "seen_dram_write_bytes": "dram__bytes_write.sum",
}
# By default the profiler would lock the GPU's clocks.
PROFILER = (
    "ncu --clock-control none --cache-control all --profile-from-start off --target-processes all --csv --page raw"
)
LONGEST_NAME = 120


def read_cases(table: Path) -> list[Fields]:
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row.get("seen_launch", "0") == "0"]
    return [
        {name: int(cell) if cell.isdigit() else cell for name, cell in row.items() if cell and name[:5] != "seen_"}
        for row in rows
    ]


def ask(command: list[str], requests: Iterable[Fields]) -> list[Fields]:
    text = "".join(json.dumps(request) + "\n" for request in requests)
    environment = {**os.environ, "LC_ALL": "C"}  # the profiler writes numbers in the user's locale
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, env=environment, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def launch_rows(measured: list[tuple[Fields, Fields]], log: str) -> list[Fields]:
    """The log does not say where a case ends, so it is cut by the launches that measuring each case has shown."""
    launches = [row for row in csv.DictReader(line for line in log.splitlines() if line[:1] == '"') if row["ID"]]
    places = [
        (case, place)
        for case, reply in measured
        for place in range(reply["seen_launches"] - reply.get("seen_memsets", 0))
    ]
    if len(launches) != len(places):
        messages = "\n".join(line for line in log.splitlines() if line.startswith("==ERROR"))
        sys.exit(f"The profiler saw {len(launches)} launches, and not {len(places)}.\n{messages}")
    return [
        {**case, "seen_launch": place, "seen_name": launch["Kernel Name"][:LONGEST_NAME]}
        | {column: round(float(launch[metric].replace(",", ""))) for column, metric in METRICS.items()}
        for (case, place), launch in zip(places, launches, strict=True)
    ]


def profile(runner: str, measured: list[tuple[Fields, Fields]]) -> list[Fields]:
    with tempfile.NamedTemporaryFile() as log:
        options = ["--print-units", "base", "--metrics", ",".join(METRICS.values()), "--log-file", log.name]
        ask([*PROFILER.split(), *options, runner], ({"request": "profile", "case": case} for case, _ in measured))
        return launch_rows(measured, Path(log.name).read_text())


def write_table(rows: list[Fields], file: TextIO) -> None:
    columns = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name.startswith("seen_"))
    writer = csv.DictWriter(file, columns, delimiter="\t", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def main(table: str, *runners: str) -> None:
    cases = read_cases(Path(table))
    rows = []
    for runner in runners:
        requests: list[Fields] = [{"request": "prepare", "cases": cases}]
        requests += ({"request": "measure", "case": case} for case in cases)
        answers = list(zip(cases, ask([runner], requests)[1:], strict=True))
        if measured := [(case, reply) for case, reply in answers if "error" not in reply]:
            rows += profile(runner, measured)
        cases = [case for case, reply in answers if "error" in reply]
    write_table(rows, sys.stdout)
    if cases:
        sys.exit(f"No runner could measure {len(cases)} cases, such as {json.dumps(cases[0])}.")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
