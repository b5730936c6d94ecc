"""Metrics of served rows: on their labels, as a classifier's own probabilities imply them, and beside the holdout's."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, sqrt
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from app.monitoring import log
from app.monitoring.schemas import Metrics
from app.monitoring.tables import Vector
from gpu_core import Model
from gpu_core.api.options import read_metric
from gpu_core.api.scoring import PROBABILITY_LINKS, applicable_metrics, metric_value, primary_metric, read_labelled

_FEWEST_ROWS = 50
_RESAMPLES = 40
_MOST_RESAMPLED_ROWS = 50_000
_STANDARD_ERRORS = 3
_LEAST_LOSS = 0.05  # of the holdout's value
_MOST_ESTIMATED_CELLS = 2_000_000


class Holdout(BaseModel):
    """What a model's held-out rows promised."""

    metrics: Metrics
    rows: int  # 0 if unknown


@dataclass(frozen=True)
class Labelled:
    """Rows whose labels a model knows, with raw scores for them."""

    model: Model
    rows: NDArray[np.int64]  # their places in the table that they came from
    target: Vector
    raw: Vector
    groups: NDArray[np.int64] | None

    @classmethod
    def of(cls, model: Model, table: pa.Table, raw: Vector, among: NDArray[np.int64] | None = None) -> Self:
        found = read_labelled(model, table, among=among)
        return cls(model, found.rows, found.target, raw[found.rows], found.groups)

    def take(self, chosen: NDArray[np.bool_]) -> "Labelled":
        groups = None if self.groups is None else self.groups[chosen]
        return Labelled(self.model, self.rows[chosen], self.target[..., chosen], self.raw[chosen], groups)

    def metrics(self, names: Sequence[str] | None = None, weight: Vector | None = None) -> Metrics:
        """These metrics, or all that suit the model. There are none without rows."""
        if not len(self.rows):
            return {}
        weight = np.ones(len(self.rows)) if weight is None else weight
        names = applicable_metrics(self.model, self.groups is not None) if names is None else names
        values = (metric_value(name, self.model, self.target, self.raw, weight, self.groups, weight) for name in names)
        return {
            name: value if value is not None and isfinite(value) else None
            for name, value in zip(names, values, strict=True)
        }


def judging_metric(model: Model) -> str | None:
    """The metric that a model is judged by. If that needs a plug-in that is absent, the next that suits."""
    suitable = applicable_metrics(model, model.output == "rank")
    return primary_metric(model) if primary_metric(model) in suitable else next(iter(suitable), None)


def holdout_of(model: Model, eval_predictions: pa.Table | None) -> Holdout:
    """The holdout's metrics. With its predictions they are computed as live ones are, without weights."""
    stored: Metrics = model.metrics.get("eval", {})
    if eval_predictions is None:
        return Holdout(metrics=stored, rows=0)
    if model.output == "rank":  # The predictions have no groups.
        return Holdout(metrics=stored, rows=len(eval_predictions))
    targets = log.as_numbers(eval_predictions["target"]).T if len(model.targets) > 1 else [eval_predictions["target"]]
    table = pa.table(dict(zip(model.targets, targets, strict=True)))
    labelled = Labelled.of(model, table, log.as_numbers(eval_predictions["raw"]))
    return Holdout(metrics=labelled.metrics(), rows=len(labelled.rows))


def is_clearly_worse(labelled: Labelled, metric: str, holdout: Holdout) -> bool | None:
    """Whether the rows do worse than the holdout, by enough to matter and by more than chance. None if too few."""
    value, promised = labelled.metrics([metric]).get(metric), holdout.metrics.get(metric)
    if value is None or promised is None or len(labelled.rows) < _FEWEST_ROWS:
        return None
    loss = promised - value if read_metric(metric).larger_is_better else value - promised
    if loss <= _LEAST_LOSS * abs(promised):
        return False
    return loss > _STANDARD_ERRORS * _deviation(labelled, metric) * sqrt(
        1 / len(labelled.rows) + 1 / (holdout.rows or np.inf)
    )


def _deviation(labelled: Labelled, metric: str) -> float:
    """The metric's standard error times the root of the rows, by resampling rows, or groups if there are any."""
    random, count = np.random.default_rng(0), len(labelled.rows)
    units = np.arange(count) if labelled.groups is None else labelled.groups
    sampled = (random.random(units.max() + 1) < _MOST_RESAMPLED_ROWS / count)[units]
    labelled, units = labelled.take(sampled), units[sampled]
    weights = (random.exponential(size=units.max() + 1)[units] for _ in range(_RESAMPLES))
    values = [labelled.metrics([metric], weight)[metric] for weight in weights]
    return float(np.nanstd(np.array(values, float))) * sqrt(len(units))


def most_estimated_rows(model: Model) -> int:
    """How many raw scores `estimated_metrics` should be given at most. 0 if the model has no classes."""
    return _MOST_ESTIMATED_CELLS // max(5, len(model.classes)) ** 2 + 1 if model.classes else 0


def estimated_metrics(model: Model, raw: Vector) -> Metrics:
    """A classifier's metrics if its probabilities are right: each row counts for each class, by its probability."""
    probabilities = model.corrected(PROBABILITY_LINKS[model.output](raw))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    rows, classes = probabilities.shape
    target = np.tile(np.arange(classes, dtype=np.float64), rows)
    imagined = Labelled(model, np.arange(len(target)), target, np.repeat(raw, classes, axis=0), None)
    return imagined.metrics(weight=probabilities.ravel())
