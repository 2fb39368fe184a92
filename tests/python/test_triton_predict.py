"""`tilecast.triton.predict` and `rank`, with Triton's real compiler and no GPU."""

import json
import subprocess
import sys
import tempfile
import threading
import unittest
import warnings
from pathlib import Path
from unittest import mock

import samples
import triton
import triton.language as tl
from samples import SIZE, VERSION, blocks, vectors
from tensors import Tensor
from triton.backends.compiler import GPUTarget

import tilecast
from tilecast import _library
from tilecast.triton import _compiler, _driver, predict, rank

scale, gram = triton.jit(samples.scale), triton.jit(samples.gram)


def rows(meta):
    return (8192 // meta["SIDE"],)


def asked(function, *args, **kwargs):
    """For each call into the library, its launches, with their IR and values in place of the names of files."""
    calls, call = [], _library.call

    def spy(command, options):
        path = options["launch"]
        calls.append([json.loads(line) for line in path.read_text().splitlines()])
        for launch in calls[-1]:
            launch["ir"] = (path.parent / launch["ir"]).read_text()
            for array in launch["args"].values():
                if isinstance(array, dict) and isinstance(array.get("values"), str):
                    array["values"] = json.loads((path.parent / array["values"]).read_text())
        return call(command, options)

    with mock.patch.object(_library, "call", spy):
        function(*args, **kwargs)
    return calls


def launch_of(*args, **kwargs):
    [[launch]] = asked(predict, *args, **kwargs)
    return launch


class QuietTest(unittest.TestCase):
    def setUp(self):
        caught = warnings.catch_warnings()
        caught.__enter__()
        self.addCleanup(caught.__exit__, None, None, None)
        warnings.simplefilter("ignore", tilecast.TilecastWarning)


class PredictTest(QuietTest):
    def test_a_copy_takes_as_long_as_its_bytes_need_on_each_gpu(self):
        for hw, bytes_per_us in [("h100", 3.35e6), ("a100", 2.039e6)]:
            least_us = 2 * 4 * 16 * SIZE / bytes_per_us
            time_us = predict(scale, blocks, *vectors(16 * SIZE), BLOCK=1024, hw=hw)["time_us"]
            self.assertTrue(0.95 * least_us < time_us < 1.3 * least_us, (hw, time_us, least_us))
        slowed = predict(scale, blocks, *vectors(16 * SIZE), BLOCK=1024, set={"dram.bandwidth_gb_s": "0.25x"})
        self.assertGreater(slowed["time_us"], 3.8 * 2 * 4 * 16 * SIZE / 3.35e6)

    def test_the_record_is_that_of_the_launch_as_a_dict_or_a_file(self):
        launch = launch_of(scale, blocks, *vectors(), BLOCK=1024, num_warps=8)
        record = predict(scale, blocks, *vectors(), BLOCK=1024, num_warps=8)
        with tempfile.TemporaryDirectory() as folder:
            ir, path = Path(folder, "scale.ttir"), Path(folder, "launch.json")
            ir.write_text(launch["ir"])
            path.write_text(json.dumps(launch | {"ir": ir.name}))
            held = launch | {"ir": ir}
            for given, count in [(path, 1), (str(path), 1), (held, 1), ([held, held], 2), (iter([held]), 1)]:
                times = [each["time_us"] for each in tilecast.predict(launch=given)]
                self.assertEqual(times, [record["time_us"]] * count)
            best = tilecast.explore(launch=held, top=1)[0]
            self.assertLessEqual(best["time_us"], record["time_us"])
        self.assertRaises(TypeError, tilecast.predict, launch=[1])

    def test_arguments_are_specialised_and_described(self):
        x = Tensor("float16", 64, 1024)
        launch = launch_of(scale, [3, 2], x, Tensor("float16", 4096, inside=x, offset=3), 1, 256, float("inf"))
        whole = {"dtype": "float16", "shape": [64, 1024], "strides": [1024, 1], "buffer": 0, "offset_bytes": 0}
        part = {"dtype": "float16", "shape": [4096], "strides": [1], "buffer": 0, "offset_bytes": 6}
        self.assertEqual(launch["args"], {"x": whole, "out": part, "factor": sys.float_info.max})
        self.assertEqual((launch["grid"], launch["warps"], launch["stages"]), ([3, 2, 1], 4, 3))
        self.assertEqual(launch["ir"].count("tt.divisibility"), 1)

    def test_index_arrays_that_have_data_are_followed(self):
        def call(lengths):
            arrays = (
                Tensor("float32", 256, 1024, 512),
                Tensor("int32", 256, values=lengths),
                Tensor("float32", 256, 512),
            )
            return triton.jit(samples.sum_rows), (256,), *arrays, 512

        self.assertEqual(launch_of(*call([7] * 256))["args"]["lengths"]["values"], [7] * 256)
        self.assertNotIn("values", launch_of(*call(None))["args"]["lengths"])
        self.assertGreater(predict(*call([1024] * 256))["time_us"], 4 * predict(*call([64] * 256))["time_us"])

    @unittest.skipIf(VERSION < (3, 4), "tuples and descriptors came later")
    def test_tuples_flatten_and_descriptors_follow_the_target(self):
        @triton.jit
        def paired(arrays, sizes):
            at = tl.arange(0, 128) * sizes[0]
            tl.store(arrays[1] + at, tl.load(arrays[0] + at, mask=at < sizes[1]))

        launch = launch_of(paired, (1,), (*vectors()[:2], None), (1, 100))
        self.assertEqual(list(launch["args"]), ["arrays.0", "arrays.1", "sizes.1"])
        config = triton.Config({"ROWS": 64}, pre_hook=samples.set_blocks)
        descriptors = samples.descriptors()
        for hw, has_tma in [("h100", True), ("a100", False)]:
            [[launch]] = asked(rank, triton.jit(samples.copy_tiles), [config], (1024,), *descriptors, hw=hw)
            self.assertEqual("tt.descriptor_load" in launch["ir"], has_tma)
            self.assertEqual(launch["args"]["source"]["shape"], [65536, 64])
        self.assertEqual(descriptors[0].block_shape, [1, 1])

    @unittest.skipIf(VERSION < (3, 6), "tl.target_info came later")
    def test_a_kernel_sees_the_target(self):
        @triton.jit
        def by_target(x):
            tl.store(x, tl.exp(tl.load(x)) if tl.target_info.cuda_capability_geq(9) else 0.0)

        for options, wanted in [({}, True), ({"hw": "l40s"}, False), ({"hw": "h100:3g.40gb"}, True)]:
            self.assertEqual("math.exp" in launch_of(by_target, (1,), Tensor("float32", 1), **options)["ir"], wanted)

    def test_other_threads_keep_the_real_driver(self):
        driver, seen = triton.runtime.driver, []
        with mock.patch.dict(vars(driver)):
            driver.set_active(real := mock.Mock(get_current_target=lambda: "real"))
            with _driver.targeting("named"):
                thread = threading.Thread(target=lambda: seen.append(driver.active.get_current_target()))
                thread.start()
                thread.join()
                seen.append(driver.active.get_current_target())
            self.assertIs(driver.active, real)
        self.assertEqual(seen, ["real", "named"])

    def test_heuristics_and_autotuners_are_followed(self):
        inner = triton.heuristics({"factor": lambda given: given["BLOCK"] / 2})(scale)
        configs = [triton.Config({"BLOCK": block}, num_warps=warps) for block, warps in [(32, 1), (1024, 4), (64, 8)]]
        tuned = triton.heuristics({"n": lambda given: given["x"].shape[0]})(
            tilecast.triton.autotune(configs, [])(inner)
        )
        self.assertIs(predict(tuned, blocks, *vectors()[:2])["config"], configs[1])
        self.assertIs(predict(tuned, blocks, *vectors()[:2], num_warps=8)["config"], configs[2])
        launch = launch_of(tuned, blocks, *vectors()[:2], BLOCK=512)
        self.assertEqual((launch["grid"][0], launch["args"]["n"], launch["args"]["factor"]), (SIZE // 512, SIZE, 256))
        self.assertNotIn("config", predict(scale, blocks, *vectors(), BLOCK=512))

    def test_a_full_compile_gives_the_compilers_figures(self):
        call = gram, rows, *samples.matrices()
        self.assertNotIn("registers", launch_of(*call, SIDE=64, DEPTH=32))
        options = {"SIDE": 64, "DEPTH": 32, "hw": "a100", "compile": True, "maxnreg": 32}
        launch = launch_of(*call, **options)
        # Two buffers for each operand. The 32 sums of a thread alone would fill its registers.
        self.assertEqual((launch["shared_bytes"], launch["registers"]), (2 * 2 * 64 * 32 * 2, 32))
        self.assertGreater(launch["spill_bytes"], 0)
        record = predict(*call, **options)
        self.assertEqual((record["shared_bytes"], record["registers"]), (launch["shared_bytes"], 32))

    def test_an_explanation_comes_on_request(self):
        self.assertTrue(predict(scale, blocks, *vectors(SIZE + 1), BLOCK=1024, explain=True)["explanation"])

    def test_faults_name_their_cause(self):
        for message, kernel, args, options in [
            ("no kernel under @triton.jit", samples.scale, vectors(), {"BLOCK": 64}),
            ("BLOCK", scale, vectors(), {}),
            ("BLOCKS", scale, vectors(), {"BLOCK": 64, "BLOCKS": 2}),
            ("power of 2", scale, vectors(), {"BLOCK": 100}),
            ("h101", scale, vectors(), {"BLOCK": 64, "hw": "h101"}),
            ("sm.cuont", scale, vectors(), {"BLOCK": 64, "set": "sm.cuont=1"}),
            ("fp8e4nv", scale, vectors(dtype="float8_e4m3fn"), {"BLOCK": 64, "hw": "a100"}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tilecast.InputError, message):
                predict(kernel, (1,), *args, **options)
        self.assertRaises(TypeError, predict, scale, (1,), *vectors(), BLOCK=64, hw=["a100", "h100"])
        with self.assertRaises(tilecast.DoesNotFitError) as raised:
            predict(gram, rows, *samples.matrices(), SIDE=128, DEPTH=128, num_stages=8)
        self.assertNotIn(tempfile.gettempdir() + "/tilecast-", str(raised.exception))

    def test_importing_needs_neither_triton_nor_torch(self):
        script = "import sys, tilecast.triton; sys.exit('triton' in sys.modules or 'torch' in sys.modules)"
        self.assertEqual(subprocess.run([sys.executable, "-c", script]).returncode, 0)


class RankTest(QuietTest):
    def test_records_come_fastest_first_and_failures_last(self):
        configs = [
            {"SIDE": 128, "DEPTH": 128, "num_stages": 8},
            triton.Config({"SIDE": 16, "DEPTH": 16}, num_stages=1),
            {"SIDE": 48, "DEPTH": 64},
            triton.Config({"SIDE": 64, "DEPTH": 64}, num_stages=4),
        ]
        records = rank(gram, iter(configs), rows, *samples.matrices())
        self.assertEqual([id(record["config"]) for record in records], [id(configs[at]) for at in (3, 1, 0, 2)])
        alone = predict(gram, rows, *samples.matrices(), **configs[3].all_kwargs())
        self.assertEqual(records[0]["time_us"], alone["time_us"])
        self.assertEqual([record["time_us"] for record in records[2:]], [None, None])
        self.assertIn("shared", records[2]["error"])
        self.assertIn("power of 2", records[3]["error"])
        self.assertEqual(rank(gram, [], rows, *samples.matrices()), [])
        with self.assertRaisesRegex(tilecast.InputError, "SIDE is given both") as raised:
            rank(gram, configs, rows, *samples.matrices(), SIDE=32)
        self.assertEqual(len(raised.exception.records), 4)

    def test_warps_and_stages_share_their_ir_unless_the_kernel_reads_them(self):
        @triton.jit
        def by_warps(x):
            tl.store(x + tl.arange(0, tl.extra.cuda.num_threads()), 1.0)

        schedules = [{"num_warps": warps, "num_stages": stages} for warps in (2, 4) for stages in (1, 2, 3)]
        _compiler._made_from.cache_clear()
        with mock.patch.object(_compiler, "_make_ttir", wraps=_compiler._make_ttir) as made:
            [launches] = asked(rank, scale, schedules, blocks, *vectors(), BLOCK=256)
            self.assertEqual((made.call_count, len(launches)), (1, 6))
            [launches] = asked(rank, by_warps, schedules, (1,), Tensor("float32", 128))
            self.assertEqual(made.call_count, 3)
        self.assertEqual(["tensor<128x" in launch["ir"] for launch in launches], [False] * 3 + [True] * 3)


class RealLaunchTest(samples.GpuTest):
    def test_the_ir_is_that_of_a_real_launch_which_is_left_to_compile_its_own(self):
        kernel, args = triton.jit(samples.scale), vectors(SIZE + 16)
        self.assertEqual(triton.runtime.driver.active.get_current_target(), GPUTarget("cuda", 90, 32))
        predict(kernel, blocks, *args, BLOCK=1024, hw="a100")
        launch = launch_of(kernel, blocks, *args, BLOCK=1024)
        self.assertEqual(self.launched, [])
        real = kernel[blocks](*args, BLOCK=1024)
        self.assertEqual((real.asm["ttir"], real.metadata.target.arch), (launch["ir"], 90))
