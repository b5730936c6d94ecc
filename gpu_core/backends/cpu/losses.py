"""Each loss's cost, gradient (-dloss/dscore) and Hessian, before weights. `cuda/losses.cuh` has their twins.

A function of one output takes the target y, the raw score and two parameters, which are `Loss.parameters` and
`Loss.tuning`; r is y - raw. A `floor` above 0 asks for the curvature of reweighted least squares in place of the
Hessian: about gradient / r, with |r| kept above the floor.
"""

from typing import Any

import numba
import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.constants import LossKind
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel, row_function, subroutine

Terms = tuple[float, float, float]


@row_function
def squared_error(target: float, raw: float, _first: float, _second: float) -> Terms:
    """A row costs (y - raw)^2 / 2."""
    residual = target - raw
    return 0.5 * (residual * residual), residual, 1.0


@row_function
def logistic(target: float, raw: float, _first: float, _second: float) -> Terms:
    """A label or probability y, predicted as p = 1 / (1 + exp(-raw)); a row costs ln(1 + exp(raw)) - y * raw."""
    return _logistic_of(exact_exp(-abs(raw)), target, raw)


@row_function
def _logistic_of(tail: float, target: float, raw: float) -> Terms:
    larger = 1.0 / (1.0 + tail)
    smaller = tail * larger
    cost = exact_log(1.0 + tail) + ((raw if raw > 0.0 else 0.0) - target * raw)
    return cost, target - (larger if raw > 0.0 else smaller), larger * smaller


@row_function
def one_vs_all(target: float, raw: float, own_class: float, _: float) -> Terms:
    return logistic(1.0 if target == own_class else 0.0, raw, 0.0, 0.0)


@row_function
def quantile(target: float, raw: float, alpha: float, delta: float) -> Terms:
    """A row costs alpha r above the score and (alpha - 1) r below. Within delta of it, it pulls neither way."""
    residual = target - raw
    slope = alpha if residual > 0.0 else alpha - 1.0
    return slope * residual, 0.0 if abs(residual) < delta else slope, 0.0


@row_function
def relative_error(target: float, raw: float, _first: float, _second: float) -> Terms:
    """A row costs |r| / max(1, |y|)."""
    residual, share = target - raw, 1.0 / _larger(1.0, abs(target))
    return abs(residual) * share, share if residual > 0.0 else -share, 0.0


@row_function
def huber(target: float, raw: float, delta: float, floor: float) -> Terms:
    """A row costs r^2 / 2 up to |r| = delta, and grows linearly from there."""
    residual = target - raw
    size = abs(residual)
    clipped = size if size < delta else delta
    hessian = delta / _larger(_larger(size, floor), delta) if floor > 0.0 else (1.0 if size < delta else 0.0)
    return clipped * (size - 0.5 * clipped), clipped if residual > 0.0 else -clipped, hessian


@row_function
def expectile(target: float, raw: float, alpha: float, _: float) -> Terms:
    """A row costs alpha r^2 above the score and (1 - alpha) r^2 below."""
    residual = target - raw
    side = alpha if residual > 0.0 else 1.0 - alpha
    return side * (residual * residual), 2.0 * side * residual, 2.0 * side


@row_function
def power(target: float, raw: float, q: float, cap: float) -> Terms:
    """A row costs |r|^q. Below q = 2 the curvature is the reweighted one, with |r|^(q - 2) at most `cap`."""
    residual = target - raw
    factor = exact_exp((q - 2.0) * exact_log(_larger(abs(residual), 1e-100)))
    hessian = q * _larger(1.0, q - 1.0) * (factor if factor < cap else cap)
    return factor * residual * residual, q * factor * residual, hessian


@row_function
def log_cosh(target: float, raw: float, _: float, floor: float) -> Terms:
    """A row costs ln cosh r. Near 0 the closed forms cancel, so the series stand in."""
    residual = target - raw
    size, square = abs(residual), residual * residual
    tail = exact_exp(-2.0 * size)
    slope = size - size * square / 3.0 if size < 0.01 else (1.0 - tail) / (1.0 + tail)
    cost = square * (0.5 - square / 12.0) if size < 0.01 else size + exact_log(0.5 + 0.5 * tail)
    hessian = 1.0 / _larger(_larger(size, floor), 1.0) if floor > 0.0 else 1.0 - slope * slope
    return cost, slope if residual > 0.0 else -slope, hessian


@row_function
def poisson(target: float, raw: float, _first: float, _second: float) -> Terms:
    """Counts y >= 0 with mean exp(raw); a row costs exp(raw) - y * raw."""
    mean = exact_exp(raw)
    return mean - target * raw, target - mean, mean


@row_function
def tweedie(target: float, raw: float, rho: float, _: float) -> Terms:
    """Amounts y >= 0 with mean m = exp(raw); a row costs y m^(1 - rho) / (rho - 1) + m^(2 - rho) / (2 - rho)."""
    seen, expected = target * exact_exp((1.0 - rho) * raw), exact_exp((2.0 - rho) * raw)
    cost = seen / (rho - 1.0) + expected / (2.0 - rho)
    return cost, seen - expected, (rho - 1.0) * seen + (2.0 - rho) * expected


