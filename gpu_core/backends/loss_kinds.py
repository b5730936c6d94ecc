"""The row functions that losses are made of, by the number under which each back end has them."""

from enum import IntEnum


class LossKind(IntEnum):
    """Those before SOFTMAX treat each output alone, and a row's cost is the sum of its outputs' costs."""

    SQUARED_ERROR = 0
    LOGISTIC = 1
    ONE_VS_ALL = 2
    QUANTILE = 3
    RELATIVE_ERROR = 4
    HUBER = 5
    EXPECTILE = 6
    POWER = 7
    LOG_COSH = 8
    POISSON = 9
    TWEEDIE = 10
    SOFTMAX = 11
    NORMAL = 12
    # The terms were computed beforehand, and stand in for the targets: the cost, K gradients, then K curvatures.
    GIVEN = 13


def leaf_terms(kind: LossKind, dimensions: int) -> int:
    """How many sums a leaf has: the loss, the gradient, and the Hessian's diagonal, or for SOFTMAX its triangle."""
    return 1 + dimensions + (dimensions * (dimensions + 1) // 2 if kind == LossKind.SOFTMAX else dimensions)
