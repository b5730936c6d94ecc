"""Crosses: the numeric features that are computed from a pair of numeric columns.

A cross is IEEE 754 arithmetic in float64, so it has the same bits everywhere. It is missing if an operand is, or if the
result is undefined, as that of 0 / 0 or inf - inf is. Any other number over zero is an infinity of that number's sign.
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from gpu_core.backends.fixed_point import exact_sum

Operation = Literal["+", "-", "*", "/"]

_LARGEST_COUNTED = float(np.finfo(np.float32).max)  # The squares of such numbers cannot overflow.


class Operand(BaseModel):
    """The number `(column - mean) / deviation`: a column's standard score, or by default the column itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    column: str
    mean: FiniteFloat = 0.0
    deviation: FiniteFloat = Field(default=1.0, gt=0)

    @property
    def is_plain(self) -> bool:
        return self.mean == 0 and self.deviation == 1


class Cross(BaseModel):
    """The number `first operation second`, with every step in float64. A divisor of -0.0 counts as 0.0."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    first: Operand
    operation: Operation
    second: Operand

    @property
    def operands(self) -> tuple[Operand, Operand]:
        return self.first, self.second

    def compute(self, *numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """The cross of each row, from the numbers of its two columns."""
        with np.errstate(all="ignore"):
            first, second = ((x - each.mean) / each.deviation for x, each in zip(numbers, self.operands, strict=True))
            return operate(first, self.operation, second)


def operate(first: NDArray[np.float64], operation: Operation, second: NDArray[np.float64]) -> NDArray[np.float64]:
    match operation:
        case "+":
            return first + second
        case "-":
            return first - second
        case "*":
            return first * second
    return first / (second + 0.0)  # The sum turns -0.0 into 0.0, so that equal inputs give equal results.


def standard_score(column: str, numbers: NDArray[np.float64]) -> Operand | None:
    """Fit a column's standard score to its learn values, or return None if they do not vary.

    Missing and infinite values do not count. The sums are exact, so the order of the rows changes no bit.
    """
    counted = numbers[np.abs(numbers) <= _LARGEST_COUNTED]
    if not len(counted):
        return None
    least = float(counted.min())  # Summing differences keeps the digits of close values that are far from zero.
    mean = least + exact_sum(counted - least) / len(counted)
    deviation = math.sqrt(exact_sum(np.square(counted - mean)) / len(counted))
    return Operand(column=column, mean=mean, deviation=deviation) if deviation else None


def crosses_of(first: Operand, second: Operand) -> Iterator[Cross]:
    """The five crosses of a pair of columns, given their standard scores."""
    for operation in ("-", "*", "/"):
        yield Cross(first=Operand(column=first.column), operation=operation, second=Operand(column=second.column))
    yield Cross(first=first, operation="+", second=second)
    yield Cross(first=first, operation="-", second=second)
