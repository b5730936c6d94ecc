"""What a page draws about a model's errors. The number of points does not grow with the rows."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gpu_core.data.labels import Label
from gpu_core.explain.measures import Floats, predicted_classes

_ROC_STEPS = 200
_BINS = 10
_QUANTILES = (0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0)


class ChartData(BaseModel):
    # Building the validators waits for their first use, so that importing the engine stays quick.
    model_config = ConfigDict(frozen=True, defer_build=True)


class ConfusionMatrix(ChartData):
    labels: list[Label]
    counts: list[list[int]] = Field(description="Rows of the table, unweighted, by actual and then predicted class.")


class RocPoint(ChartData):
    threshold: float | None = Field(description="The least probability called positive. Null where no row is.")
    false_positive_rate: float
    true_positive_rate: float


class CalibrationPoint(ChartData):
    """Means over rows with similar predictions."""

    predicted: float
    observed: float
    rows: int


class ResidualQuantile(ChartData):
    quantile: float
    residual: float = Field(description="The target minus the prediction.")


def confusion_matrix(labels: list[Label], target: Floats, raw: Floats) -> ConfusionMatrix:
    actual = (target > 0.5 if raw.shape[1] == 1 else target).astype(np.intp)
    counts = np.bincount(actual * len(labels) + predicted_classes(raw), minlength=len(labels) ** 2)
    return ConfusionMatrix(labels=labels, counts=counts.reshape(len(labels), -1).tolist())


def roc_points(target: Floats, raw: Floats, probability: Floats, weight: Floats) -> list[RocPoint] | None:
    """Points spread evenly along the curve, or None without both classes."""
    order = np.argsort(-raw)
    ends = np.flatnonzero(np.append(np.diff(raw[order]) != 0, True))
    true, false = (np.cumsum((weight * share)[order])[ends] for share in (target, 1 - target))
    if not (true[-1] > 0 and false[-1] > 0):
        return None
    true, false = true / true[-1], false / false[-1]
    chosen = np.searchsorted(true + false, np.linspace(0, 2, _ROC_STEPS + 1)[1:])
    # A long step, which tied scores make, needs both of its ends.
    chosen = np.unique(np.append(chosen, chosen[np.diff(true + false, prepend=0)[chosen] > 4 / _ROC_STEPS] - 1))
    return [RocPoint(threshold=None, false_positive_rate=0, true_positive_rate=0)] + [
        RocPoint(threshold=probability[order[ends[at]]], false_positive_rate=false[at], true_positive_rate=true[at])
        for at in chosen[chosen >= 0]
    ]


def calibration_points(predicted: Floats, observed: Floats, weight: Floats) -> list[CalibrationPoint]:
    """Bins hold about equal numbers of rows, so that a rare class's small probabilities are told apart."""
    edges = np.quantile(predicted, np.linspace(0, 1, _BINS + 1)[1:-1])
    bins = np.searchsorted(edges, predicted)
    rows, totals = np.bincount(bins), np.bincount(bins, weight)
    said, seen = np.bincount(bins, weight * predicted), np.bincount(bins, weight * observed)
    return [
        CalibrationPoint(predicted=said[at] / totals[at], observed=seen[at] / totals[at], rows=int(rows[at]))
        for at in np.flatnonzero(totals)
    ]


def coverage_points(bounds: Iterable[tuple[float, Floats]], target: Floats, weight: Floats) -> list[CalibrationPoint]:
    """Each quantile, which comes with every row's prediction of it, against the share of targets at or below."""
    points = (
        CalibrationPoint(predicted=quantile, observed=np.average(target <= bound, weights=weight), rows=len(target))
        for quantile, bound in bounds
    )
    return sorted(points, key=lambda point: point.predicted)


def residual_quantiles(residuals: Floats, weight: Floats) -> list[ResidualQuantile]:
    """For each share of the weight, the least residual that reaches it."""
    residuals, weight = residuals[weight > 0], weight[weight > 0]
    order = np.argsort(residuals)
    reached = np.cumsum(weight[order])
    chosen = order[np.searchsorted(reached, np.array(_QUANTILES) * reached[-1])]
    return [ResidualQuantile(quantile=q, residual=residuals[at]) for q, at in zip(_QUANTILES, chosen, strict=True)]
