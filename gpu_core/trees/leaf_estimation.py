"""Leaf estimation: the values for a tree's structure, by damped Newton or gradient steps, or as exact quantiles.

It follows the split search, reads all the learn rows rather than the sample, and fits each score set separately. A
single shard in this process takes the steps on its device. Otherwise shards report sums by leaf, and the host takes the
steps.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.arrays import Floats, Longs, Words
from gpu_core.backends.constants import LossKind, leaf_terms
from gpu_core.backends.contracts.leaves import (
    MOST_UNSEEN_STEPS,
    LeafScales,
    LeafState,
    RadixDigit,
    StepMethod,
    StepRule,
)
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.cpu.leaf_steps import accept_or_halve, arrays_of, new_leaf_state, start_leaves, step_leaves
from gpu_core.backends.fixed_point import scale_for
from gpu_core.dataset.dataset import Dataset
from gpu_core.jit import kernel
from gpu_core.objectives.ranking import GroupLoss
from gpu_core.objectives.regression import QUANTILE_SLACK
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard, sole_shard

# Gives each leaf of sums [score sets, leaves, ...] those of all the leaves that it is fitted with (`monotone`).
Pool = Callable[[Any], Any]
# From sums [score sets, leaves, terms] to a step [score sets, leaves, 1].
Solver = Callable[[Longs], Floats]

# A leaf whose next step would be smaller than this, in raw scores of size 1, has settled: its rows are not read again.
_SETTLED = 1e-6
# Backtracking asks for steps that improve the loss, and it would gain under 1e-7 a row from one of this size.
_SETTLED_BY_LOSS = 5e-4
_ARMIJO_SHARE = 1e-5  # of the gain that the slope promises

# A sum of fewer fixed-point units than this is mostly rounding, and must not divide a gradient.
_LEAST_UNITS = 1024

# Exact leaves sort residuals by their float32 bits, as keys.
_KEY_BITS = 32
_SIGN = np.uint32(1 << 31)
# Digits get shorter, and passes more, to keep the counts of one pass below this many.
_MOST_COUNTS = 1 << 19


def unpooled(sums: Any) -> Any:
    """The `Pool` under which every leaf is fitted alone."""
    return sums


class LeafEstimator:
    """Estimates leaves under a pointwise loss, by `leaf_estimation_method`, with any backtracking."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        options, loss = data.options, data.loss
        self._data = data
        self._shards = shards
        self._exact = loss.finds_quantiles(options.leaf_estimation_method)
        self._method = int(StepMethod.GRADIENT if self._exact else StepMethod[options.leaf_estimation_method.upper()])
        self._newton = self._method == StepMethod.NEWTON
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
        self._units = 1 / (self._scales.gradient * data.gradient_gains), 1 / hessian_scale
        self._l2 = data.l2 * (data.curvature_unit if self._newton else 1.0)
        least_gain = least_gain / self._scales.gradient * self._scales.loss
        self._step_rule = StepRule(self._method, *self._units, self._l2, tolerance, least_gain)
        self._sole_shard = sole_shard(shards)
        self._recorded, self._terms = shards.new_recorder(), leaf_terms(data.row_loss.kind, data.dimensions)
        if shards.backend.name == "gpu" and options.leaf_estimation_iterations >= MOST_UNSEEN_STEPS:
            self._recorded = operator.call  # A graph could not stop once the leaves have settled.

    def weigh(self, permutation: int | None, leaf_count: int) -> Floats:
        """The weight in each of a permutation's leaves as [1, leaves], or with None that in each score set's."""
        weights: Longs = self._recorded(self._weigh, permutation, _rounded_up(leaf_count))
        return weights[:, :leaf_count] / self.weight_scale

    def _weigh(self, permutation: int | None, leaf_count: int) -> Longs:
        return self._shards.reduce(Shard.weigh_leaves, permutation, leaf_count, self.weight_scale)

    def estimate(self, leaf_count: int, pool: Pool = unpooled) -> Floats:
        """Values [score sets, leaves, K] for the leaves that the shards have marked, good until the next call.

        Leaves whose sums `pool` adds together are fitted as one.
        """
        if self._exact:
            return exact_leaves(self._data, self._shards, leaf_count, pool)
        if self._sole_shard and pool is unpooled:
            return self._recorded(self._estimate_on_device, _rounded_up(leaf_count))[:, :leaf_count]

        def sum_trial(state: LeafState, scales: LeafScales) -> None:
            state.trial_sums = pool(self._shards.reduce(Shard.sum_leaves, state.trial, state.active, scales, state))

        def step(state: LeafState, rule: StepRule, backtracks: bool, proposes: bool) -> bool:
            step_leaves(arrays_of(state), state.trial_sums, rule, backtracks, proposes)
            return proposes and bool(state.active.any())

        state = new_leaf_state((len(self._l2), leaf_count, self._data.dimensions), self._terms)
        weights = np.empty((0, 0), np.int64) if self._newton else pool(self._weigh(None, leaf_count))
        start_leaves(arrays_of(state), weights, self.weight_scale)
        return np.asarray(self._optimise(state, sum_trial, step))

    def add(self, leaf_count: int) -> Floats:
        """Estimate a sole shard's leaves by steps, and have its device add them to the raw scores.

        Returns `Shard.add_fitted_leaves`'s values, good until the next call.
        """
        return self._recorded(self._add_on_device, leaf_count)

    def _add_on_device(self, leaf_count: int) -> Floats:
        assert self._sole_shard is not None
        return self._sole_shard.add_fitted_leaves(self._fit_on_device(leaf_count), self._data.options.learning_rate)

    def _estimate_on_device(self, leaf_count: int) -> Floats:
        return self._shards.backend.download(self._fit_on_device(leaf_count))

    def _fit_on_device(self, leaf_count: int) -> Array:
        shard, scale = self._sole_shard, self.weight_scale
        assert shard is not None
        weights = None if self._newton else shard.leaf_weights(None, leaf_count, scale)
        shape = len(self._l2), leaf_count, self._data.dimensions
        state = shard.backend.start_leaf_state(shape, self._terms, weights, scale)
        return self._optimise(state, shard.sum_trial, shard.backend.step_leaves)

    def _optimise(
        self,
        state: LeafState,
        sum_trial: Callable[[LeafState, LeafScales], None],
        step: Callable[[LeafState, StepRule, bool, bool], bool],
    ) -> Array:
        """Alternate sums over the rows and steps. Backtracking takes one more sum, to check the last step."""
        steps = self._data.options.leaf_estimation_iterations
        for taken in range(steps + self._backtracking):
            sum_trial(state, self._scales)
            if not step(state, self._step_rule, self._backtracking and taken > 0, taken < steps):
                break
        return state.trial


