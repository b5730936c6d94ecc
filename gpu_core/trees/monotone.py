"""Leaf values that never move against a monotone constraint. A sum of such trees is monotone too."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.model.structure import FloatSplit, OneHotSplit, Split
from gpu_core.trees.isotonic import Floats, Longs, pool_violators
from gpu_core.trees.leaves import LeafEstimator


class LeafOrder(NamedTuple):
    """Which leaves a row can move between when only a constrained feature changes."""

    leaves: Longs  # all of them, so that each comes before those that it may not exceed
    edges: Longs  # [edges, 2], by position in `leaves`, as `pool_violators` takes them


class _Fork(NamedTuple):
    split: Split
    false: "_Node"
    true: "_Node"


_Node = _Fork | int


def direction_of(split: Split, directions: Mapping[int, int]) -> int:
    return directions.get(split.feature, 0) if isinstance(split, FloatSplit) else 0


def oblivious_order(splits: Sequence[Split], directions: Mapping[int, int]) -> LeafOrder | None:
    """None if the tree has no constrained split."""
    by_level = tuple(direction_of(split, directions) for split in splits)
    return _order_of_levels(by_level) if any(by_level) else None


@lru_cache(maxsize=16)
def _order_of_levels(directions: tuple[int, ...]) -> LeafOrder:
    positions = np.arange(1 << len(directions))
    bits = np.array([1 << level for level, direction in enumerate(directions) if direction])
    highs, levels = np.nonzero(positions[:, None] & bits)
    falling = sum(1 << level for level, direction in enumerate(directions) if direction < 0)
    return LeafOrder(positions ^ falling, np.column_stack([highs ^ bits[levels], highs]))


def branching_order(splits: Sequence[Split], divided: Sequence[int], directions: Mapping[int, int]) -> LeafOrder | None:
    """For a non-symmetric tree: the pairs of leaves that face each other across a constrained split."""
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


def estimate_in_order(estimator: LeafEstimator, leaf_count: int, order: LeafOrder | None) -> Floats:
    """Values [score sets, leaves, K]. Leaves that would break the order are pooled, and fitted again as one.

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
    """Put `values` in order, and return each leaf's pool as [score sets, leaves]. No two score sets share a pool's number."""
    pools, leaves = np.empty(weights.shape, np.int64), order.leaves
    for score_set in range(len(values)):
        values[score_set, leaves, 0], own = pool_violators(
            values[score_set, leaves, 0], weights[score_set, leaves], order.edges
        )
        pools[score_set, leaves] = own + score_set * len(leaves)
    return pools


def _add_by_pool(pools: Longs, sums: NDArray[Any]) -> NDArray[Any]:
    """Give each leaf of `sums` [score sets, leaves, ...] the sums of its whole pool."""
    totals = np.zeros((pools.size, *sums.shape[2:]), sums.dtype)
    np.add.at(totals, pools, sums)
    return totals[pools]
