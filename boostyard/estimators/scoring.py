"""Scoring new rows with a range of a model's trees, in each of CatBoost's prediction types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core import Model
from gpu_core.api.scoring import PROBABILITY_LINKS

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows as a model takes them, with any baseline that their pool had."""

    model: Model
    table: object
    baseline: Floats | None = None  # [rows, outputs], with classes in sorted order
    is_single: bool = False  # It was one flat row, and so its prediction has no axis of rows.

    def raw(self, ntree_start: int = 0, ntree_end: int = 0) -> Floats:
        """The raw scores of the trees from `ntree_start` up to `ntree_end`, where 0 stands for all."""
        if ntree_start == ntree_end == 0:
            return self._with_baseline(self.model.predict_raw(self.table))
        return next(self.staged_raw(ntree_start, tree_counts(self.model, ntree_start, ntree_end, 1)[-1:]))

    def staged_raw(self, start: int, ends: Sequence[int]) -> Iterator[Floats]:
        return map(self._with_baseline, self.model.staged_predict_raw(self.table, ends, start))

    def shaped(self, predictions: NDArray[Any]) -> Any:
        return predictions[0] if self.is_single else predictions

    def _with_baseline(self, raw: Floats) -> Floats:
        if self.baseline is None:
            return raw
        if self.baseline.shape[1] != self.model.dimensions:
            raise ValueError(f"baseline has {self.baseline.shape[1]} columns, but needs {self.model.dimensions}.")
        return raw + (self.baseline[:, 0] if raw.ndim == 1 else self.baseline[:, np.argsort(output_order(self.model))])


def tree_counts(model: Model, ntree_start: int, ntree_end: int, eval_period: int) -> list[int]:
    """Where each stage of a staged prediction ends: every `eval_period` trees, and at the range's end."""
    end = min(ntree_end or model.tree_count, model.tree_count)
    if not 0 <= ntree_start < end:
        raise ValueError(f"No tree lies from {ntree_start=} up to {ntree_end=}: the model has {model.tree_count}.")
    if eval_period < 1:
        raise ValueError(f"eval_period must be at least 1, not {eval_period}.")
    return [*range(ntree_start + eval_period, end, eval_period), end]


def predictions(model: Model, raw: Floats, prediction_type: str | None) -> NDArray[Any]:
    """What raw scores stand for. With no type, that is values on the target's scale. Classes are in sorted order."""
    has_classes = model.output in PROBABILITY_LINKS
    match prediction_type:
        case None if not has_classes:
            return model.outputs(raw)[0]
        case "RawFormulaVal":
            return raw if raw.ndim == 1 else raw[:, output_order(model)]
        case "Exponent":
            return np.asarray(np.exp(predictions(model, raw, "RawFormulaVal")))
        case "Class" | None if model.output == "multilabel":
            return model.outputs(raw)[0]
        case "Class" | None if has_classes:
            return np.array(classes_of(model))[model.predicted_classes(raw)]
        case "Probability" if has_classes:
            return probabilities(model, raw)
        case "LogProbability" if has_classes:
            return np.asarray(np.log(probabilities(model, raw)))
        case "RMSEWithUncertainty" if model.output == "normal":
            return np.asarray(model.outputs(raw)[0] ** [1, 2])  # This type has the variance.
    own = ["Class", "Probability", "LogProbability"] * has_classes + ["RMSEWithUncertainty"] * (
        model.output == "normal"
    )
    choices = ", ".join([*own, "RawFormulaVal", "Exponent"])
    raise ValueError(f"A model trained with {model.loss} has no {prediction_type=}. Choose from {choices}.")


def probabilities(model: Model, raw: Floats, *, corrected: bool = False) -> Floats:
    return model.probabilities(raw, corrected=corrected)[:, np.argsort(classes_of(model))]


def classes_of(model: Model) -> Sequence[Any]:
    """The classes in the model's order. Without labels they are numbered."""
    return model.classes or range(max(model.dimensions, 2))


def output_order(model: Model) -> NDArray[np.intp]:
    """The model's outputs, in the sorted order of their classes if they have any."""
    return np.argsort(classes_of(model)) if model.dimensions > 1 else np.zeros(1, np.intp)
