"""Split scores from histograms."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Ints, Longs
from gpu_core.backends.cpu.arrays import share, u64
from gpu_core.jit import kernel, parallel_kernel, row_function
from gpu_core.randomness import random_bits, random_normal

# Columns are scored in bands of about this many cells, whose running sums stay in the first-level cache.
_BAND = 256
# Keeps the cosine's denominator above zero.
_TINY = 1e-100


@parallel_kernel
def score_splits(
    histograms: Longs,
    offsets: Ints,
    one_hot: Flags,
    dimensions: int,
    units: tuple[float, float],
    paired: bool,
    l2: Floats,
    first_node: int,
    terms: Floats,
    parts: int,
) -> None:
    """Each thread takes the columns that start in its share of the cells, and walks all nodes for them in order."""
    for part in prange(parts):
        low, high = share(histograms.shape[1], np.int64(part), parts)
        _score_share(histograms, offsets, one_hot, dimensions, units, paired, l2, first_node, terms, low, high)


@kernel
def _score_share(
    histograms: Longs,
    offsets: Ints,
    one_hot: Flags,
    dimensions: int,
    units: tuple[float, float],
    paired: bool,
    l2: Floats,
    first_node: int,
    terms: Floats,
    low: int,
    high: int,
) -> None:
    step = 2 if paired else 1
    # [body or tail][gradient left, gradient right, weight left, weight right][cell]
    sides = np.empty((2, 4, _BAND + 256))
    first = 0
    while offsets[first] < low:
        first += 1
    while offsets[first] < high:
        end = first + 1
        while offsets[end] < min(high, offsets[first] + _BAND):
            end += 1
        numerator, denominator = terms[0, offsets[first] : offsets[end]], terms[1, offsets[first] : offsets[end]]
        if first_node == 0:
            numerator[:] = 0.0
            denominator[:] = 0.0
        for node in range(0, len(histograms), step):
            penalty = l2[(first_node + node) // step % len(l2)]
            for k in range(dimensions):
                weight = min(dimensions + k, histograms.shape[2] - 1)
                for role in range(step):
                    _divide(histograms, node + role, k, weight, offsets, one_hot, first, end, units, sides, role)
                _add_terms(sides, step - 1, penalty, numerator, denominator)
        first = end


@row_function
def _divide(
    histograms: Longs,
    node: int,
    gradient: int,
    weight: int,
    offsets: Ints,
    one_hot: Flags,
    first: int,
    end: int,
    units: tuple[float, float],
    sides: Floats,
    role: int,
) -> None:
    """The sums on both sides of every split of columns [first, end). The right is the total less the left."""
    n, g, w, r = u64(node), u64(gradient), u64(weight), u64(role)
    for column in range(first, end):
        start, size = u64(offsets[column]), u64(offsets[column + 1] - offsets[column])
        at = u64(offsets[column] - offsets[first])
        gradient_sum, weight_sum = 0, 0
        for i in range(size):
            gradient_sum += histograms[n, start + i, g]
            weight_sum += histograms[n, start + i, w]
            sides[r, 0, at + i], sides[r, 2, at + i] = gradient_sum, weight_sum
        if one_hot[column]:
            for i in range(size):
                sides[r, 0, at + i], sides[r, 2, at + i] = histograms[n, start + i, g], histograms[n, start + i, w]
        for i in range(size):
            sides[r, 1, at + i], sides[r, 3, at + i] = gradient_sum, weight_sum
    for i in range(offsets[end] - offsets[first]):
        sides[r, 1, i] = (sides[r, 1, i] - sides[r, 0, i]) * units[0]
        sides[r, 0, i] *= units[0]
        sides[r, 3, i] = (sides[r, 3, i] - sides[r, 2, i]) * units[1]
        sides[r, 2, i] *= units[1]


@row_function
def _add_terms(sides: Floats, tail: int, l2: float, numerator: Floats, denominator: Floats) -> None:
    t = u64(tail)
    for i in range(len(numerator)):
        left = sides[0, 0, i] / (sides[0, 2, i] + l2) if sides[0, 2, i] > 0.0 else 0.0
        right = sides[0, 1, i] / (sides[0, 3, i] + l2) if sides[0, 3, i] > 0.0 else 0.0
        numerator[i] += left * sides[t, 0, i] + right * sides[t, 1, i]
        denominator[i] += left * left * sides[t, 2, i] + right * right * sides[t, 3, i]


@kernel
def choose_splits(
    terms: Floats, offsets: Ints, names: NDArray[np.uint64], cosine: bool, noise: float, key: np.uint64
) -> tuple[Floats, Ints]:
    scores, splits = np.empty(len(names)), np.zeros(len(names), np.int32)
    clean = terms[0].copy()
    for cell in range(len(clean) if cosine else 0):
        clean[cell] /= np.sqrt(terms[1, cell] + _TINY)
    for column in range(len(names)):
        column_key = random_bits(key, names[column])
        candidates = clean[offsets[column] : offsets[column + 1] - 1]
        best = scores[column] = -np.inf
        for k in range(len(candidates)):
            noisy = candidates[k] + noise * random_normal(column_key, k + 1)
            if noisy > best:
                best, splits[column] = noisy, k
        if best > -np.inf:
            scores[column] = candidates[splits[column]] + noise * random_normal(column_key, 0)
    return scores, splits
