"""`tilecast.triton.autotune`, on a GPU that runs nothing."""

import math
import os
import unittest
from pathlib import Path
from unittest import mock

import samples
import triton
from samples import SIZE, VERSION, blocks, vectors

import tilecast
from tilecast import _library
from tilecast.triton import autotune, rank

# Blocks of 32 are far too small to keep DRAM busy.
POOR = [triton.Config({"BLOCK": 32}, num_warps=warps) for warps in (8, 16, 32)]
GOOD = [triton.Config({"BLOCK": 1024}, num_warps=warps) for warps in (2, 4)]
BOTH = [(2, SIZE // 1024), (4, SIZE // 1024)]


def tuned(configs, *args, function=samples.scale, key=("n",), **options):
    return autotune(configs, list(key), *args, **options)(triton.jit(function))


def binaries():
    return len(list(Path(os.environ["TRITON_CACHE_DIR"]).glob("*/*.cubin")))


class AutotuneTest(samples.GpuTest):
    def test_only_the_top_k_are_timed_and_the_timer_has_the_last_word(self):
        kernel = tuned(POOR + GOOD, top_k=2)
        self.assertIsInstance(kernel, triton.runtime.Autotuner)
        for args, tunings in [(vectors(), 1), (vectors(), 1), (vectors(dtype="int32"), 2)]:
            kernel[blocks](*args)
            self.assertEqual(sorted(self.timed), sorted(BOTH * tunings))
            self.assertIs(kernel.best_config, GOOD[1])
            self.assertEqual(self.launched[-1], BOTH[1])

    def test_only_the_top_k_are_compiled_and_each_once(self):
        for top_k, factor in [(1, 3), (2, 16)]:  # whole numbers of each kind give kernels that no other test has
            before = binaries()
            tuned(POOR + GOOD, top_k)[blocks](*vectors(), factor=factor)
            self.assertEqual(binaries() - before, top_k)

    def test_a_top_k_of_one_times_nothing(self):
        kernel, (x, out, n) = tuned(POOR + GOOD, 1, reset_to_zero=["out"]), vectors()
        kernel[blocks](x, out, n)
        self.assertIs(kernel.best_config, rank(kernel, POOR + GOOD, blocks, x, out, n)[0]["config"])
        self.assertEqual((self.timed, len(self.launched), bool(out.zeroed)), ([], 1, True))

    def test_stages_that_change_nothing_are_not_timed_twice(self):
        twins = [triton.Config(each.kwargs, each.num_warps, stages) for each in GOOD for stages in (3, 2, 1)]
        tuned(twins, top_k=2)[blocks](*vectors())
        self.assertEqual(sorted(self.timed), BOTH)

    def test_a_config_that_cannot_be_modelled_is_timed_too(self):
        call = _library.call

        def refuse_32_warps(command, options):
            reply = call(command, options)
            records = [
                each | {"time_us": None, "error": "no"} if each["warps"] == 32 else each for each in reply.records
            ]
            return _library.Reply(records, [], tilecast.InputError("no") if len(records) == 1 else None)

        kernel = tuned(POOR + GOOD, top_k=1)
        with mock.patch.object(_library, "call", refuse_32_warps):
            kernel[blocks](*vectors())
        self.assertEqual(len(self.timed), 2)
        self.assertIs(kernel.best_config, POOR[2])

    def test_a_failed_assertion_takes_no_place(self):
        tuned([triton.Config({"BLOCK": 8192}), *POOR, *GOOD], top_k=2)[blocks](*vectors())
        self.assertEqual(sorted(self.timed), BOTH)

    def test_picks_that_do_not_fit_are_replaced(self):
        self.shared_bytes = 20 << 10  # far less than the spec's
        sizes = [(64, 4), (64, 3), (32, 1), (16, 1)]
        configs = [triton.Config({"SIDE": 64, "DEPTH": depth}, num_stages=stages) for depth, stages in sizes]
        for top_k, timed in [(1, 0), (2, 2)]:
            kernel = tuned(configs, top_k, function=samples.gram, key=["k"])
            kernel[(128,)](*samples.matrices())
            self.assertIn(kernel.best_config, configs[2:])
            self.assertEqual(len(self.timed), timed)

    def test_picks_that_the_users_timer_rejects_are_replaced(self):
        def only_32_warps(launch, quantiles):
            launch()
            return 1.0 if self.launched[-1][0] == 32 else math.inf

        kernel = tuned([*GOOD, POOR[2]], top_k=2, do_bench=only_32_warps)
        kernel[blocks](*vectors())
        self.assertIs(kernel.best_config, POOR[2])

    def test_an_unknown_gpu_or_a_fault_of_ours_leaves_it_to_triton(self):
        def check(cause):
            self.timed.clear()
            with self.assertLogs("tilecast") as logs:
                tuned([*GOOD, POOR[2]], top_k=1)[blocks](*vectors())
            self.assertEqual(len(self.timed), 3)
            self.assertIn(cause, logs.output[0])

        with mock.patch.object(_library, "call", side_effect=OSError("the disk is full")):
            check("the disk is full")
        self.device_name = "NVIDIA GeForce GTX 1080"
        check("GTX 1080")
        self.timed.clear()
        tuned(POOR + GOOD, top_k=2, hw="l40s")[blocks](*vectors())
        self.assertEqual(sorted(self.timed), BOTH)

    def test_the_users_pruners_come_first(self):
        def without_4_warps(configs, given, **_):
            return (config for config in configs if config.num_warps != 4 and given["n"] == SIZE)

        by_model = {"perf_model": lambda num_warps, **_: abs(num_warps - 2.5) if num_warps != 4 else 99, "top_k": 2}
        for pruning in ({"early_config_prune": without_4_warps}, by_model):
            kernel = tuned(POOR + GOOD, pruning, top_k=1)
            kernel[blocks](*vectors())
            self.assertIs(kernel.best_config, GOOD[0])

    def test_hooks_run_as_they_do_under_triton(self):
        def heard(decorator, configs, **options):
            calls = []

            def hook(name):
                return lambda given, *args, **kwargs: calls.append((name, given["num_warps"], args, kwargs))

            hooked = [triton.Config(each.kwargs, each.num_warps, pre_hook=hook("config")) for each in configs]
            kernel = decorator(hooked, ["n"], pre_hook=hook("pre"), post_hook=hook("post"), **options)
            kernel(triton.jit(samples.scale))[blocks](*vectors())
            return sorted(calls, key=repr)

        self.assertEqual(heard(autotune, POOR + GOOD, top_k=2), heard(triton.autotune, GOOD))

    def test_inner_heuristics_and_launch_options_reach_the_model(self):
        configs = [triton.Config({"LOG": log}, num_warps=4, maxnreg=64) for log in (5, 10)]

        def by_log(x, out, n, LOG: triton.language.constexpr, BLOCK: triton.language.constexpr):
            at = triton.language.program_id(0) * BLOCK + triton.language.arange(0, BLOCK)
            triton.language.store(out + at, triton.language.load(x + at))

        kernel = autotune(configs, [], 1)(
            triton.heuristics({"BLOCK": lambda given: 2 ** given["LOG"]})(triton.jit(by_log))
        )
        self.assertEqual(kernel[blocks](*vectors()).metadata.maxnreg, 64)
        self.assertEqual(self.launched, [BOTH[1]])

    @unittest.skipIf(VERSION < (3, 4), "descriptors, ir_override and cache_results came later")
    def test_descriptor_hooks_overrides_and_cached_results(self):
        configs = [triton.Config({"ROWS": rows}, pre_hook=samples.set_blocks) for rows in (1, 64)]
        kernel = tuned(configs, 1, function=samples.copy_tiles, key=[])
        kernel[lambda meta: (65536 // meta["ROWS"],)](*samples.descriptors())
        self.assertEqual((self.timed, self.launched), ([], [(4, 1024)]))

        overridden = triton.Config({"BLOCK": 32}, num_warps=32, ir_override="for_another_stage.amdgcn")
        for _ in range(2):
            kernel = tuned([overridden, *GOOD], top_k=1, cache_results=True)
            kernel[blocks](*vectors())
            self.assertEqual((kernel.best_config, len(self.timed)), (overridden, 2))

    def test_top_k_is_a_count(self):
        for top_k in (0, 0.5):
            self.assertRaisesRegex(tilecast.InputError, "top_k", autotune, GOOD, [], top_k=top_k)