@row_function
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@subroutine
def normal(
    target: Floats, raw: Floats, gain: float, count: int, cost: Floats, gradient: Floats, hessian: Floats
) -> None:
    """Scores are a mean and ln sd; a row costs ln sd + z / 2, with z = (r / sd)^2.

    The mean is fitted as by least squares, not through the variance. `gain` brings its gradient to the other's size.
    """
    for i in range(count):
        residual = target[i] - raw[0, i]
        z = residual * residual * exact_exp(-2.0 * raw[1, i])
        cost[i] = raw[1, i] + 0.5 * z
        gradient[0, i], hessian[0, i] = residual * gain, 1.0
        gradient[1, i], hessian[1, i] = z - 1.0, 2.0 * z


@subroutine
def softmax(
    target: Floats, raw: Floats, count: int, with_cost: bool, cost: Floats, gradient: Floats, probability: Floats
) -> None:
    """A class y, predicted as p = exp(raw) / sum(exp(raw)); a row costs -ln p[y]. The Hessian follows from p."""
    largest = np.empty(count)
    for i in range(count):
        largest[i], cost[i] = raw[0, i], 0.0
    for k in range(1, len(raw)):
        for i in range(count):
            largest[i] = raw[k, i] if raw[k, i] > largest[i] else largest[i]
    for k in range(len(raw)):
        for i in range(count):
            probability[k, i] = exact_exp(raw[k, i] - largest[i])
        for i in range(count):
            cost[i] += probability[k, i]
    for k in range(len(raw)):
        for i in range(count):
            probability[k, i] = probability[k, i] / cost[i]
            gradient[k, i] = (1.0 if target[i] == k else 0.0) - probability[k, i]
    for i in range(count if with_cost else 0):
        largest[i] -= raw[int(target[i]), i]
    for i in range(count if with_cost else 0):
        cost[i] = exact_log(cost[i]) + largest[i]


@numba.njit(inline="always")
def _over_rows(
    row: Any, y: Floats, raw: Floats, parameters: Floats, cost: Floats, gradient: Floats, hessian: Floats
) -> None:
    first, second = parameters[0], parameters[1]
    for i in range(len(raw)):
        own, gradient[i], hessian[i] = row(y[i], raw[i], first, second)
        cost[i] += own


@subroutine
def _evaluate_output(
    loss: int,
    y: Floats,
    raw: Floats,
    parameters: Floats,
    with_cost: bool,
    cost: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    if loss == LossKind.LOGISTIC:
        # The commonest loss takes three short loops. In one long one, each row would wait for its own results.
        for i in range(len(raw)):
            hessian[i] = exact_exp(-abs(raw[i]))
        for i in range(len(raw) if with_cost else 0):
            cost[i] += _logistic_of(hessian[i], y[i], raw[i])[0]
        for i in range(len(raw)):
            _, gradient[i], hessian[i] = _logistic_of(hessian[i], y[i], raw[i])
    elif loss == LossKind.SQUARED_ERROR:
        _over_rows(squared_error, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.ONE_VS_ALL:
        _over_rows(one_vs_all, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.QUANTILE:
        _over_rows(quantile, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.RELATIVE_ERROR:
        _over_rows(relative_error, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.HUBER:
        _over_rows(huber, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.EXPECTILE:
        _over_rows(expectile, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.POWER:
        _over_rows(power, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.LOG_COSH:
        _over_rows(log_cosh, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.POISSON:
        _over_rows(poisson, y, raw, parameters, cost, gradient, hessian)
    elif loss == LossKind.TWEEDIE:
        _over_rows(tweedie, y, raw, parameters, cost, gradient, hessian)


@kernel
def evaluate_tile(
    loss: int,
    parameters: Floats,
    targets: Floats,
    raw: Floats,
    count: int,
    with_cost: bool,
    cost: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """Evaluate the first `count` rows of `targets` [T, tile] and `raw` [K, tile].

    Fills `cost` [tile], `gradient` and `hessian` [K, tile]. For SOFTMAX, `hessian` gets the probabilities.
    """
    if loss == LossKind.SOFTMAX:
        softmax(targets[0], raw, count, with_cost, cost, gradient, hessian)
    elif loss == LossKind.NORMAL:
        normal(targets[0], raw, parameters[0, 1], count, cost, gradient, hessian)
    elif loss == LossKind.GIVEN:
        for k in range(len(raw)):
            for i in range(count):
                cost[i], gradient[k, i], hessian[k, i] = targets[0, i], targets[1 + k, i], targets[1 + len(raw) + k, i]
    else:
        cost[:count] = 0.0
        for k in range(len(raw)):
            y = targets[min(k, len(targets) - 1)]
            _evaluate_output(loss, y, raw[k, :count], parameters[k], with_cost, cost, gradient[k], hessian[k])


@subroutine
def load_tile(scores: Floats, start: int, count: int, raw: Floats) -> None:
    """Copy `count` rows of `scores` [K, entries], or of targets, into `raw` [K, tile]."""
    for k in range(len(raw)):
        source = scores[k, start : start + count]
        for i in range(count):
            raw[k, i] = source[i]
