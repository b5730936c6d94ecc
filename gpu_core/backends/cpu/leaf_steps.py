"""The steps of leaf estimation: small solves that turn each leaf's sums into its values."""

import math

import numpy as np

from gpu_core.arrays import Flags, Floats, Longs
from gpu_core.backends.contracts.leaves import LeafState, StepMethod, StepRule
from gpu_core.jit import kernel


def start_leaf_state(shape: tuple[int, int, int], weights: Floats) -> LeafState:
    """A state in host memory with a trial of zeros. Its sums are missing until the first trial's are taken."""
    values, direction, trial = np.zeros((3, *shape))
    return LeafState(weights, values, None, direction, np.ones(shape[0]), trial, None, np.ones(shape[:2], np.bool_))


def step_leaves(state: LeafState, rule: StepRule, backtracks: bool, proposes: bool) -> bool:
    """See `LeafEstimationKernels.step_leaves`."""
    method, gradient_units, hessian_unit, l2, tolerance, least_gain = rule
    direction, active, step = state.direction, state.active, state.step
    if backtracks:
        accept_or_halve(state.trial_sums, state.trial, direction, active, least_gain, state.sums, state.values, step)
    else:
        state.sums, state.values, state.trial = state.trial_sums, state.trial, state.values
    if not proposes:
        state.trial = state.values
        return False
    solved = state.sums, method, gradient_units, hessian_unit, state.weights, l2, tolerance
    return propose(*solved, step, state.values, direction, active, state.trial)


@kernel
def propose(
    sums: Longs,
    method: int,
    gradient_units: Floats,
    hessian_unit: float,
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

    `sums` are those at `values`. A leaf that is about to settle takes its last, tiny step at once.
    """
    score_sets, leaves, dimensions = values.shape
    factor = np.empty((dimensions, dimensions))
    moving = False
    for score_set in range(score_sets):
        for leaf in range(leaves):
            if active[score_set, leaf] and step[score_set] == 1.0:
                terms, d = sums[score_set, leaf], direction[score_set, leaf]
                for k in range(dimensions):
                    d[k] = terms[1 + k] * gradient_units[k]
                shrinkage = 1.0
                if method == StepMethod.NEWTON and len(terms) > 1 + 2 * dimensions:
                    _solve(terms[1 + dimensions :], hessian_unit, l2[score_set], factor, d)
                else:
                    weight = 0.0 if method == StepMethod.NEWTON else weights[score_set, leaf]
                    for k in range(dimensions):
                        curvature = terms[1 + dimensions + k] * hessian_unit
                        denominator = (curvature if method == StepMethod.NEWTON else weight) + l2[score_set]
                        if method == StepMethod.REWEIGHTED:
                            d[k] = d[k] / curvature * (weight / denominator) if curvature > 0.0 else 0.0
                            continue
                        d[k] /= denominator
                        if dimensions == 1:
                            # What damping leaves undone, and what the Hessian's own change adds.
                            shrinkage = min(1.0, abs(1.0 - curvature / denominator) + abs(d[0]))
                largest = 0.0
                for k in range(dimensions):
                    largest = max(largest, abs(d[k]))
                if largest * shrinkage <= tolerance:
                    active[score_set, leaf] = False
                    for k in range(dimensions):
                        values[score_set, leaf, k] += d[k]
                        d[k] = 0.0
            moving |= active[score_set, leaf]
            for k in range(dimensions):
                trial[score_set, leaf, k] = values[score_set, leaf, k] + step[score_set] * direction[score_set, leaf, k]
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
def accept_or_halve(
    trial_sums: Longs,
    trial: Floats,
    direction: Floats,
    active: Flags,
    least_gain: float,
    sums: Longs,
    values: Floats,
    step: Floats,
) -> None:
    """Accept each score set's trial if its loss falls by more than `least_gain` times what the slope predicts."""
    score_sets, leaves, dimensions = values.shape
    for score_set in range(score_sets):
        gain, slope = 0, 0.0
        for leaf in range(leaves):
            if active[score_set, leaf]:
                gain += sums[score_set, leaf, 0] - trial_sums[score_set, leaf, 0]
                for k in range(dimensions):
                    slope += sums[score_set, leaf, 1 + k] * direction[score_set, leaf, k]
        accepted = gain > least_gain * step[score_set] * slope
        step[score_set] = 1.0 if accepted else step[score_set] / 2
        for leaf in range(leaves if accepted else 0):
            for k in range(dimensions):
                values[score_set, leaf, k] = trial[score_set, leaf, k]
            for term in range(sums.shape[2]):
                sums[score_set, leaf, term] = trial_sums[score_set, leaf, term]
