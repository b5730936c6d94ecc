"""The state and the rule of the walk from leaf values of zero towards the best ones."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Method(IntEnum):
    """With G, H and W a leaf's sums of gradients, curvatures and weights, a step is:"""

    NEWTON = 0  # G / (H + l2)
    GRADIENT = 1  # G / (W + l2)
    REWEIGHTED = 2  # G / H * W / (W + l2), which does not depend on the target's scale


class StepRule(NamedTuple):
    method: int
    gradient_units: NDArray[np.float64]  # [K]: the value of 1 in a fixed-point sum
    hessian_unit: float
    l2: NDArray[np.float64]  # [score sets]
    tolerance: float  # a leaf whose next step would be smaller has settled
    least_gain: float  # the share of the slope's promise that a step must keep, in the units of the sums


@dataclass
class LeafState:
    """Device arrays. All score sets walk at once, each at its own pace."""

    weights: Any  # float64 [score sets, leaves], which NEWTON does without
    values: Any  # float64 [score sets, leaves, K]: the last trial that was accepted
    sums: Any  # int64 [score sets, leaves, terms], at those values
    direction: Any  # like `values`
    step: Any  # float64 [score sets]
    trial: Any  # values + step * direction; the result, once the walk is over
    trial_sums: Any
    active: Any  # a byte for each of [score sets, leaves]: 0 once the leaf has settled
    unseen_steps: int = 0  # since the host last looked at `active`
