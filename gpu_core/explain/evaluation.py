"""Evaluating a model on the labelled rows of a table: its metrics, and the points of charts."""

from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from gpu_core.arrays import Floats
from gpu_core.errors import InvalidInput, Problem
from gpu_core.explain.labelled import (
    BatchedTable,
    LabelledRows,
    in_batches,
    read_labelled,
    require_group_id,
    training_group_weight,
)
from gpu_core.explain.metrics import applicable_metrics, metric_value, why_unfit
from gpu_core.explain.skill import ConstantGuess
from gpu_core.model.drift import DriftCheck
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.objectives.labels import Label
from gpu_core.objectives.loss import Unit
from gpu_core.objectives.metrics import LossMetric, read_metric
from gpu_core.objectives.ranking_metrics import RankMetric
from gpu_core.objectives.regression import MAE, Quantile

_ROC_STEPS = 200
_CALIBRATION_BINS = 10
_RESIDUAL_QUANTILES = (0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0)
_NORMAL_QUANTILES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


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


class MetricScale(ChartData):
    """How to read a metric's value."""

    unit: Unit | None = Field(description="A `share` of 1 is 100%, as is a `percent` of 100. Null if it has no unit.")
    larger_is_better: bool


class MetricDetails(MetricScale):
    guess: Literal["constant", "random_order"] = Field(
        description="`constant_prediction`, or for a ranking metric that with its ties broken at random."
    )
    constant: float | None = Field(description="What the guess scores on the same rows.")
    skill: float | None = Field(
        description="0 at the constant's score and 1 at a perfect model's; below 0, the model is worse than the "
        "constant. Null where the two are equal, or either has no score."
    )


class Evaluation(ChartData):
    """A part that does not fit the model's loss is null. So is one that is undefined here, and a warning says why."""

    rows: int = Field(description="The rows that were judged: those with a label that the model knows.")
    metrics: dict[str, float | None]
    metric_details: dict[str, MetricDetails] = Field(description="For each of `metrics`.")
    constant_prediction: Label | list[int | float] | None = Field(
        description="The one prediction that does best on these rows by the model's loss. Null for a ranker."
    )
    confusion_matrix: ConfusionMatrix | None = None
    roc: list[RocPoint] | None = None
    calibration: list[CalibrationPoint] | None = Field(
        default=None,
        description="Of the positive class, the likeliest of several, or a predicted value. For quantiles and standard "
        "deviations, each quantile against the share of targets at or below it.",
    )
    coverage: list[CalibrationPoint] | None = Field(
        default=None,
        description="For a median, quantiles or a standard deviation: each quantile against the share of targets at or "
        "below it.",
    )
    residual_quantiles: list[ResidualQuantile] | None = None
    warnings: list[str]


def evaluate(
    model: Ensemble,
    table: BatchedTable,
    weight: str | None = None,
    among: NDArray[np.int64] | None = None,
    group_weight: str | None = None,
) -> Evaluation:
    """Compute every metric and chart that fits the model's loss, on the labelled rows of `table`.

    Rows are weighted by the column `weight`, and never by class weights. `among` holds the numbers of the rows to use,
    ascending from 0; by default, all. Groups are weighted by the column `group_weight`, which by default is the one
    that weighted them in training.
    """
    require_group_id(model)
    if group_weight is not None and model.group_id is None:
        raise InvalidInput(
            Problem("The model was trained with no group_id, so it has no groups to weigh.", "group_weight")
        )
    group_weight = group_weight or training_group_weight(model, table)
    data = read_labelled(model, table, weight, among, group_weight)
    data.require_rows(model)
    drift, scores = DriftCheck(model), []
    for _, rows in in_batches(table, data.rows):
        scores.append(model.score(inputs := model.reader.read(rows)))
        drift.add(inputs)
    raw = np.concatenate(scores)
    names = applicable_metrics(model, grouped=data.groups is not None)
    metrics = {
        name: metric_value(name, model, data.target, raw, data.weight, data.groups, data.group_weight) for name in names
    }
    undefined = [_why_undefined(name, model, data) for name, value in metrics.items() if value is None]
    warnings = [*data.warnings, *undefined, *drift.warnings()]
    if model.group_weight and not group_weight:
        warnings.append(f"There is no column {model.group_weight!r}, so unlike in training all groups weigh the same.")
    guess = ConstantGuess(model, data, names)
    return Evaluation(
        rows=len(raw),
        metrics=metrics,
        metric_details={name: _details(name, value, guess) for name, value in metrics.items()},
        constant_prediction=guess.prediction(),
        warnings=warnings,
    ).model_copy(update=_charts(model, data, raw))


def _details(name: str, value: float | None, guess: ConstantGuess) -> MetricDetails:
    metric = read_metric(name)
    constant, skill = (None, None) if value is None else guess.compare(name, value)
    return MetricDetails(
        unit=metric.unit,
        larger_is_better=metric.larger_is_better,
        guess="random_order" if isinstance(metric, RankMetric) else "constant",
        constant=constant,
        skill=skill,
    )


def _why_undefined(name: str, model: Ensemble, data: LabelledRows) -> str:
    domain = read_metric(name).domain
    if domain and (data.target.min() < domain[0] or data.target.max() > domain[1]):
        return f"{name} is undefined, because it needs {model.target!r} to be from {domain[0]:g} to {domain[1]:g}."
    if np.ptp(data.target[..., data.weight > 0]) == 0:
        return f"{name} is undefined, because every row that counts has the same {model.target!r}."
    return f"{name} is undefined on these rows."


