"""Leaf values for a given structure, by damped Newton or gradient steps.

Shards only ever report sums by leaf; the steps are solved here. All cursors walk at once, each at its own pace.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import scale_for
from gpu_core.backends.interface import LeafScales
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.trees.exact_leaves import exact_leaves
from gpu_core.trees.leaf_steps import Method, accept_or_halve, propose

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
        self._exact = loss.finds_quantiles(options.leaf_estimation_method)
        self._method = int(Method.GRADIENT if self._exact else Method[options.leaf_estimation_method.upper()])
        self._newton = self._method == Method.NEWTON
        self._backtracking = options.leaf_estimation_backtracking != "No" and loss.can_overshoot
        self._least_gain = _ARMIJO_SHARE if options.leaf_estimation_backtracking == "Armijo" else 0.0

        bounds, weight, limit = data.bounds, data.largest_weight, data.term_limit
        self._tolerance = (_SETTLED_BY_LOSS if self._backtracking else _SETTLED) * min(1.0, bounds.step)
        self._weight_scale = scale_for(weight, limit)
        hessian_scale = scale_for(weight * bounds.hessian, limit)
        self._scales = LeafScales(
            loss=scale_for(weight * bounds.cost, limit) if self._backtracking else 0.0,
            gradient=scale_for(weight * bounds.gradient, limit),
            hessian=hessian_scale if self._newton or data.dimensions == 1 else 0.0,
            limit=limit,
        )
        self._units = 1 / (self._scales.gradient * loss.gradient_gains(data.start)), 1 / hessian_scale
        self._l2 = data.l2 * (loss.curvature_unit(data.start) if self._newton else 1.0)

    def weigh(self, permutation: int | None, leaf_count: int) -> Floats:
        """The weight in each of a permutation's leaves as [1, leaves], or with None that in each cursor's."""
        scale = self._weight_scale
        return self._shards.total(Shard.weigh_leaves, permutation, leaf_count, scale) / scale

    def estimate(self, leaf_count: int, pool: Callable[[Any], Any] = lambda sums: sums) -> Floats:
        """Values [cursors, leaves, K] for the leaves that the shards have marked.

        Leaves whose sums `pool` adds together are fitted as one.
        """
        if self._exact:
            return exact_leaves(self._data, self._shards, leaf_count, pool)
        l2 = self._l2
        values = np.zeros((len(l2), leaf_count, self._data.dimensions))
        direction, trial = np.zeros_like(values), np.zeros_like(values)
        active = np.ones(values.shape[:2], np.bool_)
        step = np.ones(len(l2))
        weights = np.empty((0, 0)) if self._newton else pool(self.weigh(None, leaf_count))

        sums = pool(self._sums(values, active))
        for remaining in reversed(range(self._data.options.leaf_estimation_iterations)):
            moving = propose(
                sums, self._method, *self._units, weights, l2, self._tolerance, step, values, direction, active, trial
            )
            if not moving or not (self._backtracking or remaining):
                return trial
            trial_sums = pool(self._sums(trial, active))
            if self._backtracking:
                least_gain = self._least_gain / self._scales.gradient * self._scales.loss
                accept_or_halve(trial_sums, trial, direction, active, least_gain, sums, values, step)
            else:
                sums, values, trial = trial_sums, trial, values
        return values

    def _sums(self, values: Floats, active: Flags) -> Longs:
        return self._shards.total(Shard.sum_leaves, values, active, self._scales)
