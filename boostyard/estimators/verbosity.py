"""Printing a training's progress, as `verbose`, `silent` and `logging_level` ask."""

from collections.abc import Mapping
from math import lcm
from numbers import Integral
from typing import Any

from gpu_core import Callback, IterationRecord
from gpu_core.api.planning import Plan

VERBOSITY_OPTIONS = ("verbose", "verbose_eval", "silent", "logging_level")

_PERIODS = {"Silent": 0, "Verbose": 1, "Info": 1, "Debug": 1}


def printers(options: Mapping[str, Any]) -> list[Callback]:
    """The callback that prints, unless none of the options asks for it or one asks for silence."""
    periods = [_period(name, options[name]) for name in VERBOSITY_OPTIONS if name in options]
    return [_Printer(max(periods))] if periods and all(periods) else []


def _period(name: str, value: Any) -> int:
    if name == "silent":
        return int(not value)
    if name == "logging_level":
        if value not in _PERIODS:
            raise ValueError(f"There is no logging_level {value!r}. Choose from {', '.join(_PERIODS)}.")
        return _PERIODS[value]
    if not (value in (True, False) or (isinstance(value, Integral) and int(value) > 0)):
        raise ValueError(f"{name} is True, False or the number of trees between two lines, not {value!r}.")
    return int(value)


class _Printer(Callback):
    def __init__(self, period: int) -> None:
        self._period = period
        self._remaining = "remaining"

    def on_start(self, plan: Plan) -> None:
        self._period = lcm(self._period, plan.options.metric_period)  # Other trees have no metrics to print.
        self._remaining = "remaining at most" if plan.options.remaining_is_upper_bound else "remaining"

    def after_iteration(self, record: IterationRecord) -> None:
        if record.iteration % self._period == 0:
            scores = f"learn {_listed(record.learn)}" + (f"  eval {_listed(record.eval)}" if record.eval else "")
            print(f"{record.iteration}: {scores}  {self._remaining} {record.remaining_seconds:.1f} s")


def _listed(metrics: Mapping[str, float | None]) -> str:
    return " ".join(
        f"{name}={'undefined' if value is None else format(value, '.6g')}" for name, value in metrics.items()
    )
