"""Attention, forward and backward: PyTorch's FlashAttention-2, cuDNN and the Triton kernel."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .case import Case, CaseError
from .operation import DEVICE, Operation, element_type, random_tensor, sample_indices
from .triton_launch import SOFTCAP, attention_launch

FP8_TOLERANCE = 0.1  # unlike a GEMM's, its probabilities and its results are rounded to three bits
REFERENCE_ROWS = 2048  # queries whose fp64 scores are in memory at once


def _is_masked(case: Case) -> bool:
    """A lone causal query sees every key."""
    return case.number("window", 0) > 0 or (case.number("causal") == 1 and case.fields.get("seq_q") != 1)


def _inputs(case: Case) -> tuple[Tensor, Tensor, Tensor]:
    dtype = case.text("dtype")
    case.only(kv_dtype=dtype, out_dtype=dtype, latent=0)
    if _is_masked(case) and case.number("seq_q") > case.number("seq_kv"):
        raise CaseError("a mask needs seq_q to be at most seq_kv")

    def tensor(heads: str, tokens: str, width: str = "head_dim") -> Tensor:
        sizes = (case.number(name) for name in ("batch", heads, tokens))
        return random_tensor(dtype, *sizes, case.number(width, case.number("head_dim")))

    return tensor("heads", "seq_q"), tensor("kv_heads", "seq_kv"), tensor("kv_heads", "seq_kv", "value_dim")


def _exact(case: Case, rows: Tensor, q: Tensor, k: Tensor, v: Tensor, sink: float = -math.inf) -> Tensor:
    """These rows of one head's output, from its fp64 inputs."""
    scores = q[rows] @ k.T * case.number("head_dim") ** -0.5
    if case.number("softcap", 0):
        scores = SOFTCAP * (scores / SOFTCAP).tanh()
    if _is_masked(case):
        age = (rows + len(k) - len(q))[:, None] - torch.arange(len(k), device=DEVICE)
        scores = scores.masked_fill((age < 0) | (age >= (case.number("window", 0) or len(k))), -torch.inf)
    return torch.nn.functional.pad(scores, (0, 1), value=sink).softmax(-1)[:, :-1] @ v


def _scaled_alike(found: Tensor, exact: Tensor) -> tuple[Tensor, Tensor]:
    """Early causal rows average few values and so are large. Scaled alike, they cannot hide the later ones."""
    size = exact.norm(dim=-1, keepdim=True)
    return found.double() / size, exact / size


def _flash_call(case: Case, *arguments: object) -> Callable[[], Tensor]:
    """The public call has no window and no ragged batch, and aligns its mask to the first key."""
    if case.text("impl") != "fa2":
        raise CaseError("in PyTorch only fa2 has a window, a ragged batch, or a causal mask for unequal lengths")
    window = case.number("window", 0)
    sides = {"window_size_left": window - 1, "window_size_right": 0} if window else {}
    return lambda: torch.ops.aten._flash_attention_forward(*arguments, 0.0, _is_masked(case), False, **sides)[0]


def _ragged_forward(case: Case) -> Operation:
    """The sequences lie one after another, with the heads of a token side by side."""
    dtype, heads, width = case.text("dtype"), case.number("heads"), case.number("head_dim")
    case.only(kv_dtype=dtype, out_dtype=dtype, latent=0, value_dim=width, splits=None, softcap=0, sinks=0)
    lengths = case.lengths("q_lens"), case.lengths("kv_lens")
    q_starts, kv_starts = ([0, *itertools.accumulate(side)] for side in lengths)
    q = random_tensor(dtype, q_starts[-1], heads, width)
    k, v = (random_tensor(dtype, kv_starts[-1], case.number("kv_heads"), width) for _ in range(2))
    starts = (torch.tensor(side, dtype=torch.int32, device=DEVICE) for side in (q_starts, kv_starts))
    call = _flash_call(case, q, k, v, *starts, *map(max, lengths))

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        pairs = []
        for sequence in sample_indices(len(lengths[0]), 4).tolist():
            queries, keys = (slice(*side[sequence : sequence + 2]) for side in (q_starts, kv_starts))
            rows = sample_indices(lengths[0][sequence], 64)
            exact = _exact(case, rows, q[queries, -1].double(), k[keys, -1].double(), v[keys, -1].double())
            pairs.append(_scaled_alike(outputs[0][queries, -1][rows], exact))
        return pairs

    return Operation(lambda: [call()], samples, element_type(dtype).tolerance)


