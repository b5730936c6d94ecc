"""Metrics of a trained model's raw scores, and the best constant prediction to compare them with."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.ensemble import Ensemble
from gpu_core.objectives.classification_metrics import ConfusionMetric
from gpu_core.objectives.groups import Groups
from gpu_core.objectives.metric import ScoredRows
from gpu_core.objectives.metrics import metric_mismatch, read_metric
from gpu_core.objectives.regression import weighted_quantile

# The metrics that need no parameter, and are defined on any target that varies.
_USUAL_METRICS = (
    *("RMSE", "MAE", "R2", "MAPE", "SMAPE", "MedianAbsoluteError", "MultiRMSE", "CrossEntropy"),
    *("Accuracy", "BalancedAccuracy", "Precision", "Recall", "F1", "TotalF1", "MCC", "BrierScore", "AUC", "PRAUC"),
    *("NDCG", "NDCG:top=10", "MAP", "MRR"),
)

_LEAST_LOG_ARGUMENT = 1e-15  # keeps the logarithm of a share or a mean of 0 finite
# Scores this close have an order, and yet a loss of groups cannot tell them from a constant.
_TIE_BREAK = 1e-12
_GOLDEN_RATIO = 0.6180339887498949
_SEARCH_STEPS = 40


def metric_value(
    name: str,
    model: Ensemble,
    target: Floats,
    raw: Floats,
    weight: Floats,
    groups: NDArray[np.int64] | None = None,
    group_weight: Floats | None = None,
) -> float | None:
    """A metric's value, or None where it is undefined. `groups` and `group_weight` have an entry for each row."""
    if reason := why_unfit(name, model, groups is not None):
        raise InvalidInput(Problem(reason))
    metric = read_metric(name)
    if (
        model.threshold is not None
        and isinstance(metric, ConfusionMetric)
        and "proba_border" not in metric.model_fields_set
    ):
        metric = metric.model_copy(update={"proba_border": model.threshold})
    if groups is None or not metric.needs_groups or not len(groups):
        return metric.compute(scored_by(model, target, raw, weight))
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1, append=-1))
    gathered = Groups(starts, np.ones(len(starts) - 1) if group_weight is None else group_weight[order[starts[:-1]]])
    return metric.compute(scored_by(model, target[order], raw[order], weight[order]).in_groups(gathered))


def applicable_metrics(model: Ensemble, grouped: bool = False) -> list[str]:
    """The model's loss, the metrics that it was trained with, and the usual ones for its kind."""
    own = (model.loss, model.params.get("eval_metric", model.loss), *model.params.get("custom_metric", ()))
    return [name for name in dict.fromkeys((*own, *_USUAL_METRICS)) if not why_unfit(name, model, grouped)]


def why_unfit(name: str, model: Ensemble, grouped: bool = False) -> str | None:
    """Why a metric cannot be computed for this model, or None if it can."""
    try:
        return metric_mismatch(name, model.loss, model.output, model.dimensions, grouped)
    except ValueError as error:  # as when its plug-in is not installed here
        return f"{name} cannot be computed: {error}"


def scored_by(model: Ensemble, target: Floats, raw: Floats, weight: Floats) -> ScoredRows:
    """What a metric is computed from, given targets [rows] or [T, rows] and scores shaped as `predict_raw`'s are."""
    return ScoredRows(model.output, np.atleast_2d(target), np.atleast_2d(raw.T), weight)


def primary_metric(model: Ensemble) -> str:
    """The metric that a model is compared by: its loss, or if that has no value, its `eval_metric`."""
    by_loss = model.output != "rank" or not why_unfit(model.loss, model, grouped=True)
    return model.loss if by_loss else str(model.params.get("eval_metric", "NDCG"))


def best_constant(metric: str, model: Ensemble, target: Floats, weight: Floats) -> Floats:
    """The raw scores of the constant prediction that does best by this metric on these very rows."""
    if read_metric(metric).needs_groups:  # Metrics put tied rows in their worst order, which any model would beat.
        return _TIE_BREAK * np.random.default_rng(0).random(len(weight))
    shape = (len(weight),) if model.dimensions == 1 else (len(weight), model.dimensions)
    if not weight.any():
        return np.zeros(shape)
    sign = -1 if read_metric(metric).larger_is_better else 1

    def cost(constant: Floats | float) -> float:
        value = metric_value(metric, model, target, np.full(shape, constant), weight)
        return np.inf if value is None else sign * value

    return np.full(shape, min(_constants_to_try(model, target, weight, cost), key=cost))


def perfect_scores(model: Ensemble, target: Floats) -> Floats:
    """The raw scores that predict these very targets."""
    match model.output:
        case "value" | "values" | "rank":
            return target.T
        case "log_value":
            return _log(target)
        case "quantiles" | "normal":  # A standard deviation has no perfect value, so it gets any.
            return np.repeat(target[:, None], model.dimensions, axis=1)
        case "multiclass" | "one_vs_all":
            target = 1.0 * (np.arange(model.dimensions)[:, None] == target)
    return (_log(target) - _log(1 - target)).T


def _constants_to_try(
    model: Ensemble, target: Floats, weight: Floats, cost: Callable[[float], float]
) -> Iterator[Floats | float]:
    mean = np.average(target, axis=-1, weights=weight)
    match model.output:
        case "value" | "log_value":
            score = _log if model.output == "log_value" else np.asarray
            yield from (score(mean), score(weighted_quantile(target, weight, 0.5)))
            yield _golden_section_search(cost, float(score(target.min())), float(score(target.max())))
        case "values":
            yield mean
        case "quantiles":
            yield np.array([weighted_quantile(target, weight, alpha) for alpha in model.quantiles])
        case "normal":
            for centre in (mean, weighted_quantile(target, weight, 0.5)):
                yield np.array([centre, np.log(max(np.average(np.square(target - centre), weights=weight), 1e-60)) / 2])
        case "multiclass" | "one_vs_all":
            shares = np.bincount(target.astype(np.intp), weight, minlength=model.dimensions) / weight.sum()
            yield _log(shares) if model.output == "multiclass" else _log(shares) - _log(1 - shares)
        case _:
            # By a metric of labels, such as F1, it may be best to call every row positive however few are.
            yield from (_log(mean) - _log(1 - mean), model.raw_threshold + 1, model.raw_threshold - 1)


def _log(values: Floats | float) -> Floats:
    return np.asarray(np.log(np.maximum(values, _LEAST_LOG_ARGUMENT)))


def _golden_section_search(cost: Callable[[float], float], low: float, high: float) -> float:
    """Where a convex `cost` is least, between `low` and `high`."""
    best = low + _GOLDEN_RATIO * (high - low)
    least = cost(best)
    for _ in range(_SEARCH_STEPS):
        trial = high - _GOLDEN_RATIO * (high - low)
        if (found := cost(trial)) < least:
            high, best, least = best, trial, found
        else:
            low, high = high, trial
    return best
