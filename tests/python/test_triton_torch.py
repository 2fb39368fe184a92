"""`tilecast.triton` with PyTorch's own tensors and tracer. A build of PyTorch for the CPU is enough."""

import importlib.util
import json
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import samples
import triton
from samples import blocks
from test_triton_autotune import GOOD, POOR
from test_triton_predict import QuietTest, launch_of

import tilecast
from tilecast.triton import autotune, record

if importlib.util.find_spec("torch") is None:
    raise unittest.SkipTest("PyTorch is not installed")
import torch


class TensorTest(QuietTest):
    def test_cpu_meta_and_fake_tensors_give_one_launch(self):
        def launch():
            both = torch.empty(2, 4096, dtype=torch.bfloat16)
            return launch_of(triton.jit(samples.scale), blocks, both[0], both[1, 1:], 4000, BLOCK=256)

        on_cpu = launch()
        self.assertEqual((on_cpu["args"]["out"]["buffer"], on_cpu["args"]["out"]["offset_bytes"]), (0, 8194))
        with torch.device("meta"):
            self.assertEqual(launch(), on_cpu)
        with torch._subclasses.FakeTensorMode():
            self.assertEqual(launch(), on_cpu)

    def test_values_are_in_memory_order_from_the_first_element(self):
        lengths, x = torch.arange(12).view(3, 4).T[1:], torch.empty(4, 1024, 512, device="meta")
        launch = launch_of(triton.jit(samples.sum_rows), (4,), x, lengths, torch.empty(4, 512, device="meta"), 512)
        self.assertEqual(launch["args"]["lengths"]["values"], list(range(1, 12)))
        self.assertEqual([array["buffer"] for array in launch["args"].values()], [0, 1, 2])

    def test_a_librarys_own_view_has_its_address(self):
        base = torch.zeros(512, dtype=torch.int32)
        view = SimpleNamespace(dtype=base.dtype, shape=(128,), stride=lambda: (2,), data_ptr=base[100:].data_ptr)
        view.untyped_storage = base.untyped_storage
        array = launch_of(triton.jit(samples.scale), (1,), view, base, 256, BLOCK=256)["args"]["x"]
        self.assertEqual(array, {"dtype": "int32", "shape": [128], "strides": [2], "buffer": 0, "offset_bytes": 400})

    def test_a_reinterpreted_tensor_has_its_new_type(self):
        x = triton.reinterpret(torch.empty(256, dtype=torch.int8), triton.language.float8e5)
        array = launch_of(triton.jit(samples.scale), (1,), x, torch.empty(256), 256, BLOCK=256)["args"]["x"]
        self.assertEqual((array["dtype"], "values" in array), ("float8_e5m2", False))


