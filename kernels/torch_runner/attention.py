"""Attention, forward and backward: PyTorch's FlashAttention-2, cuDNN and the Triton kernel."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .case import Case, CaseError
from .operation import DEVICE, Operation, element_type, random_tensor, sample_indices
from .triton_launch import attention_launch

FP8_TOLERANCE = 0.1  # unlike a GEMM's, its probabilities and its results are rounded to three bits
REFERENCE_ROWS = 2048  # queries whose fp64 scores are in memory at once


def _is_masked(case: Case) -> bool:
    """A lone causal query sees every key."""
    return case.number("window", 0) > 0 or (case.number("causal") == 1 and case.number("seq_q") > 1)


def _inputs(case: Case) -> tuple[Tensor, Tensor, Tensor]:
    dtype = case.text("dtype")
    case.only(kv_dtype=dtype, out_dtype=dtype, latent=0)
    if _is_masked(case) and case.number("seq_q") > case.number("seq_kv"):
        raise CaseError("a mask needs seq_q to be at most seq_kv")

    def tensor(heads: str, tokens: str, width: str = "head_dim") -> Tensor:
        sizes = (case.number(name) for name in ("batch", heads, tokens))
        return random_tensor(dtype, *sizes, case.number(width, case.number("head_dim")))

    return tensor("heads", "seq_q"), tensor("kv_heads", "seq_kv"), tensor("kv_heads", "seq_kv", "value_dim")


def _exact(case: Case, rows: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """These rows of one head's output, from its fp64 inputs."""
    scores = q[rows] @ k.T * case.number("head_dim") ** -0.5
    if _is_masked(case):
        age = (rows + len(k) - len(q))[:, None] - torch.arange(len(k), device=DEVICE)
        scores = scores.masked_fill((age < 0) | (age >= (case.number("window", 0) or len(k))), -torch.inf)
    return scores.softmax(-1) @ v


def _library_call(case: Case, q: Tensor, k: Tensor, v: Tensor) -> Callable[[], Tensor]:
    case.only(splits=None)
    masked, window = _is_masked(case), case.number("window", 0)
    seq_q, seq_kv = case.number("seq_q"), case.number("seq_kv")
    if window or (masked and seq_q != seq_kv):
        # The public call has no window, and aligns its mask to the first key.
        if case.text("impl") != "fa2":
            raise CaseError("in PyTorch only fa2 has a window, or a causal mask for unequal lengths")
        flash = partial(
            torch.ops.aten._flash_attention_forward,
            *(tensor.transpose(1, 2) for tensor in (q, k, v)),
            *(None, None, seq_q, seq_kv, 0.0, True, False),
            window_size_left=window - 1 if window else None,
            window_size_right=0 if window else None,
        )
        return lambda: flash()[0].transpose(1, 2)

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
    q, k, v = _inputs(case)
    heads_per_kv = q.shape[1] // k.shape[1]

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        pairs = []
        for index in sample_indices(q.shape[0] * q.shape[1], 4).tolist():
            head = divmod(index, q.shape[1])
            kv_head = (head[0], head[1] // heads_per_kv)
            rows = sample_indices(q.shape[2], 64)
            exact = _exact(case, rows, q[head].double(), k[kv_head].double(), v[kv_head].double())
            # Early causal rows average few values and so are large. Scaled alike, they cannot hide the later ones.
            size = exact.norm(dim=-1, keepdim=True)
            pairs.append((outputs[0][head][rows].double() / size, exact / size))
        return pairs

    tolerance = FP8_TOLERANCE if case.text("dtype") == "fp8" else element_type(case.text("dtype")).tolerance
    if case.text("impl") == "triton":
        return Operation(partial(attention_launch(case).run, q, k, v, torch.empty_like(q)), samples, tolerance)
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
