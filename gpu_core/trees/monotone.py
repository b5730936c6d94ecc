"""Leaf estimation under monotone constraints. A sum of trees that each keep a constraint keeps it too.

A tree's constrained splits put its leaves in a partial order. Leaves whose values break it are pooled.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.jit import kernel, row_function
from gpu_core.model.trees import FloatSplit, OneHotSplit, Split
from gpu_core.trees.leaf_estimation import LeafEstimator


class LeafOrder(NamedTuple):
    """Which leaves a row can move between when only a constrained feature changes."""

    leaves: Longs  # all of them, so that each comes before those that it may not exceed
    edges: Longs  # [edges, 2], by position in `leaves`, as `pool_violators` takes them


class _Fork(NamedTuple):
    """An inner node of a non-symmetric tree. A leaf is its number."""

    split: Split
    false: "_Node"
    true: "_Node"


_Node = _Fork | int


def estimate_monotone(estimator: LeafEstimator, leaf_count: int, order: LeafOrder | None) -> Floats:
    """Estimate values [score sets, leaves, K]. Leaves that would break the order are pooled, and fitted again as one.

    Their mean would not do: it is neither the quantile of their rows, nor where their gradients cancel.
    """
    values = estimator.estimate(leaf_count)
    if order is None or _holds(values, order):
        return values
    weights = estimator.weigh(None, leaf_count)
    pools = _project(values, weights, order)
    values = estimator.estimate(leaf_count, partial(_add_by_pool, pools))
    _project(values, weights, order)
    return values


def _holds(values: Floats, order: LeafOrder) -> bool:
    lows, highs = order.leaves[order.edges.T]
    return bool((values[:, lows] <= values[:, highs]).all())


def _project(values: Floats, weights: Floats, order: LeafOrder) -> Longs:
    """Put `values` in order. Returns each leaf's pool [score sets, leaves], numbered apart for each score set."""
    pools, leaves = np.empty(weights.shape, np.int64), order.leaves
    for score_set in range(len(values)):
        fitted, own = pool_violators(values[score_set, leaves, 0], weights[score_set, leaves], order.edges)
        values[score_set, leaves, 0] = fitted
        pools[score_set, leaves] = own + score_set * len(leaves)
    return pools


def _add_by_pool(pools: Longs, sums: NDArray[Any]) -> NDArray[Any]:
    """Give each leaf of `sums` [score sets, leaves, ...] the sums of its whole pool."""
    totals = np.zeros((pools.size, *sums.shape[2:]), sums.dtype)
    np.add.at(totals, pools, sums)
    return totals[pools]


def oblivious_order(splits: Sequence[Split], directions: Mapping[int, int]) -> LeafOrder | None:
    """The order of an oblivious tree's leaves, or None if it has no constrained split."""
    by_level = tuple(direction_of(split, directions) for split in splits)
    return _order_of_levels(by_level) if any(by_level) else None


@lru_cache(maxsize=16)
def _order_of_levels(directions: tuple[int, ...]) -> LeafOrder:
    positions = np.arange(1 << len(directions))
    bits = np.array([1 << level for level, direction in enumerate(directions) if direction])
    highs, levels = np.nonzero(positions[:, None] & bits)
    falling = sum(1 << level for level, direction in enumerate(directions) if direction < 0)
    return LeafOrder(positions ^ falling, np.column_stack([highs ^ bits[levels], highs]))


def non_symmetric_order(
    splits: Sequence[Split], divided: Sequence[int], directions: Mapping[int, int]
) -> LeafOrder | None:
    """The order of a non-symmetric tree's leaves: the pairs that face each other across a constrained split, if any."""
    if not any(direction_of(split, directions) for split in splits):
        return None
    # Built from the last split back, when the subtrees on both its sides are known.
    nodes: list[_Node] = list(range(len(splits) + 1))
    in_order = [[leaf] for leaf in range(len(nodes))]
    pairs = []
    for new, (split, leaf) in reversed(list(enumerate(zip(splits, divided, strict=True), start=1))):
        direction = direction_of(split, directions)
        if direction:
            assert isinstance(split, FloatSplit)
            pairs += [pair[::direction] for pair in _facing(nodes[leaf], nodes[new], split, {})]
        in_order[leaf] = in_order[new] + in_order[leaf] if direction < 0 else in_order[leaf] + in_order[new]
        nodes[leaf] = _Fork(split, nodes[leaf], nodes[new])
    leaves = np.array(in_order[0])
    edges = np.argsort(leaves)[np.array(pairs)]
    return LeafOrder(leaves, edges[np.argsort(edges[:, 1], kind="stable")])


def _facing(
    below: _Node, above: _Node, across: FloatSplit, box: Mapping[Hashable, tuple[float, float]]
) -> Iterator[tuple[int, int]]:
    """The leaves that a row passes between as it crosses a border. `box` bounds its other values, as (low, high]."""
    fork = below if isinstance(below, _Fork) else above
    if not isinstance(fork, _Fork):
        assert isinstance(below, int)
        yield below, fork
        return
    axis, border = _axis(fork.split)
    if axis == across.feature:
        is_true = border < across.border if fork is below else border <= across.border
        ways = [(fork.true if is_true else fork.false, box)]
    else:
        low, high = box.get(axis, (-math.inf, math.inf))
        halves = (fork.false, (low, min(high, border))), (fork.true, (max(low, border), high))
        ways = [(node, {**box, axis: bounds}) for node, bounds in halves if bounds[0] < bounds[1]]
    for node, narrowed in ways:
        yield from _facing(node, above, across, narrowed) if fork is below else _facing(below, node, across, narrowed)


def _axis(split: Split) -> tuple[Hashable, float]:
    """Which of a row's values a split compares, and with what."""
    if isinstance(split, OneHotSplit):
        return split, 0.5
    return split.feature if isinstance(split, FloatSplit) else (split.tensor, split.ctr), split.border


def direction_of(split: Split, directions: Mapping[int, int]) -> int:
    """1 or -1 if the split's feature is constrained to raise or to lower the score, and else 0."""
    return directions.get(split.feature, 0) if isinstance(split, FloatSplit) else 0


def pool_violators(values: Floats, weights: Floats, edges: Longs) -> tuple[Floats, Longs]:
    """Pool values until they respect a partial order, by the generalised pool-adjacent-violators algorithm.

    The result always respects the order. On a chain it is the weighted least-squares fit, and otherwise close to it
    (Burdakov and others, "An O(n^2) algorithm for isotonic regression", 2006).

    `edges` is [edges, 2]: the first item may not exceed the second, and has the lower number. They are sorted by the
    second. An item of weight 0 follows the others. Returns the fitted values, and for each item the one that stands for
    its pool.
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
