"""Pooling values until they respect a partial order, by the generalised pool-adjacent-violators algorithm.

The result always respects the order. On a chain it is the weighted least-squares fit, and otherwise close to it
(Burdakov and others, "An O(n^2) algorithm for isotonic regression", 2006).
"""

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import kernel, row_function

Floats = NDArray[np.float64]
Longs = NDArray[np.int64]


def pool_violators(values: Floats, weights: Floats, edges: Longs) -> tuple[Floats, Longs]:
    """The fitted values, and for each item the one that stands for its pool.

    `edges` is [edges, 2]: the first item may not exceed the second, and has the lower number. They are sorted by the
    second. An item of weight 0 follows the others.
    """
    fitted = values.copy()
    # Any order that follows the edges will do, but one that also follows the values pools the fewest items.
    order = np.argsort(_midranges(fitted, edges), kind="stable")
    return fitted, _pool(fitted, weights.copy(), edges, order)


@kernel
def _midranges(values: Floats, edges: Longs) -> Floats:
    """The largest value at or below each item, plus the least at or above it."""
    largest, least = values.copy(), values.copy()
    for edge in range(len(edges)):
        largest[edges[edge, 1]] = max(largest[edges[edge, 1]], largest[edges[edge, 0]])
    for edge in range(len(edges) - 1, -1, -1):
        least[edges[edge, 0]] = min(least[edges[edge, 0]], least[edges[edge, 1]])
    for item in range(len(values)):
        largest[item] += least[item]
    return largest


@row_function
def _root(pools: Longs, item: int) -> int:
    while pools[item] != item:
        pools[item] = pools[pools[item]]
        item = pools[item]
    return item


@kernel
def _pool(values: Floats, weights: Floats, edges: Longs, order: Longs) -> Longs:
    """Each item in turn absorbs the highest pool below it, for as long as that one is higher than its own."""
    count = len(values)
    # The edges into each pool, as a linked list that ends at -1.
    first, following = np.empty(count, np.int64), np.empty(len(edges), np.int64)
    pools, seen = np.empty(count, np.int64), np.empty(count, np.int64)
    for item in range(count):
        first[item], pools[item], seen[item] = -1, item, -1
    for edge in range(len(edges)):
        following[edge], first[edges[edge, 1]] = first[edges[edge, 1]], edge

    scan = 0
    for item in order:
        while True:
            scan += 1
            seen[item] = scan
            highest, last, edge = item, -1, first[item]
            first[item] = -1
            while edge >= 0:  # Relinks the list with one edge from each other pool.
                below, after = _root(pools, edges[edge, 0]), following[edge]
                if seen[below] != scan:
                    seen[below] = scan
                    following[edge], first[item] = first[item], edge
                    last = edge if last < 0 else last
                    highest = below if values[below] > values[highest] else highest
                edge = after
            if highest == item:
                break
            total = weights[item] + weights[highest]
            share = weights[highest] / total if total > 0.0 else 0.5
            values[item] = min(values[highest], values[item] + share * (values[highest] - values[item]))
            weights[item], pools[highest], following[last] = total, item, first[highest]
    for item in range(count):
        pools[item] = _root(pools, item)
        values[item] = values[pools[item]]
    return pools
