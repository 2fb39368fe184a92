"""Runs the commands of the manual in a new home folder, away from the checkout."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def blocks(page, heading=None):
    """The code blocks of a page, or of one section, as (language, file name, text)."""
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    found = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no code under {heading}"
    return found


class InstallTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="tilecast-")
        cls.addClassCleanup(scratch.cleanup)
        cls.home = Path(scratch.name).resolve()
        cls.environment = {**os.environ, "TILECAST_DB": str(cls.home / "results.db"), "CUDA_VISIBLE_DEVICES": ""}

    @classmethod
    def folder(cls, name):
        (cls.home / name).mkdir(exist_ok=True)
        return cls.home / name

    @classmethod
    def shell(cls, script, folder="elsewhere", status=0, **variables):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=cls.folder(folder),
            env={**cls.environment, **variables},
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        assert done.returncode == status, f"{script}\nended with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout if status == 0 else done.stderr

    def check_program(self, program):
        """It predicts, and finds its recordings and runners, from another folder."""
        self.assertIn("H100", self.shell(f"'{program}' predict --kernel flash_attn --hw h100.json"))
        [record] = json.loads(self.shell(f"'{program}' predict --kernel flash_attn --hw h100.json --format json"))
        self.assertGreater(record["time_us"], 0)
        replayed = self.shell(
            f"'{program}' validate --replay --kernel flash_attn --impl fa2 --shard 1/50 --format json"
        )
        self.assertGreater(json.loads(replayed)[0]["measured_us"], 0)
        return record

    def check_torch_runner(self, folder):
        """With PyTorch or without, it answers in the protocol."""
        reply = self.shell(f"""echo '{{"request": "device"}}' | '{folder}/tilecast-torch-runner'""")
        self.assertIn("error", json.loads(reply))
