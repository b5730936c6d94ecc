"""The target, weights and baseline of some rows, as arrays. Planning has already checked their values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.cells import as_floats
from gpu_core.data.class_weights import class_weights
from gpu_core.data.table import Rows
from gpu_core.data.task import encode_targets
from gpu_core.plan import Plan


@dataclass(frozen=True, eq=False)
class Targets:
    target: NDArray[np.float64]  # [rows], or with several [targets, rows]; a class is its number
    weight: NDArray[np.float64]  # the row's weight times its group's and its class's
    metric_weight: NDArray[np.float64]  # without the class's; the same array when there are no class weights
    baseline: NDArray[np.float64] | None  # [dimensions, rows]


def read_targets(plan: Plan, rows: Rows) -> Targets:
    roles, by_class = plan.roles, class_weights(plan)
    targets = encode_targets(rows, roles, plan.labels)
    target = targets[0] if len(targets) == 1 else targets
    row_weight = np.ones(len(rows)) if roles.weight is None else as_floats(rows.column(roles.weight)).copy()
    if roles.group_weight is not None:
        row_weight *= as_floats(rows.column(roles.group_weight))
    weight = row_weight
    if by_class is not None:
        weight = row_weight * by_class[target.astype(np.intp)]
    baseline = np.stack([as_floats(rows.column(name)) for name in roles.baseline]) if roles.baseline else None
    return Targets(target, weight, row_weight, baseline)
