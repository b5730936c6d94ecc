"""Regression metrics that are not losses. All are on the target's scale."""

import math

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.constants import MeasureKind
from gpu_core.backends.fixed_point import weighted_mean
from gpu_core.exact import logs
from gpu_core.objectives.metric import ONE_VALUE, Measure, Metric, ScoredRows, SummedMetric
from gpu_core.objectives.regression import RMSE


class R2(Metric):
    """The share of the target's variance that the predictions explain."""

    outputs = ONE_VALUE
    maximised = True

    def summed(self, rows: ScoredRows) -> SummedMetric | None:
        if rows.output != "value":
            return None
        variance = _variance(rows.target, rows.weight)
        return SummedMetric([Measure(MeasureKind.LOSS, RMSE())], lambda means: _explained_share(means[0], variance))

    def evaluate(self, scored: ScoredRows) -> float | None:
        half_square = scored.mean(np.square(scored.target - scored.value)) / 2
        return _explained_share(half_square, _variance(scored.target, scored.weight))


class MSLE(Metric):
    """The mean of (ln(1 + y) - ln(1 + prediction))^2. A prediction below 0 counts as 0, where no target can be."""

    outputs = ONE_VALUE
    domain = (0.0, math.inf)

    def summed(self, rows: ScoredRows) -> SummedMetric:
        return SummedMetric([Measure(MeasureKind.LOG_ERROR, None, _link_parameters(rows), bound=2.0**20)])

    def evaluate(self, scored: ScoredRows) -> float:
        return scored.mean(np.square(logs((1 + scored.target) / (1 + np.maximum(scored.value, 0)))))


class SMAPE(Metric):
    """The error over the mean size of the target and the prediction, in percent."""

    outputs = ONE_VALUE
    measured_in = "percent"

    def summed(self, rows: ScoredRows) -> SummedMetric:
        return SummedMetric(
            [Measure(MeasureKind.SYMMETRIC_ERROR, None, _link_parameters(rows))], lambda means: 200 * means[0]
        )

    def evaluate(self, scored: ScoredRows) -> float:
        value = scored.value
        size = np.abs(scored.target) + np.abs(value)
        return 200 * scored.mean(np.abs(scored.target - value) / np.where(size > 0, size, 1))


class MedianAbsoluteError(Metric):
    """The weighted median error. Where the weight divides evenly between two errors, it is their mean."""

    outputs = ONE_VALUE
    measured_in = "target"
    sorts = True

    def evaluate(self, scored: ScoredRows) -> float:
        errors = np.abs(scored.target - scored.value)
        order = np.argsort(errors, kind="stable")
        reached = np.cumsum(scored.weight[order])
        halves = reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12])
        return float(errors[order[np.searchsorted(reached, halves)]].mean())


def _variance(target: Floats, weight: Floats) -> float:
    target, weight = target[weight > 0], weight[weight > 0]
    return weighted_mean(np.square(target - weighted_mean(target, weight)), weight)


def _explained_share(half_square: float, variance: float) -> float | None:
    return 1 - 2 * half_square / variance if variance > 0 else None


def _link_parameters(rows: ScoredRows) -> tuple[float, float]:
    """A measure's parameters, which say whether a prediction is the exponential of the raw score."""
    return float(rows.output == "log_value"), 0.0
