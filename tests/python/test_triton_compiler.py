"""What Tilecast takes Triton's compiler to do, against what it does. No GPU is needed."""

import functools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import NamedTuple

import samples
import triton
import triton.language as tl
from tensors import Tensor

import tilecast
from tilecast._launches import LaunchFolder
from tilecast.triton._calls import Call
from tilecast.triton._candidates import prepare
from tilecast.triton._compiler import compiled, resources_of
from tilecast.triton._gpus import target_of

GPUS = ["a100", "l40s", "h100"]  # sm_80, sm_89 and sm_90


@triton.jit
def softmax(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + at).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers))


@triton.jit
def transpose(x, out, n, SIDE: tl.constexpr):
    row = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[:, None]
    column = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[None, :]
    tl.store(out + column * n + row, tl.load(x + row * n + column))


def calls():
    scale, gram = triton.jit(samples.scale), triton.jit(samples.gram)
    square = [Tensor("float16", 4096, 4096) for _ in range(2)]
    yield Call(scale, samples.blocks, samples.vectors(), {"BLOCK": 1024})
    yield Call(scale, samples.blocks, samples.vectors(1_000_001), {"BLOCK": 1024})
    yield Call(scale, samples.blocks, samples.vectors(dtype="float16"), {"BLOCK": 1024, "num_warps": 8})
    yield Call(softmax, (4096,), square, {"WIDTH": 4096})
    yield Call(transpose, (64, 64), [*square, 4096], {"SIDE": 64})
    for dtype, side, warps, stages in [("float16", 32, 2, 2), ("float16", 128, 8, 4), ("float32", 64, 4, 3)]:
        arrays = Tensor(dtype, 8192, 4096), Tensor("float32", 8192, side), 4096
        yield Call(gram, (8192 // side,), arrays, {"SIDE": side, "DEPTH": 32, "num_warps": warps, "num_stages": stages})


class Made(NamedTuple):
    shared_bytes: int
    registers: int
    matrix: str | None
    loads: set[tuple[str, int]]  # the instruction, and a thread's bytes
    store_bytes: set[int]


def by_triton(kernel):
    ptx, resources = kernel.asm["ptx"], resources_of(kernel)

    def widths(operation):
        found = re.findall(rf"\b{operation}\.global(?:\.v(\d))?\.[bfu](\d+)", ptx)
        return {int(lanes or 1) * int(bits) // 8 for lanes, bits in found}

    copies = {int(size, 0) for size in re.findall(r"cp\.async\.c[ag]\.shared\.global.*?\], (0x\w+|\d+)", ptx)}
    matrix = "wgmma" if "wgmma.mma_async" in ptx else "mma" if "mma.sync" in ptx else None
    loads = {("plain", size) for size in widths("ld")} | {("cp.async", size) for size in copies}
    return Made(resources["shared_bytes"], resources["registers"], matrix, loads, widths("st"))


def by_tilecast(path, hw):
    command = [sys.executable, "-m", "tilecast", "predict", "--launch", path, "--hw", hw, "--engine", "model"]
    subprocess.run([*command, "--emit-plan", path.with_name("plan.json")], check=True, capture_output=True)
    [launch] = json.loads(path.with_name("plan.json").read_text())["launches"]

    def actions(listed):
        for action in listed:
            yield action
            yield from actions(action.get("actions", ()))

    [role] = launch["roles"]
    every = [action for phase in ("prologue", "loop", "epilogue") for action in actions(role.get(phase, ()))]
    matrices = [each["work"]["matrix"] for each in every if "matrix" in each.get("work", ())]
    loads = [load for each in every for load in each.get("loads", ())]
    return Made(
        launch.get("shared_bytes", 0),
        launch.get("registers", 32),
        matrices[0].get("instruction", "mma") if matrices else None,
        {(load.get("instruction", "plain"), load.get("width_bytes", 16)) for load in loads},
        {store.get("width_bytes", 16) for each in every for store in each.get("stores", ())},
    )


@functools.cache
def verdicts():
    """For each launch on each GPU: its name, what Triton made, and what Tilecast expected."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "launch.json")
        for number, call in enumerate(calls(), 1):
            for hw in GPUS:
                [made] = prepare(call, [{}], target_of(hw, None), LaunchFolder(path.parent), compile=False)
                path.write_text(json.dumps(made.launch))
                name = f"{number}: {call.kernel.__name__} {call.kwargs} on {hw}"
                found.append((name, by_triton(compiled(made.source)), by_tilecast(path, hw)))
    return found


@unittest.skipIf(samples.VERSION != (3, 6), "the rules are those of Triton 3.6, with its own assembler")
class CompilerTest(unittest.TestCase):
    def check_same(self, field):
        for name, real, expected in verdicts():
            with self.subTest(name):
                self.assertEqual(getattr(expected, field), getattr(real, field))

    def test_the_matrix_instruction(self):
        self.assertEqual({real.matrix for _, real, _ in verdicts()}, {None, "mma", "wgmma"})
        self.check_same("matrix")

    def test_the_width_of_loads_and_which_are_pipelined(self):
        self.check_same("loads")

    def test_the_width_of_stores(self):
        self.check_same("store_bytes")

    def test_shared_memory_is_within_a_kibibyte(self):
        for name, real, expected in verdicts():
            with self.subTest(name):
                self.assertAlmostEqual(expected.shared_bytes, real.shared_bytes, delta=1024)

    def test_registers_are_within_14_percent_on_average(self):
        errors = {name: expected.registers / real.registers - 1 for name, real, expected in verdicts()}
        self.assertLessEqual(statistics.mean(map(abs, errors.values())), 0.14, errors)


class LanguageTest(unittest.TestCase):
    def test_every_operation_of_the_installed_triton_is_predicted(self):
        with tempfile.TemporaryDirectory() as folder:
            script = Path(__file__).parents[1] / "triton/every_operation.py"
            subprocess.run([sys.executable, script, folder], check=True, capture_output=True)
            with self.assertWarns(tilecast.TilecastWarning):
                records = tilecast.predict(launch=Path(folder, "launches.jsonl"), hw="b200", engine="model")
        self.assertGreaterEqual(len(records), 30)
        self.assertEqual([record["label"] for record in records if record["time_us"] is None], [])
