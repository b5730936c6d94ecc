"""How well a model predicts the labelled rows of a table."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gpu_core.explain import charts
from gpu_core.explain.batches import BatchedTable, in_batches
from gpu_core.explain.labelled import Labelled, labelled
from gpu_core.explain.measures import Floats, fitting_metrics, metric_value, predicted_classes
from gpu_core.model.drift import DriftCheck
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.model import Model

__all__ = ["Evaluation", "Labelled", "evaluate", "labelled", "metric_value"]


class Evaluation(charts.Reply):
    """A part that does not fit the model's loss is null. So is one that is undefined here, and a warning says why."""

    rows: int = Field(description="The rows that were judged: those with a label that the model knows.")
    metrics: dict[str, float | None]
    confusion_matrix: charts.ConfusionMatrix | None = None
    roc: list[charts.RocPoint] | None = None
    calibration: list[charts.CalibrationPoint] | None = Field(
        default=None, description="Of the positive class, or with MultiClass the likeliest, or of a predicted value."
    )
    residual_quantiles: list[charts.ResidualQuantile] | None = None
    warnings: list[str]


def evaluate(
    model: Model, table: BatchedTable, weight: str | None = None, among: NDArray[np.int64] | None = None
) -> Evaluation:
    """Every metric that fits the model's loss, weighted by the column `weight` and never by class weights.

    `among` holds the numbers of the rows to judge on, ascending from 0. By default, all.
    """
    known = labelled(model, table, weight, among)
    known.require_rows(model.target)
    drift, scores = DriftCheck(model), []
    for _, rows in in_batches(table, known.rows):
        scores.append(model.predict_raw(rows))
        drift.add(rows)
    raw = np.concatenate(scores)
    metrics = {name: metric_value(name, model, known.target, raw, known.weight) for name in fitting_metrics(model)}
    undefined = [
        f"{name} is undefined, because every row that counts has the same {model.target!r}."
        for name, value in metrics.items()
        if value is None
    ]
    warnings = [*known.warnings, *undefined, *drift.warnings()]
    return Evaluation(rows=len(raw), metrics=metrics, warnings=warnings).model_copy(update=_charts(model, known, raw))


def _charts(model: Model, known: Labelled, raw: Floats) -> dict[str, object]:
    target, weight = known.target, known.weight
    link = PROBABILITY_LINKS.get(model.output)
    if link is None:
        return {
            "calibration": charts.calibration_points(raw, target, weight),
            "residual_quantiles": charts.residual_quantiles(target - raw, weight),
        }
    scores, probabilities = raw.reshape(len(raw), -1), link(raw)
    confusion = charts.confusion_matrix(list(model.classes or (0, 1)), target, scores)
    if raw.ndim == 2:
        correct = np.asarray(predicted_classes(scores) == target, np.float64)
        return {
            "confusion_matrix": confusion,
            "calibration": charts.calibration_points(probabilities.max(axis=1), correct, weight),
        }
    return {
        "confusion_matrix": confusion,
        "roc": charts.roc_points(target, raw, probabilities[:, 1], weight),
        "calibration": charts.calibration_points(probabilities[:, 1], target, weight),
    }
