"""The parts of the PyTorch runner that need neither PyTorch nor a GPU."""

import io
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from torch_runner import routing, stopping, trace
from torch_runner.architecture import check_built_for
from torch_runner.case import Case, CaseError
from torch_runner.server import serve

STAMP = trace.Activity(trace.STAMP_KERNEL, 1.0, {})
EVICT = trace.Activity(trace.EVICT_KERNEL, 90.0, {})
MEMSET = trace.Activity("Memset", 1.0, {}, is_kernel=False)


def kernel(duration_us):
    details = {"grid": [4, 2, 1], "block": [32, 4, 1], "registers per thread": 96, "shared memory": 1024}
    return trace.Activity("main", duration_us, details)


def repeats_of(*durations_us):
    return [activity for time in durations_us for activity in (EVICT, STAMP, MEMSET, kernel(time), STAMP)]


class TraceTest(unittest.TestCase):
    def test_only_device_events_count_and_in_order_of_time(self):
        events = [
            {"cat": "kernel", "name": "second", "ts": 9, "dur": 1},
            {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 1, "dur": 5},
            {"cat": "gpu_memset", "name": "first", "ts": 3, "dur": 1},
        ]
        self.assertEqual([activity.name for activity in trace.device_activities(events)], ["first", "second"])

    def test_the_time_is_the_median_sum_of_a_repeat_without_warm_ups_or_evictions(self):
        repeats = trace.last_repeats(repeats_of(500, 400, 9, 50, 8, 10, 9, 7, 9), 7)
        fields = stopping.summary([trace.call_us(repeat, 1) for repeat in repeats]) | trace.launches_of(repeats[-1], 1)
        self.assertEqual(fields["measured_us"], 10)
        self.assertEqual((fields["seen_spread"], fields["seen_memsets"]), (0.2, 1))
        self.assertEqual((fields["seen_launches"], fields["seen_grid"], fields["seen_threads"]), (2, "4x2x1", 128))

    def test_a_repeat_of_several_calls_gives_the_time_of_one(self):
        activities = [STAMP, kernel(10), EVICT, kernel(14), STAMP] * 3
        repeat = trace.last_repeats(activities, 3)[-1]
        self.assertEqual((trace.call_us(repeat, 2), trace.launches_of(repeat, 2)["seen_launches"]), (12, 1))

    def test_a_lost_record_never_gives_a_wrong_time(self):
        whole = repeats_of(*[9] * 9)
        for lost in range(len(whole)):
            if repeats := trace.last_repeats(whole[:lost] + whole[lost + 1 :], 7):
                self.assertEqual(repeats, [[MEMSET, kernel(9)]] * 7)

    def test_the_clock_comes_from_the_sms_that_both_stamps_reached(self):
        before, after = [(1000, 500), (0, 0), (7, 500)], [(4500, 2500), (9999, 2500), (0, 0)]
        self.assertEqual(trace.clock_mhz(before, after), 1750)
        self.assertIsNone(trace.clock_mhz([(0, 0)], [(0, 0)]))


class StoppingTest(unittest.TestCase):
    @staticmethod
    def samples(time_us, noise):
        source = random.Random(1)
        return stopping.until_settled(lambda: [time_us * source.gauss(1, noise) for _ in range(stopping.BATCH)])

    def test_a_steady_kernel_takes_one_batch_and_a_noisy_one_more(self):
        self.assertEqual(len(self.samples(100, 0.001)), stopping.BATCH)
        self.assertGreaterEqual(len(self.samples(100, 0.05)), 3 * stopping.BATCH)
        self.assertLessEqual(len(self.samples(100, 0.3)), stopping.MOST_SAMPLES)

    def test_a_long_kernel_stops_after_one_batch_however_noisy(self):
        self.assertEqual(len(self.samples(500_000, 0.05)), stopping.BATCH)


class RoutingTest(unittest.TestCase):
    def test_every_row_gets_an_expert_and_no_token_meets_one_twice(self):
        for tokens, experts, top_k, skew in itertools.product((1, 7, 300), (8, 60), (1, 8), (0, 1, 1.2)):
            counts = routing.typical_counts(tokens, experts, top_k, skew, 16)
            self.assertEqual((len(counts), sum(counts)), (experts, tokens * top_k))
            self.assertTrue(0 <= min(counts) <= max(counts) <= tokens)

    def test_a_skew_loads_some_experts_far_above_the_mean(self):
        self.assertEqual(set(routing.typical_counts(1024, 64, 4, 0, 16)), {64})
        self.assertGreater(max(routing.typical_counts(1024, 64, 4, 1.2, 16)), 4 * 64)


class ProtocolTest(unittest.TestCase):
    def test_a_failed_request_costs_only_itself(self):
        replies = io.StringIO()
        serve(['{"n": 0}', "nonsense", '{"n": 4}'], replies, lambda request: {"part": 1 / request["n"]})
        answers = [json.loads(line) for line in replies.getvalue().splitlines()]
        self.assertEqual([list(answer) for answer in answers], [["error"], ["error"], ["part"]])

    def test_an_option_is_never_ignored_in_silence(self):
        case = Case({"impl": "triton", "splits": 4})
        case.only(cluster="1x1", splits=4)
        with self.assertRaisesRegex(CaseError, "only with splits 1, not 4"):
            case.only(splits=1)

    def test_a_gpu_that_is_older_than_the_build_is_refused(self):
        built = ["sm_75", "sm_90a", "compute_120"]
        check_built_for(89, built, "13.0")
        with self.assertRaisesRegex(CaseError, "CUDA 13.0 has no kernels for this GPU's sm_70, only for sm_75"):
            check_built_for(70, built, "13.0")

    def test_without_pytorch_the_reply_says_so_and_prints_stay_out_of_it(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "torch.py").write_text("print('noise')\nraise ImportError('no torch here')")
            done = subprocess.run(
                [sys.executable, Path(trace.__file__).parents[1] / "tilecast-torch-runner"],
                input='{"request": "device"}\n',
                env=os.environ | {"PYTHONPATH": folder},
                capture_output=True,
                text=True,
                check=True,
            )
        self.assertIn("cannot import PyTorch", json.loads(done.stdout)["error"])
