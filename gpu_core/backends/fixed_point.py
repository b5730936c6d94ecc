"""Scales that turn a sum of doubles into a sum of integers.

A scale is a power of two, so applying and removing it is exact, and it comes from a bound on one term, never
from a floating-point sum.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import also_compiled

_BLOCK = 1 << 16  # terms, so that temporaries stay in the cache


def term_limit(count: int) -> float:
    """The size that each of `count` terms may have, with a bit to spare, without overflowing an int64 sum."""
    return 2.0 ** min(50, 62 - count.bit_length())


@also_compiled
def scale_for(bound: float, limit: float) -> float:
    """The largest power of two that keeps a term of size `bound` below `limit`."""
    return math.ldexp(limit, -max(math.frexp(bound)[1], -900))


def exact_sum(values: NDArray[np.float64]) -> float:
    """A sum that does not depend on the order of its terms."""
    largest = max(float(values.max(initial=0.0)), -float(values.min(initial=0.0)))
    scale = scale_for(largest, term_limit(len(values)))
    blocks = (values[start : start + _BLOCK] for start in range(0, len(values), _BLOCK))
    return sum(int(np.rint(block * scale).astype(np.int64).sum()) for block in blocks) / scale


def weighted_mean(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    # Summing differences keeps the digits of values that lie close together, far from zero.
    origin = float(values.min())
    return origin + exact_sum((values - origin) * weights) / exact_sum(weights)
