"""The builder of plans, against the sample that the C++ builder is held to."""

import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np

import tilecast

SAMPLES = Path(__file__).resolve().parents[1] / "fuzz/corpus/plan"


def gemm(slots=2):
    plan = tilecast.Plan("gemm_bias_relu")
    plan.array("A", "bf16", [4096, 4096]).array("B", "bf16", (4096, 4096))
    plan.array("bias", "bf16", [np.int64(4096)]).array("C", "bf16", np.array([4096, 4096]))
    plan.launch("gemm", [32, 32], 64, registers=232, shared_bytes=98304).buffer("ab", slots).role("math")
    plan.loop().takes("ab").fills("ab")
    plan.load("A", [128, 64], ["128*x", "64*step"], "cp.async").load("B", [128, 64], ["128*y", "64*step"], "cp.async")
    plan.work(alu=24, shared=32, wavefronts=128, barriers=1).matrix("mma", "bf16", [16, 8, 16], 128)
    plan.epilogue().load("bias", [128], ["128*y"])
    return plan.epilogue().work(fma=128, alu=192).store("C", [128, 128], ["128*x", "128*y"])


class PlanTest(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore", tilecast.TilecastWarning)

    def test_a_built_plan_is_saved_and_loaded(self):
        with tempfile.TemporaryDirectory() as folder:
            gemm().save(path := Path(folder) / "gemm.json")
            self.assertEqual(path.read_text(), (SAMPLES / "taken-gemm").read_text())
            self.assertEqual(tilecast.Plan.from_file(path).to_json(), gemm().to_json())
        self.assertEqual(tilecast.Plan.from_file(SAMPLES / "taken-utf16").members["name"], "Größe")

    def test_nested_actions_and_the_grid_take_their_members(self):
        plan = gemm().launch("sum", [4], persistent=True).role("add", 2, copies=2).prologue(repeat=3).nested(repeat=2)
        plan.nested(2).load("bias", [8], ["16*i + 8*j"], wraps=[0]).nested().work(shuffles=5)
        launch = tilecast.Plan.from_json(plan.to_json()).members["launches"][1]
        self.assertEqual(launch["grid"], {"tiles": [4], "persistent": True})
        inner = {"loads": [{"array": "bias", "box": [8], "at": ["16*i + 8*j"], "wraps": [0]}]}
        outer = {"repeat": 3, "actions": [{"repeat": 2, "actions": [inner]}, {"work": {"shuffles": 5}}]}
        self.assertEqual(launch["roles"], [{"name": "add", "warps": 2, "copies": 2, "prologue": [outer]}])

    def test_predict_takes_a_plan_a_path_or_a_list(self):
        [from_file] = tilecast.predict(plan=SAMPLES / "taken-gemm", hw="a100")
        deep, shallow = tilecast.predict(plan=[gemm(), gemm(slots=1)], hw="a100")
        self.assertEqual(deep, from_file | {"plan": "<gemm_bias_relu>"})
        self.assertNotEqual(shallow["plan_id"], deep["plan_id"])
        self.assertGreater(shallow["time_us"], deep["time_us"])

    def test_a_fault_is_an_input_error_that_names_the_field(self):
        with self.assertRaisesRegex(tilecast.InputError, r"epilogue\[1\]\.work: unknown field 'fmas'; did you mean"):
            tilecast.predict(plan=gemm().work(fmas=1))
        with self.assertRaisesRegex(tilecast.InputError, "first call launch"):
            tilecast.Plan().role("early")
        with self.assertRaisesRegex(tilecast.InputError, "absent.json"):
            tilecast.Plan.from_file("absent.json")
