"""The exact best cuts for MinEntropy and MaxLogSum borders, in near-linear time and memory.

An interval of c values costs c ln c, or -ln c. Both are convex, so the least total cost is convex in the number
of intervals. Charging a toll for each interval therefore replaces the limit on their number, and a dozen tolls
or so are tried in place of one pass of the dynamic programme for every border.

Cuts and `edges` are drawn in `borders.py`. A path is a list of cuts with both outer ones included.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpu_core.exact import exact_log
from gpu_core.jit import kernel, row_function

Indices = NDArray[np.int64]


def optimal_cuts(edges: Indices, count: int, *, entropy: bool) -> Indices:
    """The `count` ascending inner cuts of least cost, or all of them if there are no more."""
    runs, wanted = len(edges) - 1, count + 2
    if runs <= count + 1:
        return np.arange(1, runs)
    if count == 1:
        return np.array([np.argmin(np.abs(2 * edges - edges[-1]))])  # Both costs choose the most even halves.

    costs = _interval_costs(int(edges[-1]), entropy)
    short, long = np.array([0, runs]), np.arange(runs + 1)
    while len(short) < wanted:
        # At this toll the two paths cost the same, so any cheaper path has a length between theirs.
        saving = math.fsum(costs[np.diff(edges[short])].tolist()) - math.fsum(costs[np.diff(edges[long])].tolist())
        path = _cheapest_path(edges, costs, saving / (len(long) - len(short)))
        if not len(short) < len(path) < len(long):
            return _splice(short, long, wanted)[1:-1]
        short, long = (path, long) if len(path) <= wanted else (short, path)
    return short[1:-1]


def _splice(short: Indices, long: Indices, length: int) -> Indices:
    """From two paths that are cheapest at one toll, make a third of a length between theirs.

    It crosses over where an interval of the long path lies inside one of the short, which convexity makes free.
    """
    lead = length - len(short)
    crossing = np.flatnonzero(short[:-1] <= long[lead : length - 1])[-1]
    return np.concatenate((long[: crossing + lead + 1], short[crossing + 1 :]))


@kernel
def _interval_costs(largest: int, entropy: bool) -> NDArray[np.float64]:
    """The cost of an interval of c values at index c, for c from 1 to `largest`."""
    costs = np.empty(largest + 1, np.float64)
    for size in range(1, largest + 1):
        costs[size] = exact_log(float(size)) * (float(size) if entropy else -1.0)
    return costs


@row_function
def _cost_via(totals: NDArray[np.float64], edges: Indices, costs: NDArray[np.float64], via: int, cut: int) -> float:
    total: float = totals[via] + costs[edges[cut] - edges[via]]
    return total


@kernel
def _cheapest_path(edges: Indices, costs: NDArray[np.float64], toll: float) -> Indices:
    """The path of least cost, of any length, when each interval also pays `toll`.

    Once a later cut is the better predecessor it stays so. A queue holds the predecessors still in the running,
    each with the first cut for which it is the best.
    """
    size = len(edges)
    totals, previous = np.empty(size, np.float64), np.empty(size, np.int64)
    queue, best_from = np.empty(size, np.int64), np.empty(size, np.int64)
    totals[0], queue[0], best_from[0] = 0.0, 0, 1
    head, tail = 0, 0
    for cut in range(1, size):
        while head < tail and best_from[head + 1] <= cut:
            head += 1
        previous[cut] = queue[head]
        totals[cut] = _cost_via(totals, edges, costs, queue[head], cut) + toll
        while True:
            rival = queue[tail]
            lowest = max(best_from[tail], cut + 1)
            low, high = lowest, size
            while low < high:
                probe = (low + high) // 2
                if _cost_via(totals, edges, costs, cut, probe) < _cost_via(totals, edges, costs, rival, probe):
                    high = probe
                else:
                    low = probe + 1
            if low > lowest or tail == head:
                break
            tail -= 1
        if low < size:
            tail += 1
            queue[tail], best_from[tail] = cut, low

    path, start = np.empty(size, np.int64), size - 1
    path[start] = size - 1
    while path[start] > 0:
        path[start - 1] = previous[path[start]]
        start -= 1
    return path[start:]
