"""Leaf values for a given structure, by damped Newton or gradient steps.

One shard in this process takes the steps on its device. Other shards report sums by leaf, and the host takes them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cpu.leaf_steps import start_leaf_state, step_leaves
from gpu_core.backends.fixed_point import scale_for
from gpu_core.backends.interface import Array, LeafScales
from gpu_core.backends.loss_kinds import leaf_terms
from gpu_core.backends.walks import Method, StepRule, LeafState
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.trees.exact_leaves import exact_leaves

Floats = NDArray[np.float64]
Longs = NDArray[np.int64]
Pool = Callable[[Any], Any]

# A leaf whose next step would be smaller than this, in raw scores of size 1, has settled: its rows are not read again.
_SETTLED = 1e-6
# Backtracking asks for steps that improve the loss, and it would gain under 1e-7 a row from one of this size.
_SETTLED_BY_LOSS = 5e-4
_ARMIJO_SHARE = 1e-5


def unpooled(sums: Any) -> Any:
    return sums


class LeafEstimator:
    def __init__(self, data: Dataset, shards: Shards) -> None:
        options, loss = data.options, data.loss
        self._data = data
        self._shards = shards
        self._exact = loss.finds_quantiles(options.leaf_estimation_method)
        self._method = int(Method.GRADIENT if self._exact else Method[options.leaf_estimation_method.upper()])
        self._newton = self._method == Method.NEWTON
        self._backtracking = options.leaf_estimation_backtracking != "No" and loss.can_overshoot
        least_gain = _ARMIJO_SHARE if options.leaf_estimation_backtracking == "Armijo" else 0.0

        bounds, weight, limit = data.bounds, data.largest_weight, data.term_limit
        tolerance = (_SETTLED_BY_LOSS if self._backtracking else _SETTLED) * min(1.0, bounds.step)
        self.weight_scale = scale_for(weight, limit)
        hessian_scale = scale_for(weight * bounds.hessian, limit)
        self._scales = LeafScales(
            loss=scale_for(weight * bounds.cost, limit) if self._backtracking else 0.0,
            gradient=scale_for(weight * bounds.gradient, limit),
            hessian=hessian_scale if self._newton or data.dimensions == 1 else 0.0,
            limit=limit,
        )
        self._units = 1 / (self._scales.gradient * loss.gradient_gains(data.start)), 1 / hessian_scale
        self._l2 = data.l2 * (loss.curvature_unit(data.start) if self._newton else 1.0)
        least_gain = least_gain / self._scales.gradient * self._scales.loss
        self._steps = StepRule(self._method, *self._units, self._l2, tolerance, least_gain)
        # The shard whose device can fit the leaves alone. Its subclasses work out their rows' terms apart.
        self.resident = shards.sums if type(shards.sums) is Shard and not self._exact else None

    def weigh(self, permutation: int | None, leaf_count: int) -> Floats:
        """The weight in each of a permutation's leaves as [1, leaves], or with None that in each score set's."""
        scale = self.weight_scale
        return self._shards.reduce(Shard.weigh_leaves, permutation, leaf_count, scale) / scale

    def estimate(self, leaf_count: int, pool: Pool = unpooled) -> Floats:
        """Values [score sets, leaves, K] for the leaves that the shards have marked.

        Leaves whose sums `pool` adds together are fitted as one.
        """
        if self._exact:
            return exact_leaves(self._data, self._shards, leaf_count, pool)
        if self.resident and pool is unpooled:
            return self.resident.backend.download(self.queue_values(self.resident, leaf_count))

        def sum_trial(state: LeafState, scales: LeafScales) -> None:
            state.trial_sums = pool(self._shards.reduce(Shard.sum_leaves, state.trial, state.active, scales))

        weights = np.empty((0, 0)) if self._newton else pool(self.weigh(None, leaf_count))
        state = start_leaf_state((len(self._l2), leaf_count, self._data.dimensions), weights)
        return np.asarray(self._optimise(state, sum_trial, step_leaves))

    def queue_values(self, shard: Shard, leaf_count: int) -> Array:
        """`estimate` on the resident shard's device, without waiting for it."""
        backend, dimensions, scale = shard.backend, self._data.dimensions, self.weight_scale
        weights = None if self._newton else shard.leaf_weights(None, leaf_count, scale)
        terms = leaf_terms(self._data.row_loss.kind, dimensions)
        state = backend.start_leaf_state((len(self._l2), leaf_count, dimensions), terms, weights, scale)
        return self._optimise(state, shard.sum_trial, backend.step_leaves)

    def _optimise(
        self,
        state: LeafState,
        sum_trial: Callable[[LeafState, LeafScales], None],
        step: Callable[[LeafState, StepRule, bool, bool], bool],
    ) -> Array:
        """Backtracking takes one more pass over the rows, to judge the last step."""
        steps = self._data.options.leaf_estimation_iterations
        for taken in range(steps + self._backtracking):
            sum_trial(state, self._scales)
            if not step(state, self._steps, self._backtracking and taken > 0, taken < steps):
                break
        return state.trial
