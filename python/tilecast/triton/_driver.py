"""Stands in for Triton's driver, which its compiler asks for the target, and which needs a GPU."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_this_thread = threading.local()
_lock = threading.Lock()


class _StandIn:
    """Triton has one driver for all threads, so those that have given no answers are passed on to the real one."""

    def __init__(self, real: Any) -> None:
        self.real = real
        self.users = 0

    def __getattr__(self, name: str) -> Any:
        from triton.runtime import driver

        answers = getattr(_this_thread, "answers", {})
        if name in answers:
            return lambda *_: answers[name]
        return getattr(driver.default if self.real is None else self.real, name)


@contextmanager
def answering(**answers: object) -> Iterator[None]:
    """In this thread, the driver's methods of these names return these values."""
    from triton.runtime import driver

    with _lock:
        # Reading `driver.active` would start the real driver.
        stand_in = vars(driver).get("_active", vars(driver).get("active"))
        if type(stand_in) is not _StandIn:
            stand_in = _StandIn(stand_in)
            driver.set_active(stand_in)
        stand_in.users += 1
    outer, _this_thread.answers = getattr(_this_thread, "answers", {}), answers
    try:
        yield
    finally:
        _this_thread.answers = outer
        with _lock:
            stand_in.users -= 1
            if stand_in.users == 0:
                driver.set_active(stand_in.real)


def targeting(target: Any) -> AbstractContextManager[None]:
    """Triton, and the kernel's own `tl.target_info`, take `target` for the current GPU."""
    return answering(get_current_target=target, get_current_device=0, get_current_stream=0)
