"""The summary of each training column that a model keeps, to detect drift in the rows that it scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.space import CategoricalFeature

_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class ColumnProfile:
    """How many of a column's learn rows are missing or novel, and the range of its values.

    A row is `novel` if it would be unseen or out of range had it been left out. The share of such rows is what to
    expect of new ones from the same source (for categories, this is the Good-Turing estimate).
    """

    rows: int
    missing: int
    novel: int
    bounds: tuple[float, float] | None = None  # the least and the greatest value of a numeric or datetime column


def profile_numbers(numbers: NDArray[np.float64]) -> ColumnProfile:
    missing = int(np.count_nonzero(np.isnan(numbers)))
    if missing == len(numbers):
        return ColumnProfile(len(numbers), missing, 0)
    # JSON has no infinity.
    low, high = np.clip([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], -_LARGEST, _LARGEST).tolist()
    return ColumnProfile(len(numbers), missing, min(2, len(numbers) - missing), (low, high))


def profile_categories(feature: CategoricalFeature, counts: NDArray[np.int64]) -> ColumnProfile:
    """The profile of a categorical column, from the number of learn rows of each level."""
    has_missing = feature.levels.texts[0].as_py() == ""  # the empty text sorts first
    others = counts[int(has_missing) :]
    # Without one of its two rows, a level would be identifying too.
    novel = others[others <= (1 if feature.identifying is None else 2)].sum()
    return ColumnProfile(int(counts.sum()), int(counts[0]) if has_missing else 0, int(novel))
