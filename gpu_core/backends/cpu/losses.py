"""Each loss's cost, gradient (-dloss/dscore) and Hessian, before weights. `cuda/losses.cuh` has their twins."""

from typing import Any

import numba

from gpu_core.backends.cpu.arrays import Floats
from gpu_core.backends.interface import LossKind
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel, row_function


@row_function
def squared_error(target: float, raw: float) -> tuple[float, float, float]:
    """A row costs (y - raw)^2 / 2."""
    residual = target - raw
    return 0.5 * (residual * residual), residual, 1.0


@row_function
def logistic(target: float, raw: float) -> tuple[float, float, float]:
    """A label or probability y, predicted as p = 1 / (1 + exp(-raw)); a row costs ln(1 + exp(raw)) - y * raw."""
    tail = exact_exp(-abs(raw))
    larger = 1.0 / (1.0 + tail)
    smaller = tail * larger
    cost = exact_log(1.0 + tail) + ((raw if raw > 0.0 else 0.0) - target * raw)
    return cost, target - (larger if raw > 0.0 else smaller), larger * smaller


@kernel
def softmax(target: Floats, raw: Floats, count: int, cost: Floats, gradient: Floats, probability: Floats) -> None:
    """A class y, predicted as p = exp(raw) / sum(exp(raw)); a row costs -ln p[y]. The Hessian follows from p."""
    largest = raw[0, :count].copy()
    for k in range(1, len(raw)):
        for i in range(count):
            largest[i] = raw[k, i] if raw[k, i] > largest[i] else largest[i]
    cost[:count] = 0.0
    for k in range(len(raw)):
        for i in range(count):
            probability[k, i] = exact_exp(raw[k, i] - largest[i])
            cost[i] += probability[k, i]
    for k in range(len(raw)):
        for i in range(count):
            probability[k, i] = probability[k, i] / cost[i]
            gradient[k, i] = (1.0 if target[i] == k else 0.0) - probability[k, i]
    for i in range(count):
        cost[i] = exact_log(cost[i]) + (largest[i] - raw[int(target[i]), i])


@numba.njit(inline="always")
def _over_rows(
    row: Any, target: Floats, raw: Floats, count: int, with_cost: bool, cost: Floats, gradient: Floats, hessian: Floats
) -> None:
    # Two loops, so that the compiler drops the logarithm from the one that needs no cost.
    if with_cost:
        for i in range(count):
            cost[i], gradient[0, i], hessian[0, i] = row(target[i], raw[0, i])
    else:
        for i in range(count):
            _, gradient[0, i], hessian[0, i] = row(target[i], raw[0, i])


@kernel
def evaluate_tile(
    loss: int, target: Floats, raw: Floats, count: int, with_cost: bool, cost: Floats, gradient: Floats, hessian: Floats
) -> None:
    """Evaluate the first `count` rows of `raw` [K, tile] into `cost` [tile], `gradient` and `hessian` [K, tile].

    For SOFTMAX, `hessian` gets the probabilities.
    """
    if loss == LossKind.SQUARED_ERROR:
        _over_rows(squared_error, target, raw, count, with_cost, cost, gradient, hessian)
    elif loss == LossKind.LOGISTIC:
        _over_rows(logistic, target, raw, count, with_cost, cost, gradient, hessian)
    else:
        softmax(target, raw, count, cost, gradient, hessian)


@kernel
def load_tile(scores: Floats, start: int, count: int, raw: Floats) -> None:
    """Copy `count` rows of `scores` [K, entries] into `raw` [K, tile]."""
    for k in range(len(raw)):
        source = scores[k, start : start + count]
        for i in range(count):
            raw[k, i] = source[i]