class CompileTest(samples.GpuTest):
    def setUp(self):
        super().setUp()
        patch = mock.patch("torch.utils._triton.has_triton", lambda: True)  # it asks for a GPU
        patch.start()
        self.addCleanup(patch.stop)

    def traced(self, kernel, dynamic=False, then=None):
        """The tuner that each launch hands to the back end."""
        from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table

        tuners = []

        def backend(graph, _):
            indices = [node.kwargs["kernel_idx"] for node in graph.graph.nodes if "kernel_idx" in node.kwargs]
            tuners.extend(map(kernel_side_table.get_kernel, indices))
            return lambda *_: [None]

        def step(x):
            out = torch.empty_like(x)
            for each in (kernel, then) if then is not None else (kernel,):
                each[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, n=x.numel())
            return out

        torch.compiler.reset()
        compiled = torch.compile(step, backend=backend, fullgraph=True, dynamic=dynamic)
        for size in (1 << 24, 1 << 25) if dynamic else (1 << 24,):
            compiled(torch.empty(size))
        return tuners

    def warps(self, kernel, **options):
        return [sorted(config.num_warps for config in tuner.configs) for tuner in self.traced(kernel, **options)]

    def test_only_the_shortlist_reaches_the_back_end(self):
        kernel = autotune(POOR + GOOD, ["n"], top_k=2)(triton.jit(samples.scale))
        other = autotune([GOOD[1], *POOR], ["n"], top_k=1)(triton.jit(samples.scale))
        self.assertEqual(self.warps(kernel, then=other), [[2, 4], [4]])
        self.assertEqual(self.warps(kernel, dynamic=True), [[2, 4]])  # one graph for both sizes

    def test_heuristics_and_the_users_pruner_are_kept(self):
        inner = triton.heuristics({"factor": lambda given: 3.0})(triton.jit(samples.scale))
        self.assertEqual(self.warps(autotune(POOR + GOOD, ["n"], top_k=2)(inner)), [[2, 4]])
        for prune, wanted in [
            (lambda configs, given, **_: [each for each in configs if each.num_warps != 4], [2]),
            (lambda configs, given, **_: configs[:1], [8]),
        ]:
            kernel = autotune(POOR + GOOD, ["n"], {"early_config_prune": prune}, top_k=1)(triton.jit(samples.scale))
            self.assertEqual(self.warps(kernel), [wanted])

    def test_what_the_tracer_would_forget_is_kept(self):
        [tuner] = self.traced(autotune(POOR + GOOD, ["n"], reset_to_zero=["out"])(triton.jit(samples.scale)))
        self.assertEqual(tuner.reset_to_zero, ["out"])

    def test_wrap_triton_gets_the_shortlist_in_a_trace_and_tunes_once_outside(self):
        from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table
        from torch.fx.experimental.proxy_tensor import make_fx

        kernel, x = autotune(POOR + GOOD, ["n"], top_k=2)(triton.jit(samples.scale)), torch.empty(1 << 24)

        def step(x):
            torch.library.wrap_triton(kernel)[blocks](x, torch.empty_like(x), x.numel())

        nodes = make_fx(step, tracing_mode="symbolic")(x).graph.nodes
        [index] = [node.kwargs["kernel_idx"] for node in nodes if "kernel_idx" in node.kwargs]
        self.assertCountEqual(kernel_side_table.get_kernel(index).configs, GOOD)
        step(x)
        step(x)
        self.assertEqual(len(self.timed), 2)

    def test_an_unknown_gpu_keeps_every_config(self):
        self.device_name = "NVIDIA GeForce GTX 1080"
        with self.assertLogs("tilecast"):
            warps = self.warps(autotune(POOR + GOOD, ["n"])(triton.jit(samples.scale)))
        self.assertEqual(warps, [[2, 4, 8, 16, 32]])


class StaticLauncherTest(samples.GpuTest):
    def test_a_launch_that_bypasses_triton_is_recorded(self):
        from torch._inductor.runtime import triton_heuristics as inductor
        from torch._inductor.runtime.runtime_utils import triton_hash_to_path_key

        x, out = torch.empty(4096), torch.empty(4096)
        binary = triton.jit(samples.scale)[blocks](x, out, 4096, BLOCK=1024, num_warps=2)
        ran = []

        class Static:
            name, hash, n_regs, n_spills = binary.name, binary.hash, 32, 0
            arg_names, full_constexprs = binary.src.fn.arg_names, (3,)

            def run(self, *args):
                ran.append(args[0])

        scope = {"runner": Static().run}
        exec("def launcher(*args, stream): runner(4, 1, 1, stream, *args)", scope)
        vars(scope["launcher"]).update(_is_static=True, cache_hash=triton_hash_to_path_key(binary.hash))
        tuner = SimpleNamespace(launchers=[scope["launcher"]])
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.object(inductor.CachingAutotuner, "run", lambda own, *args: own.launchers[0](*args, stream=0)),
            mock.patch.object(torch.cuda, "current_device", lambda: 0),
        ):
            with record(folder) as recording:
                inductor.CachingAutotuner.run(tuner, x, out, 4096, 2.0)
            inductor.CachingAutotuner.run(tuner, x, out, 4096, 2.0)
            line = json.loads(recording.path.read_text())
            self.assertEqual(Path(folder, line["ir"]).read_text(), binary.asm["ttir"])
        self.assertEqual((list(line["args"]), line["warps"], ran), (["x", "out", "n", "factor"], 2, [4, 4]))

    def test_measuring_needs_a_gpu(self):
        with mock.patch.object(torch.cuda, "is_available", lambda: False), tempfile.TemporaryDirectory() as folder:
            self.assertRaisesRegex(tilecast.InputError, "GPU", record(folder, measure=True).__enter__)
