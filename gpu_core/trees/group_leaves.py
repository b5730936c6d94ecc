"""Leaf values under the losses of groups. One leaf's value changes the others' gradients, so none settles alone."""

from collections.abc import Callable

import numpy as np

from gpu_core.backends.cpu.leaf_steps import accept_or_halve
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.objectives.ranking import GroupLoss
from gpu_core.trees.leaves import Floats, LeafEstimator, Longs, Pool, unpooled

Solver = Callable[[Longs], Floats]

# A sum of fewer fixed-point units than this is mostly rounding, and must not divide a gradient.
_LEAST_UNITS = 1024


def leaf_estimator(data: Dataset, shards: Shards) -> LeafEstimator:
    return GroupLeaves(data, shards) if isinstance(data.loss, GroupLoss) else LeafEstimator(data, shards)


class GroupLeaves(LeafEstimator):
    def estimate(self, leaf_count: int, pool: Pool = unpooled) -> Floats:
        loss = self._data.loss
        assert isinstance(loss, GroupLoss)
        weights = self._shards.reduce(Shard.weigh_leaves, None, leaf_count, self.weight_scale)
        pooled = pool(weights)
        solve = self._solver(pooled / self.weight_scale)
        values = self._descend(lambda sums: solve(pool(sums)), leaf_count)
        if loss.of_pairs:
            # A running sum adds in one order on every machine.
            means = np.cumsum(values[..., 0] * weights, axis=1)[:, -1] / np.maximum(weights.sum(axis=1), 1)
            values = np.where(pooled[..., None] > 0, values - means[:, None, None], 0.0)
        return values

    def _solver(self, weights: Floats) -> Solver:
        """From sums [score sets, leaves, terms] to a step [score sets, leaves, 1]."""
        gradient_units, hessian_unit = self._units
        l2 = np.maximum(self._l2, _LEAST_UNITS * hessian_unit)[:, None, None]
        if self._newton:
            return lambda sums: sums[..., 1:2] * gradient_units / (sums[..., 2:] * hessian_unit + l2)
        return lambda sums: sums[..., 1:2] * gradient_units / (weights[..., None] + l2)

    def _descend(self, solve: Solver, leaf_count: int) -> Floats:
        values, step = np.zeros((len(self._l2), leaf_count, 1)), np.ones(len(self._l2))
        every = np.ones(values.shape[:2], np.bool_)
        least_gain, tolerance = self._steps.least_gain, self._steps.tolerance

        def sums_at(values: Floats) -> Longs:
            return self._shards.reduce(Shard.sum_leaves, values, every, self._scales)

        sums = sums_at(values)
        for remaining in range(self._data.options.leaf_estimation_iterations, 0, -1):
            direction = solve(sums)
            move = step[:, None, None] * direction
            trial = values + move
            if (remaining == 1 and not self._backtracking) or np.abs(move).max() * remaining <= tolerance:
                return trial
            if self._backtracking:
                accept_or_halve(sums_at(trial), trial, direction, every, least_gain, sums, values, step)
            else:
                sums, values = sums_at(trial), trial
        return values
