"""Triton's autotuner, with a shortlist in place of all the configs."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from triton.runtime import Autotuner

from .._errors import InputError
from ._calls import Call
from ._candidates import Candidate
from ._shortlist import Policy, compile_at_once, first_that_loads, log_fallback, shortlist
from ._tracing import may_see_pruner, traced_prune


class ShortlistTuner(Autotuner):  # type: ignore[misc]
    """Triton's `run` is left as it is, so a launch after the first costs what it did, and does what it did."""

    _policy: Policy
    _fell_back = False
    # Of the tuning that is under way.
    _to_time: list[Any]
    _reserve: Sequence[Any] = ()
    _untimed: Candidate | None = None

    @classmethod
    def adopt(cls, tuner: Any, policy: Policy) -> Any:
        """Takes over a tuner that `triton.autotune` has made, with whichever options this version of Triton has."""
        own_prune = vars(tuner).pop("early_config_prune")
        tuner.__class__ = cls
        tuner._policy = policy
        tuner.early_config_prune = own_prune
        return tuner

    @property
    def early_config_prune(self) -> Callable[..., Any] | None:
        """`torch.compile` calls no method of a tuner, but it traces this function."""
        usable = may_see_pruner(sys._getframe(1), resets=bool(self.reset_to_zero or self.restore_value))
        return self._traced_prune if usable else self._own_prune

    @early_config_prune.setter
    def early_config_prune(self, prune: Callable[..., Any] | None) -> None:
        self._own_prune = prune
        self._traced_prune = traced_prune(prune, self._policy)

    def _choose(self, configs: list[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        if self.base_fn.__code__.co_flags & inspect.CO_VARARGS:
            raise InputError("Triton does not show a pruner the kernel's *args")
        keywords = {name: value for name, value in kwargs.items() if name not in ("grid", "warmup")}
        call = Call(self.fn, kwargs["grid"], list(self.nargs.values()), keywords)
        picks, reserve = shortlist(call, configs, self._policy)
        if len(picks) == 1:
            self._untimed = first_that_loads(picks + reserve)
            return [self._untimed.config]
        compile_at_once(picks)
        self._reserve = [candidate.config for candidate in reserve]
        return [candidate.config for candidate in picks]

    def prune_configs(self, kwargs: Mapping[str, Any]) -> list[Any]:
        configs = list(super().prune_configs(kwargs))
        self._reserve, self._untimed = (), None
        try:
            self._to_time = self._choose(configs, kwargs) if len(configs) > self._policy.top_k else configs
        except Exception as fault:
            if not self._fell_back:
                log_fallback(self.base_fn.__name__, fault)
            self._fell_back = True
            return configs
        if self._untimed and kwargs.get("warmup") is False:
            # A tuning ends with this, but newer versions of Triton skip it for a single config.
            self.pre_hook({**self.nargs, **kwargs, **self._untimed.config.all_kwargs()}, reset_only=True)
        return self._to_time

    def _bench(self, *args: Any, config: Any, **meta: Any) -> Any:
        if self._untimed:
            return [(self._untimed.record.get("time_us") or 0.0) / 1000] * 3
        times = super()._bench(*args, config=config, **meta)
        if self._reserve and (times[0] if isinstance(times, list | tuple) else times) == math.inf:
            following, *self._reserve = self._reserve
            self._to_time.append(following)  # Triton is going through this very list
        return times
