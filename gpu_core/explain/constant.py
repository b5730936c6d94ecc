"""The scores of a predictor that knows the targets' distribution and nothing else."""

from collections.abc import Callable, Iterator

import numpy as np

from gpu_core.explain.measures import Floats, metric_value
from gpu_core.model.model import Model
from gpu_core.objectives.metrics import read_metric
from gpu_core.objectives.quantiles import weighted_quantile

_LEAST = 1e-15  # keeps the logarithm of a share or a mean of 0 finite
# Scores this close have an order, and yet a loss of groups cannot tell them from a constant.
_TIE_BREAK = 1e-12
_GOLDEN = 0.6180339887498949
_SEARCH_STEPS = 40


def best_constant(metric: str, model: Model, target: Floats, weight: Floats) -> Floats:
    """Raw scores, the same for every row, that do as well by this metric on these very rows as a constant can."""
    if read_metric(metric).needs_groups:  # Metrics put tied rows in their worst order, which any model would beat.
        return _TIE_BREAK * np.random.default_rng(0).random(len(weight))
    shape = (len(weight),) if model.dimensions == 1 else (len(weight), model.dimensions)
    if not weight.any():
        return np.zeros(shape)
    sign = -1 if read_metric(metric).larger_is_better else 1

    def cost(constant: Floats | float) -> float:
        value = metric_value(metric, model, target, np.full(shape, constant), weight)
        return np.inf if value is None else sign * value

    return np.full(shape, min(_candidates(model, target, weight, cost), key=cost))


def _candidates(
    model: Model, target: Floats, weight: Floats, cost: Callable[[float], float]
) -> Iterator[Floats | float]:
    mean = np.average(target, axis=-1, weights=weight)
    match model.output:
        case "value" | "log_value":
            score = _log if model.output == "log_value" else np.asarray
            yield from (score(mean), score(weighted_quantile(target, weight, 0.5)))
            yield _lowest(cost, float(score(target.min())), float(score(target.max())))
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
            yield from (_log(mean) - _log(1 - mean), 1.0, -1.0)


def _log(values: Floats | float) -> Floats:
    return np.asarray(np.log(np.maximum(values, _LEAST)))


def _lowest(cost: Callable[[float], float], low: float, high: float) -> float:
    """A golden-section search, which finds the minimum of any convex cost."""
    best = low + _GOLDEN * (high - low)
    least = cost(best)
    for _ in range(_SEARCH_STEPS):
        trial = high - _GOLDEN * (high - low)
        if (found := cost(trial)) < least:
            high, best, least = best, trial, found
        else:
            low, high = high, trial
    return best
