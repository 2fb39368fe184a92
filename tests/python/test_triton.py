"""`tilecast.triton`, called as Triton's autotuner calls it: with every argument and config key as a keyword."""

import math
import sys
import unittest
from types import SimpleNamespace
from unittest import mock

import tilecast
from tilecast.triton import perf_model

SHAPE = {"M": 512, "N": 2048, "K": 1024}
CONFIG = {"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32, "num_stages": 3, "num_warps": 4, "num_ctas": 1}
CASE = {"m": 512, "n": 2048, "k": 1024, "tile": "128x64x32", "stages": 3, "warps": 4}


def tensor(dtype, *shape, is_cuda=False):
    return SimpleNamespace(dtype=f"torch.{dtype}", shape=shape, data_ptr=None, is_cuda=is_cuda, device=0)


def predicted_ms(**options):
    return tilecast.predict(impl="triton", **options)[0]["time_us"] / 1000


def torch_with(device_name):
    torch = SimpleNamespace(cuda=SimpleNamespace(get_device_name=lambda _: device_name))
    return mock.patch.dict(sys.modules, torch=torch)


class PerfModelTest(unittest.TestCase):
    def test_the_names_of_the_matmul_tutorial_need_no_mapping(self):
        given = {"a_ptr": tensor("float32"), "stride_ak": 1, "stride_bn": 1, "GROUP_SIZE_M": 2, "grid": len}
        wanted = predicted_ms(**CASE, dtype="tf32", layout="nn", group_m=2)
        self.assertEqual(perf_model()(**given, **SHAPE, **CONFIG, warmup=False), wanted)

    def test_names_functions_and_keywords_override_the_usual_names(self):
        names = {"m": lambda given: given["x"].shape[0], "tile_m": "ROWS", "dtype": "w", "splits": None}
        model = perf_model(names=names, k=256, hw="a100", set={"sm.count": 64})
        given = {"x": tensor("float32", 96), "w": tensor("float16"), "ROWS": 32, "SPLIT_K": 4}
        changes = {"m": 96, "k": 256, "tile": "32x64x32", "dtype": "fp16", "hw": "a100", "set": "sm.count=64"}
        self.assertEqual(model(**given, **SHAPE, **CONFIG), predicted_ms(**CASE | changes))

    def test_attention_and_experts(self):
        config = {"BLOCK_M": 64, "BLOCK_N": 32, "num_stages": 2, "num_warps": 4}
        given = {"Z": 2, "H": 8, "N_CTX": 1024, "HEAD_DIM": 64, "IS_CAUSAL": True, "queries": 128}
        case = {"batch": 2, "heads": 8, "seq_q": 128, "seq_kv": 1024, "head_dim": 64, "causal": True, "tile": "64x32"}
        self.assertEqual(
            perf_model("flash_attn", names={"seq_q": "queries"})(**given, **config),
            predicted_ms(kernel="flash_attn", **case, stages=2, warps=4),
        )
        given = {"ids": tensor("int32"), "a": tensor("float16"), "E": 4, "top_k": 2, "N": 512, "K": 256, "BLOCK_K": 64}
        case = {"tokens": 300, "experts": 4, "top_k": 2, "n": 512, "k": 256, "dtype": "fp16", "tile": "64x32x64"}
        self.assertEqual(
            perf_model("grouped_gemm", tokens=300)(**given, **config),
            predicted_ms(kernel="grouped_gemm", **case, stages=2, warps=4),
        )

    def test_the_names_of_the_attention_tutorial_need_no_mapping(self):
        descriptor = SimpleNamespace(base=tensor("float16"))
        given = {"M": tensor("float32"), "Z": 2, "H": 8, "desc_q": descriptor, "N_CTX": 1024, "HEAD_DIM": 64}
        config = {"BLOCK_M": 64, "BLOCK_N": 32, "num_stages": 2, "num_warps": 4}
        case = {"batch": 2, "heads": 8, "seq": 1024, "head_dim": 64, "tile": "64x32", "stages": 2, "warps": 4}
        for stage, names in [(1, None), (3, None), (3, {"dtype": "desc_q"})]:
            self.assertEqual(
                perf_model("flash_attn", names=names)(**given, **config, STAGE=stage),
                predicted_ms(kernel="flash_attn", dtype="fp16", causal=stage == 3, **case),
            )

    def test_a_wide_output_is_not_taken_for_an_operand(self):
        given = {"out": tensor("float32"), "x": tensor("float16"), "w": tensor("float16")}
        model = perf_model(names={"tile": lambda _: (128, 64, 32)})
        self.assertEqual(model(**given, **SHAPE, **CONFIG), predicted_ms(**CASE, dtype="fp16"))

    def test_the_gpu_is_that_of_the_operand(self):
        given = {"a": tensor("bfloat16", is_cuda=True), **SHAPE, **CONFIG}
        with torch_with("NVIDIA A100 80GB PCIe"):
            self.assertEqual(perf_model()(**given), predicted_ms(**CASE, hw="a100-pcie"))
        with torch_with("NVIDIA GeForce GTX 1080"):
            self.assertRaisesRegex(tilecast.InputError, "GTX 1080", perf_model(), **given)
            self.assertEqual(perf_model(hw="l40s")(**given), predicted_ms(**CASE, hw="l40s"))

    def test_a_config_that_cannot_run_goes_last(self):
        huge = {"BLOCK_SIZE_M": 256, "BLOCK_SIZE_N": 256, "BLOCK_SIZE_K": 128, "num_stages": 6}
        self.assertEqual(perf_model()(**SHAPE, **CONFIG | huge), math.inf)
        with self.assertWarnsRegex(tilecast.TilecastWarning, "ranked last"):
            self.assertEqual(perf_model()(**SHAPE, **CONFIG | {"num_stages": 0}), math.inf)

    def test_nothing_is_ranked_for_a_problem_that_was_not_asked(self):
        for model, given, message in [
            (perf_model(), {"M": 1, "N": 1, **CONFIG}, "cannot tell k "),
            (perf_model(), SHAPE, "cannot tell tile_m, tile_n, tile_k"),
            (perf_model(names={"m": "ROWS"}), SHAPE | CONFIG, "'ROWS'"),
            (perf_model(names={"tile_z": "M"}), SHAPE | CONFIG, "unknown option"),
            (perf_model(hw="v100", dtype="fp8"), SHAPE | CONFIG, "fp8"),
            (perf_model(hw=["a100", "h100"]), SHAPE | CONFIG, "list"),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex(tilecast.InputError, message, model, **given)
        self.assertRaises(tilecast.InputError, perf_model, "softmax")
        self.assertRaises(tilecast.InputError, perf_model, names={"m": "M"}, m=8)
