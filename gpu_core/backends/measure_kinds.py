"""What the back ends can add up over rows for a metric."""

from enum import IntEnum


class MeasureKind(IntEnum):
    LOSS = 0
    ABSOLUTE_ERROR = 1
    CORRECT = 2
