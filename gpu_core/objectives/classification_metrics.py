"""Metrics of a classifier. A target that is a probability counts as positive above one half."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.constants import MeasureKind
from gpu_core.backends.contracts.sorted_sums import WEIGHT_LIMIT, Curve
from gpu_core.backends.fixed_point import scale_for
from gpu_core.exact import exact_log, exps
from gpu_core.objectives.loss import Output
from gpu_core.objectives.metric import (
    MANY_CLASSES,
    TWO_CLASSES,
    Measure,
    Metric,
    ScoredRows,
    SortedMetric,
    SummedMetric,
)

# Each class takes two passes over the rows, so with more than this it is quicker to gather the scores.
_MOST_SUMMED_CLASSES = 8

Costs = Annotated[tuple[float, ...], BeforeValidator(lambda text: text.split("/") if isinstance(text, str) else text)]


class PerClassMetric(Metric):
    """A metric of one positive class. With several classes or labels, `class` is that one's number."""

    own_class: int | None = Field(default=None, ge=0, alias="class")

    outputs = TWO_CLASSES | MANY_CLASSES | {"multilabel"}

    def is_per_class(self, output: Output) -> bool:
        return output not in TWO_CLASSES and self.own_class is None

    def parameter_problem(self, output: Output, dimensions: int) -> str | None:
        if self.own_class is not None and output in TWO_CLASSES:
            return "With two classes it judges the positive one: leave class out, and choose with positive_label."
        if self.is_per_class(output) or (self.own_class or 0) >= dimensions:
            return f"It has a value for each class: choose one with class=0 to class={dimensions - 1}."
        return super().parameter_problem(output, dimensions)

    def is_positive(self, scored: ScoredRows) -> NDArray[np.bool_]:
        if scored.output in MANY_CLASSES:
            return np.asarray(scored.target == self.own_class)
        return np.asarray(scored.targets[self.own_class or 0] > 0.5)


class _ThresholdMetric(Metric):
    """A metric of predicted classes: a row is predicted positive if its probability is above `proba_border`."""

    proba_border: float = Field(default=0.5, gt=0, lt=1)

    maximised = True

    @property
    def border(self) -> float:
        """The raw score above which a row is predicted positive."""
        return exact_log(self.proba_border / (1 - self.proba_border))

    def parameter_problem(self, output: Output, dimensions: int) -> str | None:
        if self.proba_border != 0.5 and output in MANY_CLASSES:
            return "proba_border would have no effect: of several classes, the likeliest is predicted."
        return None


def _classes(rows: ScoredRows) -> NDArray[np.intp]:
    return (rows.target if len(rows.raw) > 1 else rows.target > 0.5).astype(np.intp)


def _class_shares(classes: NDArray[np.intp], weight: Floats, rows: ScoredRows) -> Floats:
    """Each class's share of the rows' total weight, counting `weight` for each row."""
    return np.asarray(np.bincount(classes, weight, max(2, len(rows.raw))) / rows.weight.sum())


class ConfusionMetric(_ThresholdMetric):
    """A metric of the confusion matrix that needs only its diagonal, its row sums and its column sums."""

    outputs = TWO_CLASSES | MANY_CLASSES

    @abstractmethod
    def from_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        """The metric, from each class's share of the weight: rightly predicted, actual and predicted."""

    def summed(self, rows: ScoredRows) -> SummedMetric | None:
        if rows.output == "multilabel" or len(rows.raw) > _MOST_SUMMED_CLASSES:
            return None
        actual = _class_shares(_classes(rows), rows.weight, rows)
        kinds, count = (MeasureKind.TRUE_POSITIVE, MeasureKind.PREDICTED), len(actual)
        measures = [Measure(kind, None, (self.border, k)) for kind in kinds for k in range(count)]
        return SummedMetric(
            measures, lambda means: self.from_totals(np.array(means[:count]), actual, np.array(means[count:]))
        )

    def evaluate(self, scored: ScoredRows) -> float | None:
        actual, weight = _classes(scored), scored.weight
        predicted = scored.raw.argmax(axis=0) if len(scored.raw) > 1 else (scored.score > self.border).astype(np.intp)
        hits = _class_shares(actual, weight * (actual == predicted), scored)
        return self.from_totals(hits, _class_shares(actual, weight, scored), _class_shares(predicted, weight, scored))


