"""Launches leaf_steps.cu."""

import numpy as np

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace
from gpu_core.backends.walks import Method, StepRule, LeafState

_KERNELS = kernels_in(FOLDER / "leaf_steps.cu")
_LEAVES_PER_BLOCK = 256
# A walk may be allowed far more steps than it needs, so the host does look at a long one now and then.
_MOST_UNSEEN_STEPS = 16


def start_walk(
    work: Workspace, shape: tuple[int, int, int], terms: int, weights: DeviceArray | None, scale: float
) -> LeafState:
    cursors, leaves, dimensions = shape
    walk = LeafState(
        weights=None if weights is None else work.scratch("walk weights", (cursors, leaves), np.float64),
        values=work.scratch("walk values", shape, np.float64),
        sums=work.scratch("walk sums", (cursors, leaves, terms), np.int64),
        direction=work.scratch("walk direction", shape, np.float64),
        step=work.scratch("walk step", (cursors,), np.float64),
        trial=work.scratch("walk trial", shape, np.float64),
        trial_sums=work.scratch("leaf sums", (cursors, leaves, terms), np.int64),
        active=work.scratch("walk active", (cursors, leaves), np.uint8),
    )
    work.device.launch(
        _KERNELS["start_walk"],
        work.device.blocks_for(cursors * leaves, _LEAVES_PER_BLOCK),
        *(cursors * leaves, dimensions, terms, weights, scale, walk.weights, walk.trial, walk.trial_sums, walk.active),
    )
    return walk


def step_leaves(work: Workspace, walk: LeafState, rule: StepRule, judges: bool, proposes: bool) -> bool:
    (cursors, leaves, dimensions), terms = walk.values.shape, walk.sums.shape[2]
    solves = rule.method == Method.NEWTON and terms > 1 + 2 * dimensions
    factors = work.scratch("walk factors", walk.sums.shape, np.float64) if solves else None
    gradient_units, l2 = work.stage(rule.gradient_units, rule.l2)
    work.device.launch(
        _KERNELS["step_leaves"],
        cursors,
        *(leaves, dimensions, terms, judges, proposes),
        *(rule.method, gradient_units, rule.hessian_unit, l2, rule.tolerance, rule.least_gain),
        *(walk.weights, walk.values, walk.sums, walk.direction, walk.step, walk.trial, walk.trial_sums, walk.active),
        factors,
    )
    walk.unseen_steps = (walk.unseen_steps + 1) % _MOST_UNSEEN_STEPS
    return proposes and bool(walk.unseen_steps or work.device.download(walk.active).any())
