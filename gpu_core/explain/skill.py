"""What a constant guess scores on labelled rows, and how far a model gets from there to a perfect score."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.errors import PluginError
from gpu_core.explain.labelled import LabelledRows
from gpu_core.explain.metrics import best_constant, metric_value, perfect_scores, scored_by
from gpu_core.model.calibration import NO_CALIBRATION
from gpu_core.model.ensemble import Ensemble
from gpu_core.objectives.classification_metrics import PRAUC
from gpu_core.objectives.labels import Label
from gpu_core.objectives.metrics import LossMetric, read_metric
from gpu_core.objectives.ranking import PairLogit, QuerySoftMax
from gpu_core.objectives.ranking_metrics import RankMetric
from gpu_core.objectives.regression import RMSEWithUncertainty

# Random orders are drawn until they hold this many rows together, or are this many.
_SHUFFLED_ROWS = 1_000_000
_MOST_SHUFFLES = 100
_ROUNDING = 1e-9
# These go on falling as scores move past `perfect_scores`.
_NO_PERFECT_SCORE = (RMSEWithUncertainty, PairLogit, QuerySoftMax)


class ConstantGuess:
    """The constant that does best on some rows by the first of a model's metrics, which is its loss if that is known.

    A plug-in may fail on scores that no model gave it. That leaves a score unknown, and is no error.
    """

    def __init__(self, model: Ensemble, data: LabelledRows, metrics: Sequence[str]) -> None:
        # Without the model's threshold, the classes' shares predict the commonest class.
        self._model, self._data = replace(model, calibration=NO_CALIBRATION), data
        self._perfect = perfect_scores(model, data.target)
        self._raw: Floats | None = None
        for name in metrics:
            with suppress(PluginError):
                self._raw = best_constant(name, self._model, data.target, data.weight)
                break

    def prediction(self) -> Label | list[int | float] | None:
        """The constant, as `predict` would give it."""
        if self._raw is None or self._model.output == "rank":
            return None
        predictions: list[Label | list[int | float]] = self._model.outputs(self._raw[:1])[0].tolist()
        return predictions[0]

    def compare(self, name: str, value: float) -> tuple[float | None, float | None]:
        """The constant's score by a metric, and the skill score of a model that has this `value`."""
        metric, constant = read_metric(name), self._constant_score(name)
        if constant is None or (isinstance(metric, LossMetric) and isinstance(metric.loss, _NO_PERFECT_SCORE)):
            return constant, None
        perfect = None if self._has_one_target() else self._score(name, self._perfect)
        sign = 1 if metric.larger_is_better else -1
        if perfect is None or sign * (perfect - constant) <= _ROUNDING * abs(constant):
            return constant, None
        return constant, (value - constant) / (perfect - constant)

    def _has_one_target(self) -> bool:
        """Whether the constant is itself perfect, so that only rounding tells the two apart."""
        return not np.ptp(self._data.target[..., self._data.weight > 0], axis=-1).any()

    def _constant_score(self, name: str) -> float | None:
        metric, data = read_metric(name), self._data
        if isinstance(metric, RankMetric):
            return self._random_order_score(name)
        if self._raw is None:
            return None
        if isinstance(metric, PRAUC):  # Its trapezoid would give tied rows an area of over one half.
            rows = metric.counted(scored_by(self._model, data.target, self._raw, data.weight))
            return None if rows is None else rows.mean(metric.is_positive(rows).astype(np.float64))
        return self._score(name, self._raw)

    def _random_order_score(self, name: str) -> float | None:
        """The mean over random orders. The metric would put a constant's tied rows in their worst order."""
        random, rows = np.random.default_rng(0), len(self._data.weight)
        shuffles = min(_MOST_SHUFFLES, -(-_SHUFFLED_ROWS // rows))
        scores = [score for _ in range(shuffles) if (score := self._score(name, random.random(rows))) is not None]
        return float(np.mean(scores)) if scores else None

    def _score(self, name: str, raw: Floats) -> float | None:
        data = self._data
        try:
            return metric_value(name, self._model, data.target, raw, data.weight, data.groups, data.group_weight)
        except PluginError:
            return None
