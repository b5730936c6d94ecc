"""The steps of leaf estimation: small solves that turn each leaf's sums into its values."""

import math

import numpy as np

from gpu_core.arrays import Flags, Floats, Longs
from gpu_core.backends.contracts.leaves import LeafState, StepMethod, StepRule
from gpu_core.jit import kernel, subroutine

# The weights, values, sums, direction, step, trial and active leaves of a `LeafState`.
_State = tuple[Floats, Floats, Longs, Floats, Floats, Floats, Flags]


def new_leaf_state(shape: tuple[int, int, int], terms: int) -> LeafState:
    """A state in host memory, for `start_leaves`."""
    values, direction, trial = np.empty((3, *shape))
    sums, trial_sums = np.empty((2, *shape[:2], terms), np.int64)
    weights, active = np.empty(shape[:2]), np.empty(shape[:2], np.bool_)
    return LeafState(weights, values, sums, direction, np.empty(shape[0]), trial, trial_sums, active)


def arrays_of(state: LeafState) -> _State:
    """The state as the kernels take it."""
    return state.weights, state.values, state.sums, state.direction, state.step, state.trial, state.active


@kernel
def start_leaves(state: _State, fixed_weights: Longs, scale: float) -> None:
    """See `LeafEstimationKernels.start_leaf_state`. The weights may have no rows."""
    weights, _, _, _, step, trial, active = state
    for score_set in range(len(trial)):
        step[score_set] = 1.0
        for leaf in range(trial.shape[1]):
            weights[score_set, leaf] = fixed_weights[score_set, leaf] / scale if len(fixed_weights) else 0.0
            active[score_set, leaf] = True
            for k in range(trial.shape[2]):
                trial[score_set, leaf, k] = 0.0


@kernel
def step_leaves(state: _State, trial_sums: Longs, rule: StepRule, backtracks: bool, proposes: bool) -> None:
    """See `LeafEstimationKernels.step_leaves`."""
    weights, values, sums, direction, step, trial, active = state
    accept_or_halve(trial_sums, trial, direction, active, backtracks, rule.least_gain, sums, values, step)
    if proposes:
        _propose(sums, rule, weights, step, values, direction, active)
    for score_set in range(len(trial)):
        for leaf in range(trial.shape[1]):
            for k in range(trial.shape[2]):
                value = values[score_set, leaf, k]
                trial[score_set, leaf, k] = (
                    value + step[score_set] * direction[score_set, leaf, k] if proposes else value
                )


@subroutine
def _propose(
    sums: Longs, rule: StepRule, weights: Floats, step: Floats, values: Floats, direction: Floats, active: Flags
) -> None:
    """Set the direction of each active leaf whose last step was accepted.

    `sums` are those at `values`. A leaf that is about to settle takes its last, tiny step at once.
    """
    method, gradient_units, hessian_unit, l2, tolerance, _ = rule
    score_sets, leaves, dimensions = values.shape
    factor = np.empty((dimensions, dimensions))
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


@subroutine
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
    backtracks: bool,
    least_gain: float,
    sums: Longs,
    values: Floats,
    step: Floats,
) -> None:
    """Accept each score set's trial; with `backtracks`, only if its loss falls by `least_gain` of what is expected."""
    score_sets, leaves, dimensions = values.shape
    for score_set in range(score_sets):
        gain, slope = 0, 0.0
        for leaf in range(leaves if backtracks else 0):
            if active[score_set, leaf]:
                gain += sums[score_set, leaf, 0] - trial_sums[score_set, leaf, 0]
                for k in range(dimensions):
                    slope += sums[score_set, leaf, 1 + k] * direction[score_set, leaf, k]
        accepted = not backtracks or gain > least_gain * step[score_set] * slope
        step[score_set] = 1.0 if accepted else step[score_set] / 2
        for leaf in range(leaves if accepted else 0):
            for k in range(dimensions):
                values[score_set, leaf, k] = trial[score_set, leaf, k]
            for term in range(sums.shape[2]):
                sums[score_set, leaf, term] = trial_sums[score_set, leaf, term]
