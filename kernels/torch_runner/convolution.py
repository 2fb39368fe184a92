"""cuDNN's convolution on NHWC tensors, with the kernel that its autotuner picks, and its epilogue."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .case import Case, CaseError
from .operation import Operation, element_type, random_tensor, sample_indices

STEPS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "bias": lambda values, bias: values + bias[:, None, None],
    "relu": lambda values, _: functional.relu(values),
    "gelu": lambda values, _: functional.gelu(values),
    "maxpool": lambda values, _: functional.max_pool2d(values, 2),
}


def epilogue_parts(case: Case) -> tuple[list[str], list[str]]:
    """The operations that share the convolution's launch, and those that follow it."""
    text = case.text("epilogue", "none")
    chain = [] if text == "none" else text.split("+")
    if unknown := [name for name in chain if name not in STEPS]:
        raise CaseError(f"an epilogue cannot have '{unknown[0]}'")
    end = [*chain, "maxpool"].index("maxpool") if case.number("fuse", 1) else 0
    if chain[:end] not in ([], ["bias", "relu"]):
        raise CaseError(f"PyTorch has cuDNN fuse only bias+relu, so {text} is measured only with fuse off")
    return chain[:end], chain[end:]


def _followed_by(values: Tensor, chain: Sequence[str], bias: Tensor) -> Tensor:
    for name in chain:
        values = STEPS[name](values, bias)
    return values


def with_cudnn(case: Case) -> Operation:
    dtype, size, stride, pad = case.text("dtype"), case.number("filter"), case.number("stride"), case.number("pad")
    case.only(out_dtype=element_type(dtype).product, weight_dtype=dtype)
    fused, apart = epilogue_parts(case)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = dtype == "tf32"

    def channels_last(*names: str) -> Tensor:
        return random_tensor(dtype, *(case.number(name) for name in names)).movedim(-1, 1)

    images = channels_last("batch", "height", "width", "in_channels")
    filters = channels_last("out_channels", "filter", "filter", "in_channels")
    bias = random_tensor(dtype, len(filters))

    def convolve() -> Tensor:
        if fused:
            return torch.cudnn_convolution_relu(images, filters, bias, (stride, stride), (pad, pad), (1, 1), 1)
        return functional.conv2d(images, filters, stride=stride, padding=pad)

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        chosen, channels = sample_indices(len(images), 2), sample_indices(len(filters), 32)
        patches = functional.unfold(images[chosen].double(), size, padding=pad, stride=stride)
        height = (case.number("height") + 2 * pad - size) // stride + 1
        sums = (filters[channels].double().flatten(1) @ patches).unflatten(2, (height, -1))
        return [(outputs[0][chosen][:, channels], _followed_by(sums, fused + apart, bias[channels].double()))]

    return Operation(lambda: [_followed_by(convolve(), apart, bias)], samples, element_type(dtype).tolerance)
