"""The kernels of SHAP values and of split variances. They are serial and release the GIL.

A player owns some of a tree's splits. At a split whose player is present a row goes its own way, and at any other it
goes both ways, in proportion to the weight of the learn rows. So one player lets through to a leaf either

    own   = 1 if the row takes the leaf's side at all of that player's splits, else 0, or
    share = the product of the weight fractions on the leaf's side of those splits.

A Shapley value is the mean gain from adding a player when each other one is present with chance t, averaged over t from
0 to 1 (Owen's multilinear form):

    value[p] = integral of: sum over leaves of leaf * (own[p] - share[p]) * product over q != p of passed[q],
    where passed = t * own + (1 - t) * share.

That is a polynomial in t, which Gauss-Legendre quadrature integrates exactly with one point for every two players. Each
point takes one pass down the tree and one up.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.jit import kernel
from gpu_core.model.scoring_kernels import FlatNonSymmetricTrees, NodeTable

_FOLLOWED, _LEFT_HERE, _LEFT_EARLIER = 0, 1, 2  # a row's state at an edge of a non-symmetric tree
# Rows go through a tree in tiles of about this many (node, row) pairs, which stay in the processor's cache.
_TILE_CELLS = 2**14


@cache
def quadrature(player_count: int) -> NDArray[np.float64]:
    """Points in (0, 1) and weights that are exact for a polynomial of a degree below `player_count`."""
    points, weights = np.polynomial.legendre.leggauss(max((player_count + 1) // 2, 1))
    return np.array([(points + 1) / 2, weights / 2])


class _LiveNodes(NamedTuple):
    """The nodes of an oblivious tree that lie above a leaf that is not zero, parents first.

    Only these count, and a deep tree has few of them. A player acts once on each path, in the node below its deepest
    split. Elsewhere `own` and `share` are both 1.
    """

    parent: NDArray[np.uint32]  # a position in these arrays
    player: NDArray[np.uint32]
    leaf: NDArray[np.uint32]  # the first leaf below the node
    mask: NDArray[np.uint32]  # the bits of a leaf number that the player decides
    share: Floats
    inner_count: int  # the nodes after these are leaves


@kernel
def oblivious_shapley_values(
    values: Floats, weights: Floats, players: Longs, portions: Floats, quadrature: Floats, leaves: Longs
) -> Floats:
    """What each column contributes to a row in each of an oblivious tree's `leaves`, [leaves, columns, outputs].

    `players` [depth] owns each split, `portions` [players, columns] divides a player's value among its columns, and
    `quadrature` [2, points] holds the points in (0, 1) and their weights. Nothing is divided in the passes over the
    tree, so empty nodes need no special care.
    """
    nodes = _live_nodes(values, weights, players)
    result = np.zeros((len(leaves), portions.shape[1], values.shape[1]))
    gains, scratch = np.empty((len(portions), values.shape[1])), np.empty((4, len(nodes.parent)))
    for index in range(len(leaves)):
        _write_gains(nodes, values, quadrature, leaves[index], scratch, gains)
        for player in range(len(portions)):
            for column in range(portions.shape[1]):
                for output in range(values.shape[1]):
                    result[index, column, output] += portions[player, column] * gains[player, output]
    return result


@kernel
def add_contributions(table: Floats, positions: Longs, columns: Longs, contributions: Floats) -> None:
    """Add `table[positions[row]]` to these `columns` of each row of `contributions` [rows, all columns, outputs]."""
    for output in range(table.shape[2]):
        for row in range(len(positions)):
            position = np.uint64(positions[row])
            for column in range(len(columns)):
                contributions[row, np.uint64(columns[column]), output] += table[position, column, output]


@kernel
def _write_gains(
    nodes: _LiveNodes, values: Floats, quadrature: Floats, leaf: int, scratch: Floats, gains: Floats
) -> None:
    """Write each player's Shapley value for a row in `leaf` to `gains` [players, outputs]."""
    parent, player, first_leaf, mask, share, inner_count = nodes
    own, passed, above, below = scratch[0], scratch[1], scratch[2], scratch[3]
    count = len(parent)
    gains[:] = 0.0
    for node in range(count):
        own[node] = (first_leaf[node] ^ leaf) & mask[node] == 0
    for point in range(quadrature.shape[1]):
        chance = quadrature[0, point]
        above[0] = quadrature[1, point]
        for node in range(count):
            passed[node] = chance * own[node] + (1 - chance) * share[node]
        for node in range(1, inner_count):
            above[node] = above[parent[node]] * passed[node]
        for output in range(values.shape[1]):
            for node in range(count):
                below[node] = 0.0 if node < inner_count else values[first_leaf[node], output]
            for node in range(count - 1, 0, -1):
                gains[player[node], output] += above[parent[node]] * (own[node] - share[node]) * below[node]
                below[parent[node]] += passed[node] * below[node]


