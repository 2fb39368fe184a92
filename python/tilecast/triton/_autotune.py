"""The decorator that takes the place of `triton.autotune`."""

from collections.abc import Callable, Sequence
from typing import Any

from .._errors import InputError
from .._options import File, Settings, setting_texts
from ._driver import answering
from ._shortlist import Policy


def _default_timer(*args: Any, **kwargs: Any) -> Any:
    from triton.runtime import driver

    return driver.active.get_benchmarker()(*args, **kwargs)


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    *args: Any,
    top_k: int = 3,
    hw: File | None = None,
    set: Settings = None,
    **options: Any,
) -> Callable[[Any], Any]:
    """As `triton.autotune`, with all of its options, but it compiles and times only the `top_k` most promising configs.

    With `top_k=1` it times none. A config that cannot be modelled is timed as well, and one that fails to compile or
    fit is replaced by the next. If anything else goes wrong with the ranking, Triton tunes over all the configs.

    The configs are ranked for the current GPU. `hw` names a spec for one that has none, and `set` changes it.
    """
    import triton

    from ._tuner import ShortlistTuner

    if args and isinstance(args[0], int):  # Triton's third parameter is a dict or None
        top_k, args = args[0], args[1:]
    if not isinstance(top_k, int) or top_k < 1:
        raise InputError(f"top_k is the number of configs to try, 1 or more, and not {top_k!r}")
    policy = Policy(top_k, hw, None if set is None else setting_texts(set))
    tritons = triton.autotune(configs, key, *args, **options)

    def decorate(kernel: Any) -> Any:
        # Triton 3.2 asks the driver for its timer now, even if it was given one, and so would need a GPU.
        with answering(get_benchmarker=options.get("do_bench") or _default_timer):
            return ShortlistTuner.adopt(tritons(kernel), policy)

    return decorate
