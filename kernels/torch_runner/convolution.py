"""cuDNN's convolution on NHWC tensors, with the kernel that its autotuner picks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .case import Case
from .operation import Operation, element_type, random_tensor, sample_indices


def with_cudnn(case: Case) -> Operation:
    dtype, size, stride, pad = case.text("dtype"), case.number("filter"), case.number("stride"), case.number("pad")
    case.only(epilogue="none", out_dtype=element_type(dtype).product, weight_dtype=dtype)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = dtype == "tf32"

    def channels_last(*names: str) -> Tensor:
        return random_tensor(dtype, *(case.number(name) for name in names)).movedim(-1, 1)

    images = channels_last("batch", "height", "width", "in_channels")
    filters = channels_last("out_channels", "filter", "filter", "in_channels")

    def samples(outputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        chosen, channels = sample_indices(len(images), 2), sample_indices(len(filters), 32)
        patches = functional.unfold(images[chosen].double(), size, padding=pad, stride=stride)
        return [(outputs[0][chosen][:, channels].flatten(2), filters[channels].double().flatten(1) @ patches)]

    return Operation(
        lambda: [functional.conv2d(images, filters, stride=stride, padding=pad)], samples, element_type(dtype).tolerance
    )
