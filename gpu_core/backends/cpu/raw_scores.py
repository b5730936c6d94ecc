"""The Numba kernels of `contracts.raw_scores`: updating the raw scores, and the sums that metrics are made of."""

import numpy as np

from gpu_core.arrays import Floats, Leaves, Longs
from gpu_core.backends.constants import MeasureKind
from gpu_core.backends.cpu.losses import evaluate_tile, load_tile
from gpu_core.backends.cpu.primitives import TILE, share, u64
from gpu_core.exact import exact_exp, exact_log, from_fixed, to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function, subroutine


@kernel
def scale_leaves(fitted: Floats, rate: float, values: Floats) -> None:
    sets = len(fitted)
    for i in range(fitted.shape[1]):
        total = values[0, i] = fitted[0, i] * rate
        for each in range(1, sets):
            values[each, i] = fitted[each, i] * rate
            total += values[each, i]
        if len(values) > sets:
            values[sets, i] = total / sets


@parallel_kernel
def add_leaves(part: int, parts: int, scores: Floats, leaves: Leaves, spans: Longs, values: Floats) -> None:
    for span in range(len(spans)):
        low, high = share(spans[span, 4], part, parts)
        own, added = leaves[spans[span, 2] + low : spans[span, 2] + high], values[span]
        for k in range(len(scores)):
            run = scores[k, spans[span, 0] + low :]
            for i in range(len(own)):
                run[i] += added[own[i], u64(k)]


@kernel
def shrink_scores(scores: Floats, origins: Floats, factor: float) -> None:
    for k in range(len(origins)):
        origin, own = origins[k], scores[k]
        for entry in range(len(own)):
            own[entry] = origin + (own[entry] - origin) * factor


@parallel_kernel
def sum_measure(
    part: int,
    parts: int,
    measure: int,
    loss: int,
    parameters: Floats,
    scores: Floats,
    score_start: int,
    targets: Floats,
    row_start: int,
    weight: Floats,
    scale: float,
    limit: float,
    sums: Longs,
    number: int,
) -> None:
    """Each thread takes a run of the rows of `weight`, and writes its two limbs to `sums[part, number]`."""
    start, end = share(len(weight), part, parts)
    dimensions = len(scores)
    raw, gradient, hessian = np.empty((dimensions, TILE)), np.empty((dimensions, TILE)), np.empty((dimensions, TILE))
    y, values = np.empty((len(targets), TILE)), np.empty(TILE)
    high_sum, low_sum = 0, 0
    for first in range(start, end, TILE):
        count = min(TILE, end - first)
        weights = weight[first:]
        load_tile(targets, row_start + first, count, y)
        load_tile(scores, score_start + first, count, raw)
        if measure == MeasureKind.LOSS:
            evaluate_tile(loss, parameters, y, raw, count, np.bool_(True), values, gradient, hessian)
        elif measure <= MeasureKind.TRUE_POSITIVE:
            _mark_classes(measure, parameters[0, 0], parameters[0, 1], y[0], raw, count, values)
        else:
            for i in range(count):
                values[i] = _row_error(measure, parameters[0, 0] > 0.0, y[0, i], raw[0, i])
        for i in range(count):
            value = values[i] * weights[i] * scale
            value = value if value < limit else limit
            value = value if value > -limit else -limit
            high = to_fixed(value)
            high_sum += high
            low_sum += to_fixed((value - from_fixed(high)) * limit)
    sums[part, number, 0], sums[part, number, 1] = high_sum, low_sum


@subroutine
def _mark_classes(
    measure: int, border: float, own_class: float, target: Floats, raw: Floats, count: int, marks: Floats
) -> None:
    single = len(raw) == 1
    if single:
        for i in range(count):
            marks[i] = 1.0 if raw[0, i] > border else 0.0
    else:
        for i in range(count):
            best = 0
            for k in range(1, len(raw)):
                best = k if raw[k, i] > raw[best, i] else best
            marks[i] = best
    any_class, any_target = measure == MeasureKind.CORRECT, measure == MeasureKind.PREDICTED
    for i in range(count):
        actual = (1.0 if target[i] > 0.5 else 0.0) if single else target[i]
        marks[i] = 1.0 if (any_class | (marks[i] == own_class)) & (any_target | (marks[i] == actual)) else 0.0


@row_function
def _row_error(measure: int, logged: bool, target: float, raw: float) -> float:
    if measure == MeasureKind.PROBABILITY_ERROR:
        miss = target - 1.0 / (1.0 + exact_exp(-raw))
        return miss * miss
    value = exact_exp(raw) if logged else raw
    if measure == MeasureKind.LOG_ERROR:
        miss = exact_log((1.0 + target) / (1.0 + (value if value > 0.0 else 0.0)))
        return miss * miss
    size = abs(target) + abs(value)
    return abs(target - value) / size if size > 0.0 else 0.0
