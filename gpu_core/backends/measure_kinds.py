"""What the back ends can add up over rows for a metric."""

from enum import IntEnum


class MeasureKind(IntEnum):
    """All but LOSS read their own two parameters where a loss has its first output's.

    One output predicts class 1 above the first parameter; several predict the first class with the largest score.
    A value is the first score, or with a first parameter above 0 its exponential.
    """

    LOSS = 0
    CORRECT = 1
    CALLED = 2  # the predicted class is the second parameter
    HIT = 3  # and so is the row's own
    PROBABILITY_ERROR = 4  # squared
    LOG_ERROR = 5  # (ln(1 + y) - ln(1 + max(value, 0)))^2
    SYMMETRIC_ERROR = 6  # |y - value| / (|y| + |value|)
