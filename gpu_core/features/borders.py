"""Choosing the borders that divide a numeric feature into bins, by any of CatBoost's `feature_border_type`s.

All kinds but Uniform work on runs of equal values. Cut k falls between runs k - 1 and k, and `edges[k]` counts the
values below it:

    values  1 1 1 | 2 | 5 5 | 9
    cut    0      1   2     3   4
    edges  0      3   4     6   7
"""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Longs
from gpu_core.exact import exact_log
from gpu_core.features.space import LARGEST_VALUE
from gpu_core.jit import kernel, row_function


def choose_borders(values: NDArray[np.float32], count: int, kind: str) -> NDArray[np.float32]:
    """At most `count` ascending borders for values in any order, none of them NaN. A constant gets none."""
    ordered = np.sort(values)
    if count == 0 or len(ordered) == 0 or ordered[0] == ordered[-1]:
        return np.empty(0, np.float32)
    if kind == "Uniform":
        return _uniform_borders(ordered, count)
    edges = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    positions = edges[_CUTS_BY_KIND[kind](edges, count)]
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


def _median_cuts(edges: Longs, count: int) -> Longs:
    quantiles = np.arange(1, count + 1) * edges[-1] // (count + 1)
    runs = np.unique(np.searchsorted(edges, quantiles, side="right") - 1)
    return runs[runs > 0]


def _greedy_cuts(edges: Longs, count: int) -> Longs:
    """GreedyLogSum: at most `count` ascending inner cuts, each the best that is left."""
    return np.sort(_greedy_ranges(edges, count)[1:])


@kernel
def _greedy_ranges(edges: Longs, count: int) -> Longs:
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


@row_function
def _best_cut(edges: Longs, first: int, last: int) -> tuple[int, float]:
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


def _optimal_cuts(edges: Longs, count: int, *, entropy: bool) -> Longs:
    """MinEntropy and MaxLogSum: the `count` ascending inner cuts of least cost, or all if there are no more.

    The result is exact, in near-linear time and memory. An interval of c values costs c ln c, or -ln c. Both are
    convex, so the least total cost is convex in the number of intervals. A penalty for each interval therefore replaces
    the limit on their number, and a dozen penalties or so are tried in place of one pass of the dynamic programme for
    every border.

    A path is a list of cuts with both outer ones included.
    """
    runs, wanted = len(edges) - 1, count + 2
    if runs <= count + 1:
        return np.arange(1, runs)
    if count == 1:
        return np.array([np.argmin(np.abs(2 * edges - edges[-1]))])  # Both costs choose the most even halves.

    costs = _interval_costs(int(edges[-1]), entropy)
    short, long = np.array([0, runs]), np.arange(runs + 1)
    while len(short) < wanted:
        # At this penalty the two paths cost the same, so any cheaper path has a length between theirs.
        saving = math.fsum(costs[np.diff(edges[short])].tolist()) - math.fsum(costs[np.diff(edges[long])].tolist())
        path = _cheapest_path(edges, costs, saving / (len(long) - len(short)))
        if not len(short) < len(path) < len(long):
            return _splice(short, long, wanted)[1:-1]
        short, long = (path, long) if len(path) <= wanted else (short, path)
    return short[1:-1]


def _splice(short: Longs, long: Longs, length: int) -> Longs:
    """From two paths that are cheapest at one penalty, make a third of a length between theirs.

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
def _cost_via(totals: NDArray[np.float64], edges: Longs, costs: NDArray[np.float64], via: int, cut: int) -> float:
    total: float = totals[via] + costs[edges[cut] - edges[via]]
    return total


@kernel
def _cheapest_path(edges: Longs, costs: NDArray[np.float64], penalty: float) -> Longs:
    """The path of least cost, of any length, when each interval also pays `penalty`.

    Once a later cut is the better predecessor it stays so. A queue holds the predecessors that may still be best,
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
        totals[cut] = _cost_via(totals, edges, costs, queue[head], cut) + penalty
        while True:
            last_queued = queue[tail]
            lowest = max(best_from[tail], cut + 1)
            low, high = lowest, size
            while low < high:
                probe = (low + high) // 2
                if _cost_via(totals, edges, costs, cut, probe) < _cost_via(totals, edges, costs, last_queued, probe):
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


_CUTS_BY_KIND: Mapping[str, Callable[[Longs, int], Longs]] = {
    "GreedyLogSum": _greedy_cuts,
    "Median": _median_cuts,
    "MinEntropy": partial(_optimal_cuts, entropy=True),
    "MaxLogSum": partial(_optimal_cuts, entropy=False),
}
