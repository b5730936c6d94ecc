"""Leaf values for a given structure, by damped Newton or gradient steps.

Shards only ever report sums by leaf; the steps are solved here. All cursors walk at once, each at its own pace.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import scale_for
from gpu_core.backends.interface import LeafScales
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shards import Shards
from gpu_core.jit import kernel

Floats = NDArray[np.float64]
Longs = NDArray[np.int64]
Flags = NDArray[np.bool_]

# A leaf whose next step would be smaller than this, in raw scores of size 1, has settled: its rows are not read again.
_SETTLED = 1e-6
# Backtracking asks for steps that improve the loss, and it would gain under 1e-7 a row from one of this size.
_SETTLED_BY_LOSS = 5e-4
_ARMIJO_SHARE = 1e-5


class LeafEstimator:
    def __init__(self, data: Dataset, shards: Shards) -> None:
        options, loss = data.options, data.loss
        self._data = data
        self._shards = shards
        self._newton = options.leaf_estimation_method == "Newton"
        self._backtracking = options.leaf_estimation_backtracking != "No" and loss.can_overshoot
        self._least_gain = _ARMIJO_SHARE if options.leaf_estimation_backtracking == "Armijo" else 0.0

        spread, weight, limit = data.spread(slice(data.learn_count)), data.largest_weight, data.term_limit
        self._tolerance = (_SETTLED_BY_LOSS if self._backtracking else _SETTLED) * min(1.0, loss.gradient_bound(spread))
        self._weight_scale = scale_for(weight, limit)
        self._scales = LeafScales(
            loss=scale_for(weight * loss.cost_bound(spread), limit) if self._backtracking else 0.0,
            gradient=scale_for(weight * loss.gradient_bound(spread), limit),
            hessian=self._weight_scale if self._newton or data.dimensions == 1 else 0.0,
            limit=limit,
        )

    def weigh(self, permutation: int | None, leaf_count: int) -> Floats:
        """The weight in each of a permutation's leaves as [1, leaves], or with None that in each cursor's."""
        scale = self._weight_scale
        return self._shards.total(lambda shard: shard.weigh_leaves(permutation, leaf_count, scale)) / scale

    def estimate(self, leaf_count: int) -> Floats:
        """Values [cursors, leaves, K] for the leaves that the shards have marked."""
        l2 = self._data.l2
        values = np.zeros((len(l2), leaf_count, self._data.dimensions))
        direction, trial = np.zeros_like(values), np.zeros_like(values)
        active = np.ones(values.shape[:2], np.bool_)
        step = np.ones(len(l2))
        weights = np.empty((0, 0)) if self._newton else self.weigh(None, leaf_count)
        units = (1 / self._scales.gradient, 1 / self._weight_scale)

        sums = self._sums(values, active)
        for remaining in reversed(range(self._data.options.leaf_estimation_iterations)):
            moving = _propose(sums, units, weights, l2, self._tolerance, step, values, direction, active, trial)
            if not moving or not (self._backtracking or remaining):
                return trial
            trial_sums = self._sums(trial, active)
            if self._backtracking:
                least_gain = self._least_gain * units[0] * self._scales.loss
                _accept_or_halve(trial_sums, trial, direction, active, least_gain, sums, values, step)
            else:
                sums, values, trial = trial_sums, trial, values
        return values

    def _sums(self, values: Floats, active: Flags) -> Longs:
        return self._shards.total(lambda shard: shard.sum_leaves(values, active, self._scales))


@kernel
def _propose(
    sums: Longs,
    units: tuple[float, float],
    weights: Floats,
    l2: Floats,
    tolerance: float,
    step: Floats,
    values: Floats,
    direction: Floats,
    active: Flags,
    trial: Floats,
) -> bool:
    """Set `trial` to `values` plus a step, and say whether any leaf is still active.

    `sums` are those at `values`. With `weights` given, they stand in for the Hessian. A leaf that is about to settle
    takes its last, tiny step at once.
    """
    cursors, leaves, dimensions = values.shape
    factor = np.empty((dimensions, dimensions))
    moving = False
    for cursor in range(cursors):
        for leaf in range(leaves):
            if active[cursor, leaf] and step[cursor] == 1.0:
                terms, d = sums[cursor, leaf], direction[cursor, leaf]
                for k in range(dimensions):
                    d[k] = terms[1 + k] * units[0]
                shrinkage = 1.0
                if len(weights) or dimensions == 1:
                    curvature = terms[-1] * units[1]
                    denominator = (weights[cursor, leaf] if len(weights) else curvature) + l2[cursor]
                    for k in range(dimensions):
                        d[k] /= denominator
                    if dimensions == 1:
                        # What damping leaves undone, and what the Hessian's own change adds.
                        shrinkage = min(1.0, 1.0 - curvature / denominator + abs(d[0]))
                else:
                    _solve(terms[1 + dimensions :], units[1], l2[cursor], factor, d)
                largest = 0.0
                for k in range(dimensions):
                    largest = max(largest, abs(d[k]))
                if largest * shrinkage <= tolerance:
                    active[cursor, leaf] = False
                    for k in range(dimensions):
                        values[cursor, leaf, k] += d[k]
                        d[k] = 0.0
            moving |= active[cursor, leaf]
            for k in range(dimensions):
                trial[cursor, leaf, k] = values[cursor, leaf, k] + step[cursor] * direction[cursor, leaf, k]
    return moving


@kernel
def _solve(triangle: Longs, unit: float, l2: float, factor: Floats, x: Floats) -> None:
    """Replace x by the solution d of (H + l2 I) d = x, by Cholesky. Where H is singular, d gets 0."""
    size, at = len(x), 0
    for row in range(size):
        for column in range(row + 1):
            entry = triangle[at] * unit + (l2 if column == row else 0.0)
            rest = entry
            for k in range(column):
                rest -= factor[row, k] * factor[column, k]
            # The diagonal holds reciprocals.
            if column < row:
                factor[row, column] = rest * factor[column, column]
            else:
                factor[row, row] = 1.0 / math.sqrt(rest) if rest > max(1e-9 * entry, 1024 * unit) else 0.0
            at += 1
        for k in range(row):
            x[row] -= factor[row, k] * x[k]
        x[row] *= factor[row, row]
    for row in range(size - 1, -1, -1):
        for k in range(row + 1, size):
            x[row] -= factor[k, row] * x[k]
        x[row] *= factor[row, row]


@kernel
def _accept_or_halve(
    trial_sums: Longs,
    trial: Floats,
    direction: Floats,
    active: Flags,
    least_gain: float,
    sums: Longs,
    values: Floats,
    step: Floats,
) -> None:
    """Move each cursor to its trial if that lowers its loss by more than `least_gain` times the slope's promise."""
    cursors, leaves, dimensions = values.shape
    for cursor in range(cursors):
        gain, slope = 0, 0.0
        for leaf in range(leaves):
            if active[cursor, leaf]:
                gain += sums[cursor, leaf, 0] - trial_sums[cursor, leaf, 0]
                for k in range(dimensions):
                    slope += sums[cursor, leaf, 1 + k] * direction[cursor, leaf, k]
        accepted = gain > least_gain * step[cursor] * slope
        step[cursor] = 1.0 if accepted else step[cursor] / 2
        for leaf in range(leaves if accepted else 0):
            for k in range(dimensions):
                values[cursor, leaf, k] = trial[cursor, leaf, k]
            for term in range(sums.shape[2]):
                sums[cursor, leaf, term] = trial_sums[cursor, leaf, term]