class Accuracy(ConfusionMetric):
    """The share of rows that are predicted right. A row of several labels is right only if all of them are."""

    type: Literal["Classic"] = "Classic"

    outputs = ConfusionMetric.outputs | {"multilabel"}
    measured_in = "share"

    def summed(self, rows: ScoredRows) -> SummedMetric | None:
        return (
            None
            if rows.output == "multilabel"
            else SummedMetric([Measure(MeasureKind.CORRECT, None, (self.border, 0))])
        )

    def evaluate(self, scored: ScoredRows) -> float | None:
        if scored.output == "multilabel":
            return scored.mean(((scored.raw > self.border) == (scored.targets > 0.5)).all(axis=0))
        return super().evaluate(scored)

    def from_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float:
        return float(hits.sum() / actual.sum())


class BalancedAccuracy(ConfusionMetric):
    """The mean recall of the classes that have rows."""

    measured_in = "share"

    def from_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        present = actual > 0
        return float((hits[present] / actual[present]).mean()) if present.sum() > 1 else None


class MCC(ConfusionMetric):
    """Matthews' correlation of the actual and the predicted classes. One prediction for all rows has none."""

    def from_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        if np.count_nonzero(actual) < 2:
            return None
        right, actual, predicted = hits.sum() / actual.sum(), actual / actual.sum(), predicted / predicted.sum()
        spread = (actual * (1 - actual)).sum() * (predicted * (1 - predicted)).sum()
        return float(right - (actual * predicted).sum()) / math.sqrt(spread) if spread > 0 else 0.0


class TotalF1(ConfusionMetric):
    """F1 averaged over the classes."""

    average: Literal["Weighted", "Macro", "Micro"] = "Weighted"

    def from_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float:
        if self.average == "Micro":
            return float(hits.sum() / actual.sum())
        seen = actual + predicted > 0
        scores = 2 * hits[seen] / (actual + predicted)[seen]
        return float(scores.mean() if self.average == "Macro" else (scores * actual[seen]).sum() / actual.sum())


class _PerClassConfusionMetric(PerClassMetric, ConfusionMetric):
    """A metric of one class's entries in the confusion matrix. It is undefined if the class has no rows."""

    @abstractmethod
    def from_class_totals(self, hits: float, actual: float, predicted: float) -> float: ...

    def evaluate(self, scored: ScoredRows) -> float | None:
        if scored.output != "multilabel":
            return super().evaluate(scored)
        actual, predicted = self.is_positive(scored), scored.raw[self.own_class] > self.border
        return self._defined(
            *(scored.mean(rows.astype(np.float64)) for rows in (actual & predicted, actual, predicted))
        )

    def from_totals(self, hits: Floats, actual: Floats, predicted: Floats) -> float | None:
        own = 1 if self.own_class is None else self.own_class
        return self._defined(hits[own], actual[own], predicted[own])

    def _defined(self, hits: float, actual: float, predicted: float) -> float | None:
        return float(self.from_class_totals(hits, actual, predicted)) if actual > 0 else None


class Precision(_PerClassConfusionMetric):
    """The share of predicted positives that are right. With none it is 0, so such a model is never the best."""

    measured_in = "share"

    def from_class_totals(self, hits: float, actual: float, predicted: float) -> float:
        return hits / predicted if predicted > 0 else 0.0


class Recall(_PerClassConfusionMetric):
    """The share of actual positives that are found."""

    measured_in = "share"

    def from_class_totals(self, hits: float, actual: float, predicted: float) -> float:
        return hits / actual


class F1(_PerClassConfusionMetric):
    """The harmonic mean of precision and recall."""

    def from_class_totals(self, hits: float, actual: float, predicted: float) -> float:
        return 2 * hits / (actual + predicted)


class BrierScore(Metric):
    """The mean squared error of the positive class's probability."""

    outputs = TWO_CLASSES

    def summed(self, rows: ScoredRows) -> SummedMetric:
        return SummedMetric([Measure(MeasureKind.PROBABILITY_ERROR)])

    def evaluate(self, scored: ScoredRows) -> float:
        return scored.mean(np.square(scored.target - 1 / (1 + exps(-scored.score))))


