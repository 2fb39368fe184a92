"""A performance model for Triton's autotuner, so that it compiles and times only the most promising configs.

@triton.autotune(configs, key=["M", "N", "K"], prune_configs_by={"perf_model": perf_model(), "top_k": 5})
"""

import math
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._errors import InputError, TilecastWarning
from .._library import call
from .._options import Settings, Value
from ._gpus import spec_for

Arguments: TypeAlias = Mapping[str, Any]
Source: TypeAlias = str | Callable[[Arguments], Any] | None

# For each option, the names that kernels usually give it: those of Triton's tutorials, and the option's own.
_LAUNCH = {"stages": ["num_stages"], "warps": ["num_warps"], "registers": ["maxnreg"]}
_TILE = {"tile_m": ["BLOCK_SIZE_M", "BLOCK_M"], "tile_n": ["BLOCK_SIZE_N", "BLOCK_N"]}
_PRODUCT = {
    "n": ["N"],
    "k": ["K"],
    **_TILE,
    "tile_k": ["BLOCK_SIZE_K", "BLOCK_K"],
    "group_m": ["GROUP_SIZE_M", "GROUP_M"],
}
_USUAL_NAMES = {
    "gemm": {"m": ["M"], **_PRODUCT, "batch": [], "splits": ["SPLIT_K"], **_LAUNCH},
    "grouped_gemm": {"tokens": [], "experts": ["E"], "top_k": [], **_PRODUCT, **_LAUNCH},
    "flash_attn": {
        "batch": ["Z"],
        "heads": ["H"],
        "kv_heads": [],
        "seq": ["N_CTX"],
        "seq_q": [],
        "seq_kv": [],
        "head_dim": ["HEAD_DIM", "BLOCK_DMODEL"],
        "causal": ["IS_CAUSAL", "CAUSAL"],
        "window": [],
        **_TILE,
        "splits": ["SPLIT_KV"],
        **_LAUNCH,
    },
}
# A default in place of one of these would rank the configs for another problem, or make them all alike.
_NEEDED = {
    "gemm": ["m", "n", "k", "tile_m", "tile_n", "tile_k"],
    "grouped_gemm": ["tokens", "experts", "top_k", "n", "k", "tile_m", "tile_n", "tile_k"],
    "flash_attn": ["batch", "heads", "seq_q", "seq_kv", "head_dim", "tile_m", "tile_n"],
}
_SHORTHANDS = {"seq": ["seq_q", "seq_kv"], "mnk": ["m", "n", "k"], "tile": ["tile_m", "tile_n", "tile_k"]}


def _as_tensor(value: Any) -> Any:
    tensor = value if hasattr(value, "dtype") else getattr(value, "base", None)  # a TensorDescriptor has a base
    return tensor if hasattr(tensor, "dtype") and hasattr(tensor, "data_ptr") else None


def _operand_of(arguments: Arguments) -> Any:
    """The tensor that is named as the first operand, or else the first of the commonest type.

    Indices are no operands, and an output or a buffer of sums is often wider than the operands.
    """
    tensors = {
        name: tensor
        for name, value in arguments.items()
        if (tensor := _as_tensor(value)) is not None and not str(tensor.dtype).endswith(("int32", "int64", "bool"))
    }
    for name, tensor in tensors.items():
        if re.fullmatch(r"(desc_|ptr_)?(a|q|query)(_ptr|_desc)?", name, re.IGNORECASE):
            return tensor
    counts = Counter(str(tensor.dtype) for tensor in tensors.values())
    return max(tensors.values(), key=lambda tensor: counts[str(tensor.dtype)], default=None)


def _dtype_of(tensor: Any) -> str:
    name = str(tensor.dtype)
    return "tf32" if name.endswith("float32") else name  # as tl.dot multiplies it unless told otherwise


def _layout_of(arguments: Arguments) -> str | None:
    """From the strides that the matmul tutorial passes."""
    if "stride_ak" not in arguments or "stride_bn" not in arguments:
        return None
    return "".join("n" if arguments[stride] == 1 else "t" for stride in ("stride_ak", "stride_bn"))


def _hardware_of(tensor: Any) -> str | None:
    torch = sys.modules.get("torch")
    if torch is None or not getattr(tensor, "is_cuda", False):
        return None
    return spec_for(torch.cuda.get_device_name(tensor.device))