@kernel
def _live_nodes(values: Floats, weights: Floats, players: Longs) -> _LiveNodes:
    """List the live nodes of an oblivious tree.

    Here and in `_fractions`, nodes are numbered as in a heap. The root is 1 and tests the tree's last split, and leaf l
    is node 2^depth + l.
    """
    depth = len(players)
    fractions, live = _fractions(values, weights)
    count = inner_count = 0  # NumPy's counting functions would take seconds to compile
    for node in range(len(live)):
        count += live[node]
        inner_count += live[node] and node < len(weights)
    parent, player = np.zeros(count, np.uint32), np.zeros(count, np.uint32)
    leaf, mask, share = np.zeros(count, np.uint32), np.zeros(count, np.uint32), np.ones(count)
    positions, position = np.zeros(len(live), np.uint32), 1
    for split in range(depth - 1, -1, -1):
        owned = 0
        for other in range(depth):
            owned |= (players[other] == players[split]) << other
        for node in range(1 << (depth - split), 2 << (depth - split)):
            if not live[node]:
                continue
            parent[position], player[position] = positions[node >> 1], players[split]
            leaf[position] = (node << split) - len(weights)
            if owned % (1 << split) == 0:  # the player has no deeper split
                mask[position] = owned
                for other in range(split, depth):
                    if owned >> other & 1:
                        share[position] *= fractions[node >> (other - split)]
            positions[node] = position
            position += 1
    return _LiveNodes(parent, player, leaf, mask, share, inner_count)


