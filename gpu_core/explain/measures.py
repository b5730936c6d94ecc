"""Training's metrics, computed on the host from finished scores."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import weighted_mean
from gpu_core.backends.loss_kinds import LossKind
from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.model import Model
from gpu_core.objectives.losses import LOSSES
from gpu_core.objectives.metrics import METRICS, GatheredMetric

Floats = NDArray[np.float64]


def fitting_metrics(model: Model) -> list[str]:
    """The metrics that can judge this model, its loss first."""
    return list(dict.fromkeys([model.loss, *(name for name in METRICS if model.loss in METRICS[name].losses)]))


def metric_value(name: str, model: Model, target: Floats, raw: Floats, weight: Floats) -> float | None:
    """A metric of scores shaped as `predict_raw` gives them, or None where it is undefined."""
    if name not in (fitting := fitting_metrics(model)):
        raise InvalidInput(Problem(f"{name} cannot judge a model trained with {model.loss}; use {', '.join(fitting)}."))
    total = float(weight.sum())
    if total == 0:
        return None
    metric, scores = METRICS[name], raw.reshape(len(raw), -1)
    if isinstance(metric, GatheredMetric):
        return metric.compute(target, scores.T, weight)
    mean = float((row_measures(metric.measure, model.loss, target, scores) * weight).sum()) / total
    return metric.finish(mean, _variance(target[weight > 0], weight[weight > 0]))


def row_measures(measure: MeasureKind, loss: str, target: Floats, raw: Floats) -> Floats:
    """What each row adds to a measure, before its weight. `raw` is [rows, outputs]."""
    if measure == MeasureKind.ABSOLUTE_ERROR:
        return np.abs(target - raw[:, 0])
    if measure == MeasureKind.CORRECT:
        truth = target > 0.5 if raw.shape[1] == 1 else target
        return np.asarray(predicted_classes(raw) == truth, np.float64)
    match LOSSES[loss].kind:
        case LossKind.SQUARED_ERROR:
            return np.square(target - raw[:, 0]) / 2
        case LossKind.LOGISTIC:
            return np.asarray(np.log1p(np.exp(-np.abs(raw[:, 0]))) + (np.maximum(raw[:, 0], 0) - target * raw[:, 0]))
        case LossKind.SOFTMAX:
            shifted = raw - raw.max(axis=1, keepdims=True)
            own = shifted[np.arange(len(raw)), target.astype(np.intp)]
            return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - own)


def predicted_classes(raw: Floats) -> NDArray[np.intp]:
    """One output predicts the positive class above 0; several predict the first class with the largest score."""
    return (raw[:, 0] > 0).astype(np.intp) if raw.shape[1] == 1 else np.asarray(raw.argmax(axis=1))


def _variance(target: Floats, weight: Floats) -> float:
    return weighted_mean(np.square(target - weighted_mean(target, weight)), weight)