def _read(option: str, source: Source, arguments: Arguments) -> Any:
    if source is None or callable(source):
        return source and source(arguments)
    if source not in arguments:
        raise InputError(f"names takes {option} from '{source}', but the kernel has only {', '.join(arguments)}")
    return arguments[source]


def _case(
    kernel: str, names: Mapping[str, Source], fixed: Mapping[str, object], arguments: Arguments
) -> dict[str, Any]:
    stated = {option: _read(option, source, arguments) for option, source in names.items()} | dict(fixed)
    settled = {*stated, *(side for option in stated for side in _SHORTHANDS.get(option, []))}
    found: dict[str, Any] = {"layout": _layout_of(arguments)} if kernel == "gemm" else {}
    if kernel == "flash_attn" and "STAGE" in arguments:  # the attention tutorial passes 3 for a causal mask, or else 1
        found["causal"] = getattr(arguments["STAGE"], "value", arguments["STAGE"]) == 3
    for option, usual in _USUAL_NAMES[kernel].items():
        name = next((name for name in [*usual, option] if name in arguments), None)
        if name is not None:
            found |= dict.fromkeys(_SHORTHANDS.get(option, [option]), arguments[name])
    case = {option: value for option, value in found.items() if option not in settled} | stated
    # Triton passes a constexpr's value, or the constexpr itself.
    case = {option: getattr(value, "value", value) for option, value in case.items() if value is not None}

    known = {*case, *(side for option in case for side in _SHORTHANDS.get(option, []))}
    if missing := [option for option in _NEEDED[kernel] if option not in known]:
        raise InputError(
            f"perf_model cannot tell {', '.join(missing)} from the kernel's arguments ({', '.join(arguments)}); "
            f"name each, as in names={{'{missing[0]}': 'MY_NAME'}}, or give its value as a keyword"
        )
    operand = _operand_of(arguments)
    if _as_tensor(case.get("dtype")) is not None:
        operand = _as_tensor(case.pop("dtype"))
    if "dtype" not in case and operand is not None:
        case["dtype"] = _dtype_of(operand)
    if "hw" not in case and operand is not None:
        case["hw"] = _hardware_of(operand)
    return case


def perf_model(
    kernel: str = "gemm", *, names: Mapping[str, Source] | None = None, set: Settings = None, **options: Value
) -> Callable[..., float]:
    """Makes the function that `prune_configs_by` takes as `perf_model`.

    It predicts a config's time in milliseconds, and gives infinity for one that does not fit the GPU.

    `kernel` is "gemm", "flash_attn" or "grouped_gemm". `names` says where the options of `tilecast.predict` come from:
    each is the name of one of the kernel's arguments or config keys, or a function of a dict of them all, or None to
    ignore it. The names of Triton's tutorials need no entry. Other keywords are options that do not change, such as
    `causal=True`. By default the type and the GPU are those of the first operand.
    """
    if kernel not in _USUAL_NAMES:
        raise InputError(f"perf_model has no kernel '{kernel}'; it has {', '.join(_USUAL_NAMES)}")
    sources = dict(names or {})
    fixed = {option: value for option, value in options.items() if value is not None}
    if both := [option for option in sources if option in fixed]:
        raise InputError(f"{both[0]} is given both in names and as a keyword; keep one")
    common = {"kernel": kernel, "impl": "triton", "set": set}

    def predict_ms(**arguments: Any) -> float:
        case = {**common, **_case(kernel, sources, fixed, arguments)}
        # The warnings are of spills and the like, in configs that are about to be dropped for them.
        reply = call("predict", case)
        if len(reply.records) > 1:
            raise InputError("perf_model predicts one case for each config, so none of its options may be a list")
        if reply.error is None:
            return float(reply.records[0]["time_us"]) / 1000
        if not isinstance(reply.error, InputError):
            return math.inf
        # A config that the model does not cover goes last. A problem that it does not cover is an error.
        schedule = {*_SHORTHANDS["tile"], *_LAUNCH, "tile", "group_m", "splits"}
        if error := call("predict", {option: case[option] for option in case if option not in schedule}).error:
            raise error
        warnings.warn(f"a config is ranked last: {reply.error}", TilecastWarning, stacklevel=2)
        return math.inf

    return predict_ms