def _charts(model: Ensemble, data: LabelledRows, raw: Floats) -> dict[str, object]:
    if model.output in PROBABILITY_LINKS:
        return _class_charts(model, data.target, raw, data.weight)
    # Several targets have no scale in common, and a rank has none at all.
    return {} if model.output in ("values", "rank") else _value_charts(model, data.target, raw, data.weight)


def _value_charts(model: Ensemble, target: Floats, raw: Floats, weight: Floats) -> dict[str, object]:
    predicted = model.outputs(raw)[0]
    if model.output == "quantiles":
        centre = predicted[:, np.abs(np.array(model.quantiles) - 0.5).argmin()]
        calibration = coverage = _coverage_points(zip(model.quantiles, predicted.T, strict=True), target, weight)
    elif model.output == "normal":
        centre, std = predicted.T
        bounds = ((share, centre + NormalDist().inv_cdf(share) * std) for share in _NORMAL_QUANTILES)
        calibration = coverage = _coverage_points(bounds, target, weight)
    else:
        centre, calibration = predicted, _calibration_points(predicted, target, weight)
        coverage = _coverage_points([(alpha, predicted) for alpha in _single_quantile(model)], target, weight)
    residuals = _residual_quantiles(target - centre, weight)
    return {"calibration": calibration, "coverage": coverage or None, "residual_quantiles": residuals}


def _single_quantile(model: Ensemble) -> Sequence[float]:
    """The alpha of a model that predicts one quantile, or nothing."""
    metric = None if why_unfit(model.loss, model) else read_metric(model.loss)
    loss = metric.loss if isinstance(metric, LossMetric) else None
    return loss.parameters(1) if isinstance(loss, Quantile | MAE) else ()


def _class_charts(model: Ensemble, target: Floats, raw: Floats, weight: Floats) -> dict[str, object]:
    link = PROBABILITY_LINKS[model.output]
    if model.output == "multilabel":  # Each of a row's labels counts as a row of two classes.
        link, weight = PROBABILITY_LINKS["binary"], np.tile(weight, len(target))
        target, raw = target.ravel(), raw.T.ravel()
    predicted, probabilities = model.predicted_classes(raw), link(raw)
    actual = (target if raw.ndim == 2 else target > 0.5).astype(np.intp)
    confusion = _confusion_matrix(list(model.classes or (0, 1)), actual, predicted)
    if raw.ndim == 2:
        correct = np.asarray(predicted == actual, np.float64)
        return {
            "confusion_matrix": confusion,
            "calibration": _calibration_points(probabilities.max(axis=1), correct, weight),
        }
    return {
        "confusion_matrix": confusion,
        "roc": _roc_points(target, raw, probabilities[:, 1], weight),
        "calibration": _calibration_points(probabilities[:, 1], target, weight),
    }


def _confusion_matrix(labels: list[Label], actual: NDArray[np.intp], predicted: NDArray[np.intp]) -> ConfusionMatrix:
    counts = np.bincount(actual * len(labels) + predicted, minlength=len(labels) ** 2)
    return ConfusionMatrix(labels=labels, counts=counts.reshape(len(labels), -1).tolist())


def _roc_points(target: Floats, raw: Floats, probability: Floats, weight: Floats) -> list[RocPoint] | None:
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


def _calibration_points(predicted: Floats, observed: Floats, weight: Floats) -> list[CalibrationPoint]:
    """Mean predictions against mean observations, by bins of the prediction.

    Bins hold about equal numbers of rows, so that a rare class's small probabilities are told apart.
    """
    edges = np.quantile(predicted, np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1])
    bins = np.searchsorted(edges, predicted)
    rows, totals = np.bincount(bins), np.bincount(bins, weight)
    predicted_sums, observed_sums = np.bincount(bins, weight * predicted), np.bincount(bins, weight * observed)
    return [
        CalibrationPoint(
            predicted=predicted_sums[at] / totals[at], observed=observed_sums[at] / totals[at], rows=int(rows[at])
        )
        for at in np.flatnonzero(totals)
    ]


def _coverage_points(bounds: Iterable[tuple[float, Floats]], target: Floats, weight: Floats) -> list[CalibrationPoint]:
    """Each quantile against the share of targets at or below their rows' predictions of it, given in `bounds`."""
    points = (
        CalibrationPoint(predicted=quantile, observed=np.average(target <= bound, weights=weight), rows=len(target))
        for quantile, bound in bounds
    )
    return sorted(points, key=lambda point: point.predicted)


def _residual_quantiles(residuals: Floats, weight: Floats) -> list[ResidualQuantile]:
    """For each share of the weight, the least residual that reaches it."""
    residuals, weight = residuals[weight > 0], weight[weight > 0]
    order = np.argsort(residuals)
    reached = np.cumsum(weight[order])
    chosen = order[np.searchsorted(reached, np.array(_RESIDUAL_QUANTILES) * reached[-1])]
    return [
        ResidualQuantile(quantile=q, residual=residuals[at]) for q, at in zip(_RESIDUAL_QUANTILES, chosen, strict=True)
    ]
