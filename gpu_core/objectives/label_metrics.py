"""Metrics of predicted classes. A target that is a probability counts as positive above one half."""

import math
from abc import abstractmethod
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.exact import exact_log
from gpu_core.objectives.exact_arrays import exps
from gpu_core.objectives.loss import Floats, Output
from gpu_core.objectives.metric import MANY_CLASSES, TWO_CLASSES, Measure, Metric, Summed
from gpu_core.objectives.scored import Scored

# Each class takes two passes over the rows, so with more than this it is quicker to gather the scores.
_MOST_SUMMED_CLASSES = 8


class OfOneClass(Metric):
    """With several classes or labels, `class` is the number of the one that counts as positive."""

    own_class: int | None = Field(default=None, ge=0, alias="class")

    outputs = TWO_CLASSES | MANY_CLASSES | {"multilabel"}

    def is_per_class(self, output: Output) -> bool:
        return output not in TWO_CLASSES and self.own_class is None

    def objection(self, output: Output, dimensions: int) -> str | None:
        if self.own_class is not None and output in TWO_CLASSES:
            return "With two classes it judges the positive one: leave class out, and choose with positive_label."
        if self.is_per_class(output) or (self.own_class or 0) >= dimensions:
            return f"It has a value for each class: choose one with class=0 to class={dimensions - 1}."
        return super().objection(output, dimensions)

    def is_positive(self, scored: Scored) -> NDArray[np.bool_]:
        if scored.output in MANY_CLASSES:
            return np.asarray(scored.target == self.own_class)
        return np.asarray(scored.targets[self.own_class or 0] > 0.5)


class _Deciding(Metric):
    proba_border: float = Field(default=0.5, gt=0, lt=1)

    maximised = True

    @property
    def border(self) -> float:
        """The raw score above which a row is called positive."""
        return exact_log(self.proba_border / (1 - self.proba_border))

    def objection(self, output: Output, dimensions: int) -> str | None:
        if self.proba_border != 0.5 and output in MANY_CLASSES:
            return "proba_border would have no effect: of several classes, the likeliest is predicted."
        return None


def _classes(rows: Scored) -> NDArray[np.intp]:
    return (rows.target if len(rows.raw) > 1 else rows.target > 0.5).astype(np.intp)


def _shares(classes: NDArray[np.intp], weight: Floats, rows: Scored) -> Floats:
    return np.asarray(np.bincount(classes, weight, max(2, len(rows.raw))) / rows.weight.sum())


class ConfusionMetric(_Deciding):
    """A function of three weights for each class, which are all that these metrics need of a confusion matrix."""

    outputs = TWO_CLASSES | MANY_CLASSES

    @abstractmethod
    def of_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None: ...

    def summed(self, rows: Scored) -> Summed | None:
        if rows.output == "multilabel" or len(rows.raw) > _MOST_SUMMED_CLASSES:
            return None
        actual = _shares(_classes(rows), rows.weight, rows)
        kinds, count = (MeasureKind.HIT, MeasureKind.CALLED), len(actual)
        measures = [Measure(kind, None, (self.border, k)) for kind in kinds for k in range(count)]
        return Summed(measures, lambda means: self.of_totals(np.array(means[:count]), actual, np.array(means[count:])))

    def measure(self, scored: Scored) -> float | None:
        actual, weight = _classes(scored), scored.weight
        predicted = scored.raw.argmax(axis=0) if len(scored.raw) > 1 else (scored.score > self.border).astype(np.intp)
        hits = _shares(actual, weight * (actual == predicted), scored)
        return self.of_totals(hits, _shares(actual, weight, scored), _shares(predicted, weight, scored))


class Accuracy(ConfusionMetric):
    """A row of several labels is right only if all of them are."""

    type: Literal["Classic"] = "Classic"

    outputs = ConfusionMetric.outputs | {"multilabel"}

    def summed(self, rows: Scored) -> Summed | None:
        return None if rows.output == "multilabel" else Summed([Measure(MeasureKind.CORRECT, None, (self.border, 0))])

    def measure(self, scored: Scored) -> float | None:
        if scored.output == "multilabel":
            return scored.mean(((scored.raw > self.border) == (scored.targets > 0.5)).all(axis=0))
        return super().measure(scored)

    def of_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float:
        return float(hits.sum() / actual.sum())


class BalancedAccuracy(ConfusionMetric):
    """The mean recall of the classes that have rows."""

    def of_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        present = actual > 0
        return float((hits[present] / actual[present]).mean()) if present.sum() > 1 else None


class MCC(ConfusionMetric):
    """Matthews' correlation of the actual and the predicted classes. One prediction for all rows has none."""

    def of_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        if np.count_nonzero(actual) < 2:
            return None
        right, actual, predicted = hits.sum() / actual.sum(), actual / actual.sum(), predicted / predicted.sum()
        spread = (actual * (1 - actual)).sum() * (predicted * (1 - predicted)).sum()
        return float(right - (actual * predicted).sum()) / math.sqrt(spread) if spread > 0 else 0.0


class TotalF1(ConfusionMetric):
    average: Literal["Weighted", "Macro", "Micro"] = "Weighted"

    def of_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float:
        if self.average == "Micro":
            return float(hits.sum() / actual.sum())
        seen = actual + predicted > 0
        scores = 2 * hits[seen] / (actual + predicted)[seen]
        return float(scores.mean() if self.average == "Macro" else (scores * actual[seen]).sum() / actual.sum())


class _Retrieval(OfOneClass, ConfusionMetric):
    @abstractmethod
    def of_class(self, hits: float, actual: float, predicted: float) -> float: ...

    def measure(self, scored: Scored) -> float | None:
        if scored.output != "multilabel":
            return super().measure(scored)
        actual, predicted = self.is_positive(scored), scored.raw[self.own_class] > self.border
        return self._defined(
            *(scored.mean(rows.astype(np.float64)) for rows in (actual & predicted, actual, predicted))
        )

    def of_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        own = 1 if self.own_class is None else self.own_class
        return self._defined(hits[own], actual[own], predicted[own])

    def _defined(self, hits: float, actual: float, predicted: float) -> float | None:
        return float(self.of_class(hits, actual, predicted)) if actual > 0 else None


class Precision(_Retrieval):
    """It is 0 if no row is called positive, so that such a model is never the best iteration."""

    def of_class(self, hits: float, actual: float, predicted: float) -> float:
        return hits / predicted if predicted > 0 else 0.0


class Recall(_Retrieval):
    def of_class(self, hits: float, actual: float, predicted: float) -> float:
        return hits / actual


class F1(_Retrieval):
    def of_class(self, hits: float, actual: float, predicted: float) -> float:
        return 2 * hits / (actual + predicted)


class BrierScore(Metric):
    """The mean squared error of the positive class's probability."""

    outputs = TWO_CLASSES

    def summed(self, rows: Scored) -> Summed:
        return Summed([Measure(MeasureKind.PROBABILITY_ERROR)])

    def measure(self, scored: Scored) -> float:
        return scored.mean(np.square(scored.target - 1 / (1 + exps(-scored.score))))
