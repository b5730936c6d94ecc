"""What can be read from the integer histogram of squared gradient norms, and from the last tree's leaves."""

import math

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import MAGNITUDE_SHIFT
from gpu_core.exact import from_bits
from gpu_core.jit import kernel, row_function


@row_function
def _middle(bucket: int) -> float:
    return from_bits((2 * bucket + 1) << (MAGNITUDE_SHIFT - 1))


@kernel
def summarise(magnitudes: NDArray[np.int64]) -> tuple[float, float, float]:
    """The gradient norm's mean and root mean square, each to a few percent, and a bound on it."""
    rows, norms, squares, top = 0, 0.0, 0.0, 0
    for bucket in range(len(magnitudes)):
        if magnitudes[bucket]:
            rows += magnitudes[bucket]
            norms += magnitudes[bucket] * math.sqrt(_middle(bucket))
            squares += magnitudes[bucket] * _middle(bucket)
            top = bucket
    rows = max(rows, 1)  # the only fold of a single row has no tail
    return norms / rows, math.sqrt(squares / rows), math.sqrt(from_bits((top + 1) << MAGNITUDE_SHIFT))


@kernel
def mvs_threshold(magnitudes: NDArray[np.int64], regulariser: float, share: float) -> float:
    """The t at which the probabilities min(1, r / t) add up to `share` of the rows, where r = sqrt(|g|^2 + reg)."""
    rows = magnitudes.sum()
    certain, sum_below, threshold = rows, 0.0, 0.0
    # Take the buckets in from the smallest, for as long as their rows are not certain to be drawn.
    for bucket in range(len(magnitudes)):
        if magnitudes[bucket]:
            r = math.sqrt(_middle(bucket) + regulariser)
            if 0.0 < threshold <= r:
                break
            certain -= magnitudes[bucket]
            sum_below += magnitudes[bucket] * r
            threshold = sum_below / (share * rows - certain) if share * rows > certain else 0.0
    return threshold if rows else 1.0


@kernel
def mean_leaf_norm(values: NDArray[np.float64]) -> float:
    total = 0.0
    for leaf in range(len(values)):
        square = 0.0
        for value in values[leaf]:
            square += value * value
        total += math.sqrt(square)
    return total / len(values)
