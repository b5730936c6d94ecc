"""Metrics. They are weighted by rows' own weights, never by class weights, and are None where undefined."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import exact_sum
from gpu_core.backends.measure_kinds import MeasureKind

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class SummedMetric:
    """A function of a measure's mean over the rows, and of the target's variance. The back end does the sum."""

    losses: frozenset[str]
    larger_is_better: bool
    measure: MeasureKind
    finish: Callable[[float, float], float | None] = lambda mean, variance: mean


@dataclass(frozen=True)
class GatheredMetric:
    """A function of the targets, raw scores [K, rows] and weights, which must all come to the host."""

    losses: frozenset[str]
    larger_is_better: bool
    compute: Callable[[Floats, Floats, Floats], float | None]


Metric = SummedMetric | GatheredMetric


def area_under_roc(target: Floats, raw: Floats, weight: Floats) -> float | None:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    order = np.argsort(raw[0], kind="stable")
    scores, positive = raw[0][order], (weight * target)[order]
    negative = weight[order] - positive
    ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
    positives, negatives = (np.append(0.0, np.cumsum(part)[ends]) for part in (positive, negative))
    pairs = float(positives[-1] * negatives[-1])
    return exact_sum(np.diff(positives) * (negatives[1:] + negatives[:-1]) / 2) / pairs if pairs > 0 else None


def _root_mean_square(half_square: float, variance: float) -> float:
    return math.sqrt(2 * half_square)


def _explained_share(half_square: float, variance: float) -> float | None:
    return 1 - 2 * half_square / variance if variance > 0 else None


_REGRESSION = frozenset({"RMSE"})
_BINARY = frozenset({"Logloss", "CrossEntropy"})

METRICS: Mapping[str, Metric] = {
    "RMSE": SummedMetric(_REGRESSION, False, MeasureKind.LOSS, _root_mean_square),
    "MAE": SummedMetric(_REGRESSION, False, MeasureKind.ABSOLUTE_ERROR),
    "R2": SummedMetric(_REGRESSION, True, MeasureKind.LOSS, _explained_share),
    "Logloss": SummedMetric(frozenset({"Logloss"}), False, MeasureKind.LOSS),
    "CrossEntropy": SummedMetric(_BINARY, False, MeasureKind.LOSS),
    "MultiClass": SummedMetric(frozenset({"MultiClass"}), False, MeasureKind.LOSS),
    "Accuracy": SummedMetric(_BINARY | {"MultiClass"}, True, MeasureKind.CORRECT),
    "AUC": GatheredMetric(_BINARY, True, area_under_roc),
}