@kernel
def _fractions(values: Floats, weights: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Each node's part of its parent's weight, a half if that is 0, and whether it has a leaf that is not zero."""
    leaf_count = len(weights)
    totals, fractions, live = np.zeros(2 * leaf_count), np.ones(2 * leaf_count), np.zeros(2 * leaf_count, np.bool_)
    for leaf in range(leaf_count):
        totals[leaf_count + leaf] = weights[leaf]
        for output in range(values.shape[1]):
            live[leaf_count + leaf] |= values[leaf, output] != 0
    for node in range(leaf_count - 1, 0, -1):
        totals[node] = totals[2 * node] + totals[2 * node + 1]
        live[node] = live[2 * node] or live[2 * node + 1]
        for child in range(2 * node, 2 * node + 2):
            fractions[child] = totals[child] / totals[node] if totals[node] > 0 else 0.5
    live[1] = True
    return fractions, live


@kernel
def add_non_symmetric_shapley_values(
    flat: FlatNonSymmetricTrees,
    weights: Floats,
    players: Longs,
    quadrature: Floats,
    bins: NDArray[np.uint8],
    gains: Floats,
) -> None:
    """Add all trees' Shapley values to `gains` [players, outputs, rows]. `players` [splits] owns each split.

    In a non-symmetric tree a player's deepest split differs from path to path, so each of its splits replaces the
    factor `passed` that its previous one left, and takes back that one's slope `(own - share) / passed`. A row meets
    the edge above a node in one of three states, and within a state all rows are alike: it has followed the path at all
    of the player's splits, it leaves the path here, or it left at an earlier one.
    """
    starts, tests, children, leaf_values = flat
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        leaves = slice(first + tree, end + tree + 1)
        parent, previous, factors, slopes = _edges(children[first:end], weights[leaves], players[first:end], quadrature)
        tile = max(1, _TILE_CELLS // len(parent))
        for start in range(0, bins.shape[1], tile):
            count = min(tile, bins.shape[1] - start)
            states = _states(tests[first:end], children[first:end], parent, previous, bins, start, count)
            for point in range(quadrature.shape[1]):
                values = leaf_values[leaves]
                _add_point(parent, players[first:end], states, factors[point], slopes[point], values, gains, start)


@kernel
def _edges(
    children: NodeTable, weights: Floats, players: Longs, quadrature: Floats
) -> tuple[Longs, Longs, Floats, Floats]:
    """Each node's parent, its player's previous edge (or 0), and its factor and slope as [points, nodes, states]."""
    inner, count, points = len(children), 2 * len(children) + 1, quadrature.shape[1]
    parent, previous = np.zeros(count, np.int64), np.zeros(count, np.int64)
    totals, share = np.zeros(count), np.ones(count)
    for leaf in range(inner + 1):
        totals[inner + leaf] = weights[leaf]
    for node in range(inner - 1, -1, -1):
        totals[node] = totals[children[node, 0]] + totals[children[node, 1]]
        parent[children[node, 0]] = parent[children[node, 1]] = node
    factors, slopes = np.zeros((points, count, 3)), np.zeros((points, count, 3))
    for node in range(1, count):
        edge = parent[node]
        while edge and players[parent[edge]] != players[parent[node]]:
            edge = parent[edge]
        fraction = totals[node] / totals[parent[node]] if totals[parent[node]] > 0 else 0.5
        previous[node], share[node] = edge, share[edge] * fraction
        for point in range(points):
            chance, weight = quadrature[0, point], quadrature[1, point]
            before, after = chance + (1 - chance) * share[edge], chance + (1 - chance) * share[node]
            factors[point, node, _FOLLOWED] = after / before
            factors[point, node, _LEFT_HERE] = (1 - chance) * share[node] / before
            factors[point, node, _LEFT_EARLIER] = fraction
            taken_back = (1 - share[edge]) / before
            slopes[point, node, _FOLLOWED] = weight * ((1 - share[node]) / after - taken_back)
            slopes[point, node, _LEFT_HERE] = weight * (-1 / (1 - chance) - taken_back)
    return parent, previous, factors, slopes


@kernel
def _states(
    tests: NodeTable,
    children: NodeTable,
    parent: Longs,
    previous: Longs,
    bins: NDArray[np.uint8],
    start: int,
    count: int,
) -> NDArray[np.uint8]:
    """The state of `count` rows from `start` at the edge above each node, [nodes, rows]."""
    states = np.zeros((len(parent), count), np.uint8)
    for node in range(1, len(parent)):
        split = parent[node]
        column, bin, side = bins[tests[split, 0], start:], tests[split, 1], children[split, 1] == node
        own, earlier = states[node], states[previous[node]]
        for row in range(count):
            own[row] = _LEFT_EARLIER if earlier[row] else (column[row] > bin) != side
    return states


@kernel
def _add_point(
    parent: Longs,
    players: Longs,
    states: NDArray[np.uint8],
    factors: Floats,
    slopes: Floats,
    values: Floats,
    gains: Floats,
    start: int,
) -> None:
    """Add one quadrature point's terms to `gains`.

    One pass down finds what reaches each node, and for each output one pass up sums the leaves below it.
    """
    inner, rows = len(players), states.shape[1]
    reach, below = np.ones(states.shape), np.empty(states.shape)
    for node in range(1, len(parent)):
        own, above, state = reach[node], reach[parent[node]], states[node]
        followed, left_here, left_earlier = factors[node, 0], factors[node, 1], factors[node, 2]
        for row in range(rows):
            own[row] = above[row] * (followed if state[row] == 0 else left_here if state[row] == 1 else left_earlier)
    for output in range(values.shape[1]):
        for node in range(len(parent)):
            own, reached, value = below[node], reach[node], values[node - inner, output] if node >= inner else 0.0
            for row in range(rows):
                own[row] = reached[row] * value
        for node in range(len(parent) - 1, 0, -1):
            own, above, state = below[node], below[parent[node]], states[node]
            gain, followed, left_here = gains[players[parent[node]], output, start:], slopes[node, 0], slopes[node, 1]
            for row in range(rows):
                gain[row] += own[row] * (followed if state[row] == 0 else left_here if state[row] == 1 else 0.0)
                above[row] += own[row]


@kernel
def split_variances(divided: Longs, values: Floats, weights: Floats) -> Floats:
    """The variance of a tree's output, per unit of weight, that is lost by undoing each split in turn from the last."""
    means, merged, variances, total = values.copy(), weights.copy(), np.zeros(len(divided)), weights.sum()
    for split in range(len(divided) - 1, -1, -1):
        old, new = divided[split], split + 1
        if merged[new] > 0:
            part = merged[new] / (merged[old] + merged[new])
            for output in range(means.shape[1]):
                gap = means[new, output] - means[old, output]
                variances[split] += gap * gap * merged[old] * part / total
                means[old, output] += gap * part
            merged[old] += merged[new]
    return variances