def _curve(rows: Longs, coefficients: Floats, share: Floats, weight: Floats, of_precision: bool) -> Iterator[Curve]:
    """The curve of these rows, which are positive by their `share`, unless one side has no weight."""
    positive = weight * share
    sides = positive, weight - positive
    # Each side has its own scale, so that a rare one keeps its digits.
    scales = [scale_for(float(side.sum()), WEIGHT_LIMIT) for side in sides]
    weights = np.array([np.rint(side * scale) for side, scale in zip(sides, scales, strict=True)], np.int64)
    true, false = weights.sum(axis=1).tolist()
    if true and false:
        whole = 2.0 * true if of_precision else 2 * true * false / WEIGHT_LIMIT
        yield Curve(rows.astype(np.uint32), coefficients, weights, (1 / scales[0], 1 / scales[1]), of_precision, whole)


def _curve_of_class(rows: ScoredRows, own_class: int | None, share: Floats, of_precision: bool) -> Iterator[Curve]:
    """The curve of all rows by one raw score."""
    coefficients = 1.0 * (np.arange(len(rows.raw)) == (own_class or 0))
    return _curve(np.arange(len(share)), coefficients, share, rows.weight, of_precision)


class AUC(PerClassMetric, SortedMetric):
    """The chance that a positive row outscores a negative one, a tie counting half.

    Mu (Kleiman and Page, 2019) is its mean over the pairs of classes, each ordered by the difference of their scores.
    """

    type: Literal["Classic", "Mu", "OneVsAll"] | None = None
    misclass_cost_matrix: Costs | None = None

    def _type_for(self, output: Output) -> str:
        whole = output in MANY_CLASSES and self.own_class is None
        return self.type or ("Classic" if output in TWO_CLASSES else "Mu" if whole else "OneVsAll")

    def is_per_class(self, output: Output) -> bool:
        return self._type_for(output) == "OneVsAll" and super().is_per_class(output)

    def parameter_problem(self, output: Output, dimensions: int) -> str | None:
        kind, costs = self._type_for(output), self.misclass_cost_matrix
        types = ["Classic"] if output in TWO_CLASSES else ["Mu", "OneVsAll"] if output in MANY_CLASSES else ["OneVsAll"]
        if kind not in types:
            return f"Its type must be {' or '.join(types)} for this model."
        if kind == "Mu" and self.own_class is not None:
            return "Mu is over all classes. For one class, use type=OneVsAll."
        if costs and (kind != "Mu" or len(costs) != dimensions**2 or any(costs[:: dimensions + 1])):
            return "misclass_cost_matrix needs type=Mu, and a cost for each two classes, with zeros on the diagonal."
        return super().parameter_problem(output, dimensions)

    def sorted_sums(self, rows: ScoredRows) -> Iterator[Curve]:
        if self._type_for(rows.output) == "Mu":
            return self._curves_of_pairs(rows)
        share = rows.target if rows.output in TWO_CLASSES else self.is_positive(rows).astype(np.float64)
        return _curve_of_class(rows, self.own_class, share, of_precision=False)

    def _curves_of_pairs(self, rows: ScoredRows) -> Iterator[Curve]:
        classes = len(rows.raw)
        costs = np.reshape(self.misclass_cost_matrix or 1 - np.eye(classes), (classes, classes))
        members = [np.flatnonzero((rows.target == k) & (rows.weight > 0)) for k in range(classes)]
        for first, second in combinations([k for k in range(classes) if len(members[k])], 2):
            own = np.append(members[first], members[second])
            share = 1.0 * (rows.target[own] == second)
            yield from _curve(own, costs[first] - costs[second], share, rows.weight[own], of_precision=False)


class PRAUC(PerClassMetric, SortedMetric):
    """The area under precision over recall, by trapezoids, from a precision of 1 at no recall."""

    type: Literal["Classic", "OneVsAll"] | None = None

    def parameter_problem(self, output: Output, dimensions: int) -> str | None:
        fitting = "Classic" if output in TWO_CLASSES else "OneVsAll"
        if self.type not in (None, fitting):
            return f"Its type must be {fitting} for this model."
        return super().parameter_problem(output, dimensions)

    def sorted_sums(self, rows: ScoredRows) -> Iterator[Curve]:
        return _curve_of_class(rows, self.own_class, self.is_positive(rows).astype(np.float64), of_precision=True)
