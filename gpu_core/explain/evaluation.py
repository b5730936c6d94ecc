"""How well a model predicts the labelled rows of a table."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gpu_core.explain.charts import (
    CalibrationPoint,
    ConfusionMatrix,
    ChartData,
    ResidualQuantile,
    RocPoint,
    calibration_points,
    confusion_matrix,
    coverage_points,
    residual_quantiles,
    roc_points,
)
from gpu_core.errors import InvalidInput, Problem
from gpu_core.explain.batches import BatchedTable, in_batches
from gpu_core.explain.labelled import Labelled, labelled, own_group_weight
from gpu_core.explain.measures import Floats, fitting_metrics, metric_value, predicted_classes
from gpu_core.model.drift import DriftCheck
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.model import Model
from gpu_core.objectives.metrics import read_metric

__all__ = ["Evaluation", "Labelled", "evaluate", "labelled", "metric_value"]

_NORMAL_QUANTILES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


class Evaluation(ChartData):
    """A part that does not fit the model's loss is null. So is one that is undefined here, and a warning says why."""

    rows: int = Field(description="The rows that were judged: those with a label that the model knows.")
    metrics: dict[str, float | None]
    confusion_matrix: ConfusionMatrix | None = None
    roc: list[RocPoint] | None = None
    calibration: list[CalibrationPoint] | None = Field(
        default=None,
        description="Of the positive class, the likeliest of several, or a predicted value. For quantiles and standard "
        "deviations, each quantile against the share of targets at or below it.",
    )
    residual_quantiles: list[ResidualQuantile] | None = None
    warnings: list[str]


def evaluate(
    model: Model,
    table: BatchedTable,
    weight: str | None = None,
    among: NDArray[np.int64] | None = None,
    group_weight: str | None = None,
) -> Evaluation:
    """Every metric that fits the model's loss, weighted by the column `weight` and never by class weights.

    `among` holds the numbers of the rows to judge on, ascending from 0. By default, all. Groups are weighed by the
    column `group_weight`, which by default is the one that weighed them in training.
    """
    if group_weight is not None and model.group_id is None:
        raise InvalidInput(
            Problem("The model was trained with no group_id, so it has no groups to weigh.", "group_weight")
        )
    group_weight = group_weight or own_group_weight(model, table)
    known = labelled(model, table, weight, among, group_weight)
    known.require_rows(model)
    drift, scores = DriftCheck(model), []
    for _, rows in in_batches(table, known.rows):
        scores.append(model.score(inputs := model.reader.read(rows)))
        drift.add(inputs)
    raw = np.concatenate(scores)
    names = fitting_metrics(model, grouped=known.groups is not None)
    metrics = {
        name: metric_value(name, model, known.target, raw, known.weight, known.groups, known.group_weight)
        for name in names
    }
    undefined = [_why_undefined(name, model, known) for name, value in metrics.items() if value is None]
    warnings = [*known.warnings, *undefined, *drift.warnings()]
    if model.group_weight and not group_weight:
        warnings.append(f"There is no column {model.group_weight!r}, so unlike in training all groups weigh the same.")
    return Evaluation(rows=len(raw), metrics=metrics, warnings=warnings).model_copy(update=_charts(model, known, raw))


def _why_undefined(name: str, model: Model, known: Labelled) -> str:
    domain = read_metric(name).domain
    if domain and (known.target.min() < domain[0] or known.target.max() > domain[1]):
        return f"{name} is undefined, because it needs {model.target!r} to be from {domain[0]:g} to {domain[1]:g}."
    if np.ptp(known.target[..., known.weight > 0]) == 0:
        return f"{name} is undefined, because every row that counts has the same {model.target!r}."
    return f"{name} is undefined on these rows."


def _charts(model: Model, known: Labelled, raw: Floats) -> dict[str, object]:
    if model.output in PROBABILITY_LINKS:
        return _class_charts(model, known.target, raw, known.weight)
    # Several targets have no scale in common, and a rank has none at all.
    return {} if model.output in ("values", "rank") else _value_charts(model, known.target, raw, known.weight)


def _value_charts(model: Model, target: Floats, raw: Floats, weight: Floats) -> dict[str, object]:
    predicted = model.outputs(raw)[0]
    if model.output == "quantiles":
        centre = predicted[:, np.abs(np.array(model.quantiles) - 0.5).argmin()]
        calibration = coverage_points(zip(model.quantiles, predicted.T, strict=True), target, weight)
    elif model.output == "normal":
        centre, std = predicted.T
        bounds = ((share, centre + NormalDist().inv_cdf(share) * std) for share in _NORMAL_QUANTILES)
        calibration = coverage_points(bounds, target, weight)
    else:
        centre, calibration = predicted, calibration_points(predicted, target, weight)
    return {"calibration": calibration, "residual_quantiles": residual_quantiles(target - centre, weight)}


def _class_charts(model: Model, target: Floats, raw: Floats, weight: Floats) -> dict[str, object]:
    link = PROBABILITY_LINKS[model.output]
    if model.output == "multilabel":  # Each of a row's labels counts as a row of two classes.
        link, weight = PROBABILITY_LINKS["binary"], np.tile(weight, len(target))
        target, raw = target.ravel(), raw.T.ravel()
    scores, probabilities = raw.reshape(len(raw), -1), link(raw)
    confusion = confusion_matrix(list(model.classes or (0, 1)), target, scores)
    if raw.ndim == 2:
        correct = np.asarray(predicted_classes(scores) == target, np.float64)
        return {
            "confusion_matrix": confusion,
            "calibration": calibration_points(probabilities.max(axis=1), correct, weight),
        }
    return {
        "confusion_matrix": confusion,
        "roc": roc_points(target, raw, probabilities[:, 1], weight),
        "calibration": calibration_points(probabilities[:, 1], target, weight),
    }
