"""`tilecast.triton.record`, on a GPU that runs nothing."""

import json
import tempfile
from pathlib import Path

import samples
import triton
from samples import SIZE, blocks, vectors
from tensors import Tensor
from triton.backends.nvidia.driver import CudaLauncher

import tilecast
from tilecast.triton import predict, record


class RecordTest(samples.GpuTest):
    def setUp(self):
        super().setUp()
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "new", "step")

    def lines(self):
        return [json.loads(line) for line in (self.folder / "launches.jsonl").read_text().splitlines()]

    def test_every_launch_is_written_and_predicts_as_its_kernel_does(self):
        scale, sum_rows, launch = triton.jit(samples.scale), triton.jit(samples.sum_rows), CudaLauncher.__call__
        lengths = Tensor("int32", 256, values=list(range(256)))
        ragged = Tensor("float32", 256, 1024, 512), lengths, Tensor("float32", 256, 512)
        scale[blocks](*vectors(), BLOCK=1024)  # loaded before the recording starts
        with record(self.folder) as recording:
            scale[blocks](*vectors(), BLOCK=1024)
            scale[blocks](*vectors(), BLOCK=1024, num_warps=2)
            scale[(0,)](*vectors(), BLOCK=1024)
            recording.label = "pooling"
            for _ in range(2):
                sum_rows[(256,)](*ragged, 512)
        scale[blocks](*vectors(), BLOCK=1024)
        self.assertIs(CudaLauncher.__call__, launch)
        self.assertEqual(len(self.launched), 7)

        lines = self.lines()
        self.assertEqual([line["label"] for line in lines], ["scale", "scale", "pooling", "pooling"])
        self.assertEqual([line["problem"] == lines[0]["problem"] for line in lines], [True, True, False, False])
        self.assertEqual(json.loads((self.folder / lines[2]["args"]["lengths"]["values"]).read_text()), lengths.values)
        direct = [
            predict(scale, blocks, *vectors(), BLOCK=1024),
            predict(scale, blocks, *vectors(), BLOCK=1024, num_warps=2),
            *[predict(sum_rows, (256,), *ragged, 512)] * 2,
        ]
        replayed = tilecast.predict(launch=recording.path)
        self.assertEqual([each["time_us"] for each in replayed], [each["time_us"] for each in direct])

    def test_an_autotuners_trials_are_written_once_and_compete(self):
        def thrice(launch, quantiles):
            return [self.do_bench(launch, quantiles) for _ in range(3)][0]  # noqa: RUF015

        configs = [triton.Config({"BLOCK": 32}, num_warps=32), triton.Config({"BLOCK": 1024}, num_warps=4)]
        kernel = triton.autotune(configs, [], do_bench=thrice)(triton.jit(samples.scale))
        with record(self.folder):
            kernel[blocks](*vectors())
            kernel[blocks](*vectors(SIZE // 2))
        lines = self.lines()
        self.assertEqual([line["warps"] for line in lines], [32, 4, 32, 32])
        self.assertEqual([line["problem"] == lines[0]["problem"] for line in lines], [True, True, True, False])

    def test_a_launch_that_cannot_be_described_still_runs(self):
        x, out, n = vectors()
        del x.shape
        with self.assertWarnsRegex(tilecast.TilecastWarning, "1 launch was left out") as warned, record(self.folder):
            triton.jit(samples.scale)[blocks](x, out, n, BLOCK=1024)
        self.assertEqual((len(self.launched), self.lines(), warned.filename), (1, [], __file__))

    def test_a_failing_step_keeps_its_launches_and_removes_the_taps(self):
        launch = CudaLauncher.__call__
        with self.assertRaises(ZeroDivisionError), record(self.folder):
            triton.jit(samples.scale)[blocks](*vectors(), BLOCK=1024)
            raise ZeroDivisionError
        self.assertEqual((len(self.lines()), CudaLauncher.__call__), (1, launch))