def _library_call(case: Case, q: Tensor, k: Tensor, v: Tensor) -> Callable[[], Tensor]:
    case.only(splits=None, softcap=0, sinks=0)
    masked, window = _is_masked(case), case.number("window", 0)
    seq_q, seq_kv = case.number("seq_q"), case.number("seq_kv")
    if window or (masked and seq_q != seq_kv):
        by_token = (tensor.transpose(1, 2).contiguous() for tensor in (q, k, v))
        flash = _flash_call(case, *by_token, None, None, seq_q, seq_kv)
        return lambda: flash().transpose(1, 2)

    backend = {
        "fa2": SDPBackend.FLASH_ATTENTION,
        "cudnn": SDPBackend.CUDNN_ATTENTION,
        "efficient": SDPBackend.EFFICIENT_ATTENTION,
    }[case.text("impl")]
    grouped = q.shape[1] != k.shape[1]

    def call() -> Tensor:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=masked, enable_gqa=grouped)

    return call


def forward(case: Case) -> Operation:
    if "q_lens" in case.fields and case.text("impl") != "triton":
        return _ragged_forward(case)
    case.only(q_lens=None)
    q, k, v = _inputs(case)
    sinks = random_tensor("fp32", q.shape[0] * q.shape[1]) + math.log(k.shape[2]) if case.number("sinks", 0) else None
    heads_per_kv = q.shape[1] // k.shape[1]

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        pairs = []
        for index in sample_indices(q.shape[0] * q.shape[1], 4).tolist():
            head = divmod(index, q.shape[1])
            kv_head = (head[0], head[1] // heads_per_kv)
            rows = sample_indices(q.shape[2], 64)
            sink = -math.inf if sinks is None else float(sinks[index])
            exact = _exact(case, rows, q[head].double(), k[kv_head].double(), v[kv_head].double(), sink)
            pairs.append(_scaled_alike(outputs[0][head][rows], exact))
        return pairs

    tolerance = FP8_TOLERANCE if case.text("dtype") == "fp8" else element_type(case.text("dtype")).tolerance
    if case.text("impl") == "triton":
        launch = attention_launch(case)
        if sinks is not None:
            launch = replace(launch, arguments=launch.arguments | {"sinks": sinks * math.log2(math.e)})
        return Operation(partial(launch.run, q, k, v, torch.empty_like(q)), samples, tolerance)
    call = _library_call(case, q, k, v)
    return Operation(lambda: [call()], samples, tolerance)


def backward(case: Case) -> Operation:
    q, k, v = (tensor.requires_grad_() for tensor in _inputs(case))
    out = _library_call(case, q, k, v)()
    out_gradient = random_tensor(case.text("dtype"), *out.shape)

    def samples(gradients: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """The last KV head of the last sequence, with every query head that shares it."""
        heads = slice(-(q.shape[1] // k.shape[1]), None)
        parts = [(-1, heads), (-1, -1), (-1, -1)]
        exact = [whole.detach()[part].double().requires_grad_() for whole, part in zip((q, k, v), parts, strict=True)]
        for head, gradient in enumerate(out_gradient[-1, heads]):
            for rows in torch.arange(q.shape[2], device=DEVICE).split(REFERENCE_ROWS):
                _exact(case, rows, exact[0][head], exact[1], exact[2]).backward(gradient[rows].double())
        return [
            (found[part], leaf.grad)
            for found, part, leaf in zip(gradients, parts, exact, strict=True)
            if leaf.grad is not None
        ]

    call = partial(torch.autograd.grad, out, (q, k, v), out_gradient, retain_graph=True)
    return Operation(call, samples, element_type(case.text("dtype")).tolerance)
