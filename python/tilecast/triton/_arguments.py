"""Describes the arguments and options of a launch as the launch format does."""

import math
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .._errors import InputError

Named: TypeAlias = list[tuple[str, Any]]

# Index arrays are short. A longer integer array is data, on which no address depends, and would be slow to read.
MOST_VALUES = 70_000
_INTEGERS = {"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"}
# `triton.reinterpret` gives a tensor one of Triton's own types.
_TORCH_NAMES = {
    "int1": "bool",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "fp64": "float64",
}


def is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def is_tensor(value: Any) -> bool:
    return hasattr(value, "data_ptr") and hasattr(value, "dtype")


def tensor_of(value: Any) -> Any:
    """The tensor that an argument points into, or None."""
    while is_descriptor(value) or type(value).__name__ == "TensorWrapper":
        value = value.base
    return value if is_tensor(value) else None


def has_data(tensor: Any) -> bool:
    """Meta tensors have none, and nor have the fake ones that `torch.compile` traces with."""
    return str(tensor.untyped_storage().device.type) != "meta"


def in_graph_capture() -> bool:
    """Then nothing may wait for the GPU, and the tensors hold nothing yet."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available() and torch.cuda.is_current_stream_capturing())


def _offset_bytes(tensor: Any) -> int:
    """Libraries have views of their own, which have an address but need not have an offset."""
    if has_data(tensor) and tensor.data_ptr():  # an empty tensor has none
        return int(tensor.data_ptr() - tensor.untyped_storage().data_ptr())
    return int(tensor.storage_offset() * tensor.element_size())


def _dtype_name(dtype: object) -> str:
    name = str(dtype).removeprefix("torch.")
    return _TORCH_NAMES.get(name, name)


def contents(tensor: Any) -> list[int]:
    """In memory order, from the first element to the last, with whatever lies between them."""
    return list(tensor.as_strided((_span(tensor),), (1,)).tolist())


def _span(tensor: Any) -> int:
    if 0 in tensor.shape:
        return 0
    return 1 + sum(int((size - 1) * stride) for size, stride in zip(tensor.shape, tensor.stride(), strict=True))


def _scalar(name: str, value: Any) -> int | float:
    value = getattr(value, "value", value)  # a constexpr
    if hasattr(value, "__index__"):
        return int(value)
    if not hasattr(value, "__float__"):
        raise InputError(f"the argument {name} is a {type(value).__name__}, and no number, tensor or tensor descriptor")
    # JSON has neither infinities nor NaN.
    return 0.0 if math.isnan(value) else max(-sys.float_info.max, min(float(value), sys.float_info.max))


class Describer:
    """Numbers the buffers behind the tensors that it is shown, and reads each integer tensor once."""

    def __init__(self, with_values: bool = True) -> None:
        self._with_values = with_values
        self._buffers: dict[object, int] = {}
        self._values: dict[object, tuple[Any, list[int]]] = {}

    def __call__(self, arguments: Named) -> dict[str, Any]:
        return {
            name: _scalar(name, value) if tensor_of(value) is None else self._array(value) for name, value in arguments
        }

    def _array(self, value: Any) -> dict[str, Any]:
        tensor = tensor_of(value)
        storage = tensor.untyped_storage()
        shape, strides = (value.shape, value.strides) if is_descriptor(value) else (tensor.shape, tensor.stride())
        dtype = _dtype_name((value.base if is_descriptor(value) else value).dtype)
        buffer = storage.data_ptr() if has_data(tensor) else ("meta", storage._cdata)
        array = {
            "dtype": dtype,
            "shape": [int(size) for size in shape],
            "strides": [int(stride) for stride in strides],
            "buffer": self._buffers.setdefault(buffer, len(self._buffers)),
            "offset_bytes": _offset_bytes(tensor),
        }
        readable = self._with_values and value is tensor and has_data(tensor) and hasattr(tensor, "as_strided")
        if readable and dtype in _INTEGERS and 0 < _span(tensor) <= MOST_VALUES:
            if id(tensor) not in self._values:
                self._values[id(tensor)] = tensor, contents(tensor)  # held, so that no other tensor gets its id
            array["values"] = self._values[id(tensor)][1]
        return array


def _leaves(name: str, path: tuple[int, ...], kind: Any, value: Any) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    if isinstance(kind, tuple | list):
        for at, (part_kind, part) in enumerate(zip(kind, value, strict=True)):
            yield from _leaves(f"{name}.{at}", (*path, at), part_kind, part)
    elif kind != "constexpr" and value is not None:
        yield name, path, value


def runtime_arguments(source: Any, values: Sequence[Any]) -> Named:
    """The arguments that the IR of an `ASTSource` still has, in its order: tuples flatten, and constants vanish.

    `values` has one for each entry of the signature, or one for each that is no constexpr.
    """
    parameters: list[str] = source.fn.arg_names
    entries = list(source.signature.items())
    if len(values) != len(entries):
        entries = [(name, kind) for name, kind in entries if kind != "constexpr"]
    folded: Collection[object] = source.constants  # by path, and in Triton 3.2 by name
    return [
        (name, leaf)
        for (parameter, kind), value in zip(entries, values, strict=True)
        for name, path, leaf in _leaves(parameter, (parameters.index(parameter),), kind, value)
        if path not in folded and name not in folded
    ]


def schedule_fields(options: Mapping[str, Any]) -> dict[str, int]:
    """The fields of a launch that come from the compiler's options."""
    fields = {"warps": options["num_warps"], "stages": options["num_stages"]}
    if options.get("num_ctas", 1) != 1:
        fields["ctas"] = options["num_ctas"]
    if options.get("maxnreg") is not None:
        fields["max_registers"] = options["maxnreg"]
    return fields


def outline(values: Iterable[Any]) -> tuple[object, ...]:
    """What tells one job from another, whichever buffers it works in."""

    def of(value: Any) -> object:
        if is_descriptor(value):
            return str(value.base.dtype), tuple(value.shape), tuple(value.strides)
        if is_tensor(value):
            return str(value.dtype), tuple(value.shape), tuple(tensor_of(value).stride())
        return outline(value) if isinstance(value, tuple) else repr(value)

    return tuple(map(of, values))
