"""Shapley values and variances of non-symmetric trees. The loops are serial and release the GIL.

The game and its quadrature are those of `shap_kernels`. Here a player's deepest split differs from path to path, so
each of its splits replaces the factor `passed` that its previous one left, and takes back that one's slope
`(own - share) / passed`. A row meets the edge above a node in one of three states, and within a state all rows are
alike: the player has followed it here, it leaves it here, or it left it at an earlier split.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import kernel
from gpu_core.model.branches import FlatBranches, Table

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

_FOLLOWED, _LEFT_HERE, _LEFT_EARLIER = 0, 1, 2
# Rows go through a tree in tiles of about this many (node, row) pairs, which stay in the processor's cache.
_TILE_CELLS = 2**14


@kernel
def add_gains(
    flat: FlatBranches, weights: Floats, players: Numbers, quadrature: Floats, bins: NDArray[np.uint8], gains: Floats
) -> None:
    """Add all trees' Shapley values to `gains` [players, outputs, rows]. `players` [splits] owns each split."""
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
    children: Table, weights: Floats, players: Numbers, quadrature: Floats
) -> tuple[Numbers, Numbers, Floats, Floats]:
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
    tests: Table, children: Table, parent: Numbers, previous: Numbers, bins: NDArray[np.uint8], start: int, count: int
) -> NDArray[np.uint8]:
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
    parent: Numbers,
    players: Numbers,
    states: NDArray[np.uint8],
    factors: Floats,
    slopes: Floats,
    values: Floats,
    gains: Floats,
    start: int,
) -> None:
    """One pass down for what reaches each node, and for each output one up for the sum of the leaves below it."""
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
def split_variances(divided: Numbers, values: Floats, weights: Floats) -> Floats:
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
