"""Small Triton kernels, and a GPU that takes their launches and runs nothing."""

import contextlib
import os
import sys
import tempfile
import unittest
from types import SimpleNamespace
from unittest import mock

import triton
import triton.language as tl
from tensors import Tensor
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaLauncher

VERSION = tuple(int(part) for part in triton.__version__.split(".")[:2])
SIZE = 1 << 24


def scale(x, out, n, BLOCK: tl.constexpr, factor=2.0):
    tl.static_assert(BLOCK != 8192)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n) * factor, mask=at < n)


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def vectors(n=SIZE, dtype="float32"):
    return Tensor(dtype, n), Tensor(dtype, n), n


def sum_rows(x, lengths, out, WIDTH: tl.constexpr):
    total = tl.zeros((WIDTH,), tl.float32)
    for row in range(tl.load(lengths + tl.program_id(0))):
        total += tl.load(x + (tl.program_id(0) * 1024 + row) * WIDTH + tl.arange(0, WIDTH))
    tl.store(out + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), total)


def gram(x, out, k, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    row, depth = tl.program_id(0) * SIDE + tl.arange(0, SIDE), tl.arange(0, DEPTH)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for step in range(0, k, DEPTH):
        left = tl.load(x + row[:, None] * k + step + depth[None, :])
        total = tl.dot(left, tl.load(x + tl.arange(0, SIDE)[None, :] * k + step + depth[:, None]), total)
    tl.store(out + row[:, None] * SIDE + tl.arange(0, SIDE)[None, :], total)


def matrices():
    return Tensor("float16", 8192, 4096), Tensor("float32", 8192, 256), 4096


def copy_tiles(source, target, ROWS: tl.constexpr):
    target.store([tl.program_id(0) * ROWS, 0], source.load([tl.program_id(0) * ROWS, 0]))


def descriptors():
    from triton.tools.tensor_descriptor import TensorDescriptor

    return [TensorDescriptor.from_tensor(Tensor("float16", 65536, 64), [1, 1]) for _ in range(2)]


def set_blocks(given):
    given["source"].block_shape = given["target"].block_shape = [given["ROWS"], 64]


_cache = tempfile.TemporaryDirectory(prefix="tilecast-")
os.environ["TRITON_CACHE_DIR"] = _cache.name  # one for all tests, so that each kernel is compiled once
triton.compiler.CompiledKernel.__del__ = lambda _: None  # it would unload the kernel when the test's GPU is gone


class GpuTest(unittest.TestCase):
    """Triton's compiler and launch code are the real ones. `launched` has the warps and the grid of each launch."""

    device_name = "NVIDIA H100 80GB HBM3"
    shared_bytes = 227 << 10

    def setUp(self):
        self.launched, self.loaded = [], []
        test = self

        class Launcher(CudaLauncher):
            def __init__(self, source, metadata):
                self.launch = lambda x, y, z, *_: test.launched.append((metadata.num_warps, x))

            def __getattr__(self, _):  # no scratch memory, clusters or instrumentation
                return 0

        def load_binary(name, *_):
            self.loaded.append(name)
            return (object(), id(self) + len(self.loaded), 32, 0, 1024)[: 4 if VERSION < (3, 4) else 5]

        gpu = SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_benchmarker=lambda: self.do_bench,
            launcher_cls=Launcher,
            utils=SimpleNamespace(
                load_binary=load_binary,
                get_device_properties=lambda _: {"max_shared_mem": self.shared_bytes},
            ),
        )
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        stack.enter_context(mock.patch.dict(vars(triton.runtime.driver)))
        triton.runtime.driver.set_active(gpu)
        if hasattr(triton.compiler.compiler, "max_shared_mem"):
            triton.compiler.compiler.max_shared_mem.cache_clear()
        if "torch" not in sys.modules:
            cuda = SimpleNamespace(get_device_name=None, is_available=lambda: False)
            sys.modules["torch"] = SimpleNamespace(cuda=cuda, Tensor=Tensor)
            self.addCleanup(sys.modules.pop, "torch")
        stack.enter_context(mock.patch.object(sys.modules["torch"].cuda, "get_device_name", lambda: self.device_name))
        self.timed = []

    def do_bench(self, launch, quantiles):
        """A launch is faster for more warps, whatever the model thinks."""
        launch()
        self.timed.append(self.launched[-1])
        return [1 / self.launched[-1][0]] * len(quantiles)
