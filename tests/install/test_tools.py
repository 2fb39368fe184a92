"""The manual's commands for the benchmarks and the fitter, from the build in $TILECAST_BUILD.

Each runs on a small part of its work, and a fit writes nothing. No time is judged.
"""

import os
import re
import subprocess
from pathlib import Path

from support import ROOT, InstallTest

BUILD = Path(os.environ["TILECAST_BUILD"])
MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])

# What the other tests of the manual run: tests/cli/docs_test.cpp the first three, and test_cmake and test_pip the rest.
RUN_ELSEWHERE = ("tilecast ", "scripts/run ", "scripts/test", "cmake ", "cpack ", "pip install ", "~/.local/", "out/")
SMALL_WORK = {
    "predict_bench": ["--m 16 "],
    "explore_bench": ["1000"],
    "network_bench": [],
    "query_bench": ["cases.db", "2000"],
}


class ToolsTest(InstallTest):
    def test_no_command_in_a_block_is_left_out(self):
        lines = "".join(re.findall(r"^```sh\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)).replace("\\\n", " ")
        known = (*RUN_ELSEWHERE, "#", "build/bench/", "build/tilecast-fit ")
        self.assertEqual([line for line in lines.splitlines() if line and not line.startswith(known)], [])

    def test_the_benchmarks_print_their_figures(self):
        self.assertEqual(set(re.findall(r"build/bench/(\w+)", MANUAL)), set(SMALL_WORK))
        for name, arguments in SMALL_WORK.items():
            with self.subTest(name):
                command = [BUILD / "bench" / name, *arguments]
                done = subprocess.run(command, cwd=self.folder("bench"), capture_output=True, text=True)
                self.assertIn(done.returncode, (0, 1), done.stderr)  # 1 is a figure over its budget
                self.assertRegex(done.stdout, r"\d\.\d")

    def test_the_fits_read_their_tables(self):
        # The tables that are not in the repository get a stand-in.
        rows = {
            "gemm": "m,n,k,measured_us\n1024,1024,1024,20\n",
            "attention": "kernel,impl,seq,measured_us\nflash_attn,fa2,1024,90\n",
            "collectives": "kernel,bytes,measured_us\n" + "".join(f"all_reduce,{size}k,30\n" for size in range(1, 9)),
        }
        commands = re.findall(r"^build/(tilecast-fit [^#\n]*)", MANUAL, re.MULTILINE)
        self.assertTrue(commands)
        for command in commands:
            with self.subTest(command):
                for name, kind in re.findall(r"(\w+_(\w+)\.csv)", command):
                    (self.folder("elsewhere") / name).write_text(rows[kind])
                shortened = re.sub(r"--write|--restarts \d+", "", command)
                self.assertIn("held out", self.shell(f"{BUILD}/{shortened} --rounds 0"))
