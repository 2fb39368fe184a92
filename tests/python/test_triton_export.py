"""`tilecast.triton.export`, and the manual's example of it."""

import runpy
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import triton
from samples import blocks, vectors
from tensors import Tensor
from test_triton_predict import QuietTest, scale

import tilecast
from tilecast.triton import export, predict

EXAMPLES = Path(__file__).parents[2] / "examples"


class ExportTest(QuietTest):
    def setUp(self):
        super().setUp()
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "launches")

    def test_each_config_that_compiles_is_a_launch_of_one_problem(self):
        configs = [triton.Config({"BLOCK": 256}, num_warps=2), {"BLOCK": 8192}, {"BLOCK": 1024}]
        with self.assertWarnsRegex(tilecast.TilecastWarning, "BLOCK=8192 is left out"):
            records = tilecast.predict(launch=export(self.folder, scale, configs, blocks, *vectors()))
        described = [(each["label"], each["problem"], each["warps"]) for each in records]
        self.assertEqual(described, [("BLOCK=256", "scale", 2), ("BLOCK=1024", "scale", 4)])
        self.assertEqual(records[1]["time_us"], predict(scale, blocks, *vectors(), BLOCK=1024)["time_us"])

    def test_without_configs_it_takes_the_keywords_and_a_failure_keeps_the_earlier_file(self):
        path = export(self.folder, scale, [], blocks, *vectors(), BLOCK=512)
        self.assertRaises(tilecast.InputError, export, self.folder, scale, [], blocks, *vectors(), BLOCK=8192)
        self.assertEqual([each["blocks"] for each in tilecast.predict(launch=path)], [vectors()[2] // 512])

    def test_the_example_writes_the_launches_that_the_manual_shows(self):
        def empty(*shape, dtype="float32", device):
            return Tensor(dtype, *shape)

        if "torch" not in sys.modules:
            cuda = SimpleNamespace(is_available=lambda: False)
            sys.modules["torch"] = SimpleNamespace(empty=empty, float16="float16", Tensor=Tensor, cuda=cuda)
            self.addCleanup(sys.modules.pop, "torch")
        runpy.run_path(str(EXAMPLES / "rbf.py"))["main"](self.folder)
        for name in ("draft/launches.jsonl", "padded/launches.jsonl"):
            made, kept = (tilecast.predict(launch=folder / name) for folder in (self.folder, EXAMPLES / "rbf"))
            for new, old in zip(made, kept, strict=True):
                self.assertEqual(new["label"], old["label"])
                self.assertAlmostEqual(new["time_us"] / old["time_us"], 1, delta=0.03)
