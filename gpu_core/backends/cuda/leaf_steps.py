"""Launches leaf_steps.cu."""

import numpy as np

from gpu_core.backends.contracts.leaves import LeafState, Method, StepRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "leaf_steps.cu")
_LEAVES_PER_BLOCK = 256
# A walk may be allowed far more steps than it needs, so the host does look at a long one now and then.
_MOST_UNSEEN_STEPS = 16


def start_leaf_state(
    work: Workspace, shape: tuple[int, int, int], terms: int, weights: DeviceArray | None, scale: float
) -> LeafState:
    score_sets, leaves, dimensions = shape
    state = LeafState(
        weights=None if weights is None else work.scratch("walk weights", (score_sets, leaves), np.float64),
        values=work.scratch("walk values", shape, np.float64),
        sums=work.scratch("walk sums", (score_sets, leaves, terms), np.int64),
        direction=work.scratch("walk direction", shape, np.float64),
        step=work.scratch("walk step", (score_sets,), np.float64),
        trial=work.scratch("walk trial", shape, np.float64),
        trial_sums=work.scratch("leaf sums", (score_sets, leaves, terms), np.int64),
        active=work.scratch("walk active", (score_sets, leaves), np.uint8),
    )
    work.device.launch(
        _KERNELS["start_leaf_state"],
        work.device.blocks_for(score_sets * leaves, _LEAVES_PER_BLOCK),
        *(
            score_sets * leaves,
            dimensions,
            terms,
            weights,
            scale,
            state.weights,
            state.trial,
            state.trial_sums,
            state.active,
        ),
    )
    return state


def step_leaves(work: Workspace, state: LeafState, rule: StepRule, judges: bool, proposes: bool) -> bool:
    (score_sets, leaves, dimensions), terms = state.values.shape, state.sums.shape[2]
    solves = rule.method == Method.NEWTON and terms > 1 + 2 * dimensions
    factors = work.scratch("walk factors", state.sums.shape, np.float64) if solves else None
    gradient_units, l2 = work.stage(rule.gradient_units, rule.l2)
    work.device.launch(
        _KERNELS["step_leaves"],
        score_sets,
        *(leaves, dimensions, terms, judges, proposes),
        *(rule.method, gradient_units, rule.hessian_unit, l2, rule.tolerance, rule.least_gain),
        *(
            state.weights,
            state.values,
            state.sums,
            state.direction,
            state.step,
            state.trial,
            state.trial_sums,
            state.active,
        ),
        factors,
    )
    state.unseen_steps = (state.unseen_steps + 1) % _MOST_UNSEEN_STEPS
    return proposes and bool(state.unseen_steps or work.device.download(state.active).any())