class GroupLeafEstimator(LeafEstimator):
    """Estimates leaves under a ranking loss. A group spans leaves, so all of them step until the last has settled."""

    def estimate(self, leaf_count: int, pool: Pool = unpooled) -> Floats:
        loss = self._data.loss
        assert isinstance(loss, GroupLoss)
        weights = self._shards.reduce(Shard.weigh_leaves, None, leaf_count, self.weight_scale)
        pooled = pool(weights)
        solve = self._solver(pooled / self.weight_scale)
        values = self._descend(lambda sums: solve(pool(sums)), leaf_count)
        if loss.of_pairs:
            # Pairs see only differences, so the values are centred.
            # A running sum adds in one order on every machine.
            means = np.cumsum(values[..., 0] * weights, axis=1)[:, -1] / np.maximum(weights.sum(axis=1), 1)
            values = np.where(pooled[..., None] > 0, values - means[:, None, None], 0.0)
        return values

    def _solver(self, weights: Floats) -> Solver:
        """Make the function that turns the leaves' sums into a Newton or gradient step."""
        gradient_units, hessian_unit = self._units
        l2 = np.maximum(self._l2, _LEAST_UNITS * hessian_unit)[:, None, None]
        if self._newton:
            return lambda sums: sums[..., 1:2] * gradient_units / (sums[..., 2:] * hessian_unit + l2)
        return lambda sums: sums[..., 1:2] * gradient_units / (weights[..., None] + l2)

    def _descend(self, solve: Solver, leaf_count: int) -> Floats:
        """Take up to `leaf_estimation_iterations` steps from zero, with any backtracking."""
        values, step = np.zeros((len(self._l2), leaf_count, 1)), np.ones(len(self._l2))
        every = np.ones(values.shape[:2], np.bool_)
        least_gain, tolerance = self._step_rule.least_gain, self._step_rule.tolerance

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
                accept_or_halve(sums_at(trial), trial, direction, every, True, least_gain, sums, values, step)
            else:
                sums, values = sums_at(trial), trial
        return values


