"""The numbers that both back ends' kernels are compiled with, kept apart so that no other edit recompiles them."""

from enum import IntEnum

# Squared gradient norms are counted by the top bits of their double: the exponent and two bits of the mantissa.
MAGNITUDE_SHIFT = 50
MAGNITUDE_BUCKETS = 8192
# MVS keeps every row with at least this probability, which bounds the weight it gives.
MVS_LEAST_PROBABILITY = 2.0**-10
POISSON_LARGEST_COUNT = 64
# A split's score keeps `l2_leaf_reg`, in fixed-point units, between this and its inverse, so no product overflows.
LARGEST_L2 = 2.0**120
# CTR columns are stored four to a word, so that one pass over the rows fills four histograms.
PACK_WIDTH = 4
# Up to so many classes, a leaf's Newton step takes in how they pull on each other. That costs the square of their
# number for each row, and its cube for each leaf, so more classes step each by its own curvature.
MOST_COUPLED_CLASSES = 64


class BootstrapKind(IntEnum):
    """The values of `bootstrap_type`. `contracts.sampling.Sampling` has their formulas."""

    NO = 0
    BERNOULLI = 1
    BAYESIAN = 2
    POISSON = 3
    MVS = 4


class CtrKind(IntEnum):
    """The CTR types that are binned on a fixed grid."""

    BORDERS = 0
    BUCKETS = 1
    COUNTER = 2


class LossKind(IntEnum):
    """The losses of single rows. `cpu/losses.py` has their formulas.

    Those before SOFTMAX treat each output alone, and a row's cost is the sum of its outputs' costs.
    """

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
    """How many sums a leaf has: the loss, the gradient, and the Hessian's diagonal or, if coupled, its triangle."""
    coupled = kind == LossKind.SOFTMAX and dimensions <= MOST_COUPLED_CLASSES
    return 1 + dimensions + (dimensions * (dimensions + 1) // 2 if coupled else dimensions)


class GroupKind(IntEnum):
    """The ranking losses, with the `parameters` that each takes."""

    QUERY_RMSE = 0  # QueryRMSE: none
    QUERY_SOFTMAX = 1  # QuerySoftMax: beta, and what is added to the curvature
    PAIR_LOGIT = 2  # PairLogit: the share of pairs that is drawn
    YETI_RANK = 3  # YetiRank: the number of draws, then the weight of the adjacent pair at each rank (0 past the end)


# A row's position in its group takes this many low bits of a sorting key, and of a pair's random counter.
POSITION_BITS = 31


class MeasureKind(IntEnum):
    """The quantities of one row that metrics sum.

    All but LOSS read their own two parameters where a loss has its first output's.

    One output predicts class 1 above the first parameter; several predict the first class with the largest score.
    A value is the first score, or with a first parameter above 0 its exponential.
    """

    LOSS = 0
    CORRECT = 1  # the predicted class is the row's own
    PREDICTED = 2  # the predicted class is the second parameter
    TRUE_POSITIVE = 3  # and so is the row's own
    PROBABILITY_ERROR = 4  # squared
    LOG_ERROR = 5  # (ln(1 + y) - ln(1 + max(value, 0)))^2
    SYMMETRIC_ERROR = 6  # |y - value| / (|y| + |value|)
