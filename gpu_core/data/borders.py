"""Where to cut a numeric feature.

All kinds but Uniform work on runs of equal values. Cut k falls between runs k - 1 and k, and `edges[k]` counts
the values below it:

    values  1 1 1 | 2 | 5 5 | 9
    cut    0      1   2     3   4
    edges  0      3   4     6   7
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import LARGEST_VALUE
from gpu_core.data.optimal_cuts import optimal_cuts
from gpu_core.jit import kernel, row_function


def choose_borders(values: NDArray[np.float32], count: int, kind: str) -> NDArray[np.float32]:
    """At most `count` ascending borders for values in any order, none of them NaN. A constant gets none."""
    ordered = np.sort(values)
    if count == 0 or len(ordered) == 0 or ordered[0] == ordered[-1]:
        return np.empty(0, np.float32)
    if kind == "Uniform":
        return _uniform_borders(ordered, count)
    edges = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    positions = edges[_CUTS[kind](edges, count)]
    below, above = ordered[positions - 1], ordered[positions]
    middle = ((below.astype(np.float64) + above) / 2).astype(np.float32)
    # Between neighbouring floats the middle may round up, and would then not separate them.
    return np.where(middle < above, middle, below)


def _uniform_borders(ordered: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    # An infinity would stretch the grid until all other values share a bin, so it takes a border of its own.
    ends = [end / 2 for end in (float(ordered[0]), float(ordered[-1])) if abs(end) == LARGEST_VALUE][:count]
    finite = ordered[np.abs(ordered) < LARGEST_VALUE] if ends else ordered
    grid = np.empty(0, np.float32)
    if len(finite):
        low, high, steps = float(finite[0]), float(finite[-1]), count - len(ends) + 1
        grid = (low + np.arange(1, steps) * (high - low) / steps).astype(np.float32)
        grid = grid[grid < high]
    return np.unique(np.concatenate((np.array(ends, np.float32), grid)))


def _median_cuts(edges: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    quantiles = np.arange(1, count + 1) * edges[-1] // (count + 1)
    runs = np.unique(np.searchsorted(edges, quantiles, side="right") - 1)
    return runs[runs > 0]


@row_function
def _best_cut(edges: NDArray[np.int64], first: int, last: int) -> tuple[int, float]:
    """The better end of the middle run between two cuts, and its gain, which is 0 for a single run.

    Cutting into a and b values gains ln a + ln b - ln(a + b), which ranks cuts as ab / (a + b) does.
    """
    start, end = edges[first], edges[last]
    middle = start + (end - start) // 2
    run, after = first, last
    while after - run > 1:
        probe = (run + after) // 2
        if edges[probe] <= middle:
            run = probe
        else:
            after = probe
    lower = (edges[run] - start) * (end - edges[run]) / (end - start)
    upper = (edges[after] - start) * (end - edges[after]) / (end - start)
    return (run, lower) if lower >= upper else (after, upper)


@kernel
def _greedy_ranges(edges: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Cut the range that gains most, `count` times at most. Returns each range's first cut, unsorted, 0 leading."""
    firsts, lasts = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    cuts, gains = np.empty(count + 1, np.int64), np.empty(count + 1, np.float64)
    firsts[0], lasts[0] = 0, len(edges) - 1
    cuts[0], gains[0] = _best_cut(edges, firsts[0], lasts[0])
    # A knock-out tournament: node n holds the winner of nodes 2n and 2n + 1, and range r starts at node size + r.
    # Nodes that no range has reached hold -1.
    size = 1
    while size <= count:
        size *= 2
    winners = np.empty(2 * size, np.int64)
    for node in range(2 * size):
        winners[node] = 0 if node & (node - 1) == 0 else -1
    for new in range(1, count + 1):
        best = winners[1]
        if gains[best] == 0:
            return firsts[:new]
        firsts[new], lasts[new] = cuts[best], lasts[best]
        lasts[best] = cuts[best]
        cuts[best], gains[best] = _best_cut(edges, firsts[best], lasts[best])
        cuts[new], gains[new] = _best_cut(edges, firsts[new], lasts[new])
        winners[size + new] = new
        for changed in (new, best):
            node = (size + changed) // 2
            while node:
                left, right = winners[2 * node], winners[2 * node + 1]
                winners[node] = right if right >= 0 and gains[right] > gains[left] else left
                node //= 2
    return firsts


def _greedy_cuts(edges: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    return np.sort(_greedy_ranges(edges, count)[1:])


_CUTS: Mapping[str, Callable[[NDArray[np.int64], int], NDArray[np.int64]]] = {
    "GreedyLogSum": _greedy_cuts,
    "Median": _median_cuts,
    "MinEntropy": partial(optimal_cuts, entropy=True),
    "MaxLogSum": partial(optimal_cuts, entropy=False),
}