def _rounded_up(leaf_count: int) -> int:
    """The next power of two. Each size keeps a recording with its arrays, and empty leaves change no other."""
    return 1 << (leaf_count - 1).bit_length()


def leaf_estimator(data: Dataset, shards: Shards) -> LeafEstimator:
    """Make the estimator that the loss needs."""
    return GroupLeafEstimator(data, shards) if isinstance(data.loss, GroupLoss) else LeafEstimator(data, shards)


def exact_leaves(data: Dataset, shards: Shards, leaf_count: int, pool: Pool) -> Floats:
    """The Exact method: each leaf's weighted quantile of the residuals, to float32's precision.

    The quantile's key is found a digit at a time, from counts that shards add up, so no row is sorted or moved. Returns
    values [score sets, leaves, K] for the leaves that the shards have marked.
    """
    alphas, deltas = data.row_loss.parameters.T
    shape = (len(data.l2), leaf_count, data.dimensions)
    prefixes, below, wanted = np.zeros(shape, np.uint32), np.zeros(shape, np.int64), np.zeros(shape)
    bits = next((bits for bits in (8, 4) if prefixes.size << bits <= _MOST_COUNTS), 2)
    relative = data.loss.kind == LossKind.RELATIVE_ERROR
    reweighted = data.options.leaf_estimation_method == "Reweighted"
    # Dividing by a huge target must leave the weights some bits.
    least_divisor = max(1.0, data.least_target) if reweighted else 1.0
    scale = scale_for(data.largest_weight / least_divisor, data.term_limit)
    for shift in reversed(range(0, _KEY_BITS, bits)):
        digit = RadixDigit(shift, bits, scale, by_residual=relative and not reweighted, by_target=reweighted)
        counts = pool(shards.reduce(Shard.count_residuals, prefixes, digit))
        first = shift + bits == _KEY_BITS
        equal = _next_digit(
            counts.reshape(-1, 1 << bits),
            alphas * QUANTILE_SLACK,
            first,
            wanted.ravel(),
            below.ravel(),
            prefixes.ravel(),
        )
    keys = np.where(wanted > 0, prefixes, _SIGN)
    quantiles = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float32).astype(np.float64)
    offsets = np.where(below + alphas * equal.reshape(shape) >= wanted, -deltas, deltas)
    return np.where(wanted > 0, quantiles + offsets, 0.0)


@kernel
def _next_digit(counts: Longs, shares: Floats, first: bool, wanted: Floats, below: Longs, prefixes: Words) -> Longs:
    """Append to each prefix the digit at which a cell's weight reaches `wanted`. Returns the weight at that digit.

    `counts` is [cells, digits], and `below` the weight of all lower keys. The first call sets `wanted` from `shares`.
    """
    equal = np.zeros(len(counts), np.int64)
    for cell in range(len(counts)):
        if first:
            wanted[cell] = shares[cell % len(shares)] * counts[cell].sum()
        digit = 0
        while digit + 1 < counts.shape[1] and below[cell] + counts[cell, digit] < wanted[cell]:
            below[cell] += counts[cell, digit]
            digit += 1
        prefixes[cell] = prefixes[cell] * counts.shape[1] + digit
        equal[cell] = counts[cell, digit]
    return equal
