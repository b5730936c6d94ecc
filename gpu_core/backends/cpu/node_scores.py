"""The best split of each node on its own, from histograms that are kept until the node is divided."""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Ints, Longs
from gpu_core.backends.cpu.arrays import share, u64
from gpu_core.jit import kernel, parallel_kernel, row_function
from gpu_core.randomness import random_bits, random_normal

_MOST_BINS = 256
# Keeps the cosine's denominator above zero.
_TINY = 1e-100

# The number of outputs, the units of gradients and weights, the penalty, whether it is a cosine, and the noise.
Rule = tuple[int, float, float, float, bool, float]


@parallel_kernel
def keep_histograms(built: Longs, parents: Longs, kept: Longs, first: int, parts: int) -> None:
    """Both are [nodes, sums], and each thread takes a share of the sums."""
    for part in prange(parts):
        low, high = share(kept.shape[1], np.int64(part), parts)
        _keep_share(built, parents, kept, first, low, high)


@kernel
def _keep_share(built: Longs, parents: Longs, kept: Longs, first: int, low: int, high: int) -> None:
    for node in range(len(built)):
        source, own = built[node, low:high], kept[first + node, low:high]
        for i in range(0 if source.ctypes.data == own.ctypes.data else len(own)):
            own[i] = source[i]
        if parents[node] >= 0:
            parent = kept[parents[node], low:high]
            for i in range(len(own)):
                parent[i] -= own[i]


@parallel_kernel
def choose_node_splits(
    histograms: Longs,
    nodes: Longs,
    offsets: Ints,
    one_hot: Flags,
    directions: Ints,
    names: NDArray[np.uint64],
    rule: Rule,
    key: np.uint64,
    winners: Floats,
    parts: int,
) -> None:
    """Each thread takes an equal run of the (node, column) pairs."""
    for part in prange(parts):
        low, high = share(len(nodes) * len(names), np.int64(part), parts)
        _choose_share(histograms, nodes, offsets, one_hot, directions, names, rule, key, winners, low, high)


@kernel
def _choose_share(
    histograms: Longs,
    nodes: Longs,
    offsets: Ints,
    one_hot: Flags,
    directions: Ints,
    names: NDArray[np.uint64],
    rule: Rule,
    key: np.uint64,
    winners: Floats,
    low: int,
    high: int,
) -> None:
    dimensions, gradient_unit, weight_unit, l2, cosine, noise = rule
    gradients, weights = np.empty(_MOST_BINS), np.empty(_MOST_BINS)
    # `lighter` sums the weight of a split's lighter side, and stays 0 for a split that is not allowed.
    numerator, denominator, lighter = np.empty(_MOST_BINS), np.empty(_MOST_BINS), np.empty(_MOST_BINS)
    for pair in range(low, high):
        node, column = pair // len(names), pair % len(names)
        place, start, size = u64(nodes[node, 0]), u64(offsets[column]), offsets[column + 1] - offsets[column]
        direction = float(directions[column]) if len(directions) else 0.0
        for i in range(size):
            numerator[i], denominator[i], lighter[i] = 0.0, 0.0, 0.0
        for k in range(dimensions):
            g, w = u64(k), u64(min(dimensions + k, histograms.shape[2] - 1))
            gradient_sum, weight_sum = 0, 0
            for i in range(u64(size)):
                gradient_sum += histograms[place, start + i, g]
                weight_sum += histograms[place, start + i, w]
                gradients[i], weights[i] = gradient_sum, weight_sum
            # The last bin keeps the totals, and so scores the node as it is.
            for i in range(u64(size - 1 if one_hot[column] else 0)):
                gradients[i], weights[i] = histograms[place, start + i, g], histograms[place, start + i, w]
            for i in range(size):
                left_gradient, right_gradient = (
                    gradients[i] * gradient_unit,
                    (gradient_sum - gradients[i]) * gradient_unit,
                )
                left_weight, right_weight = weights[i] * weight_unit, (weight_sum - weights[i]) * weight_unit
                left, right = _value(left_gradient, left_weight, l2), _value(right_gradient, right_weight, l2)
                numerator[i] += left * left_gradient + right * right_gradient
                denominator[i] += left * left * left_weight + right * right * right_weight
                least = left_weight if left_weight < right_weight else right_weight
                lighter[i] += 0.0 if direction * (right - left) < 0.0 else least
        for i in range(size if cosine else 0):
            numerator[i] /= np.sqrt(denominator[i] + _TINY)

        column_key = random_bits(random_bits(key, nodes[node, 1]), names[column])
        noisy = denominator
        for i in range(size - 1):
            drawn = numerator[i] + noise * random_normal(column_key, i + 1)
            noisy[i] = drawn if lighter[i] > 0.0 else -np.inf
        best, winner = -np.inf, 0
        for i in range(size - 1):
            if noisy[i] > best:
                best, winner = noisy[i], i
        score = numerator[winner] + noise * random_normal(column_key, 0) if best > -np.inf else best
        winners[node, column, 0], winners[node, column, 1] = score, winner
        winners[node, column, 2] = numerator[size - 1]


@row_function
def _value(gradient: float, weight: float, l2: float) -> float:
    return gradient / (weight + l2) if weight > 0.0 else 0.0
