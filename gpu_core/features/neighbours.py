"""The KNN feature estimator: the votes of an embedding's approximate nearest neighbours.

The references, which are the learn rows that may vote, are halved again and again into a balanced search tree that sees
no label. A row is compared with those in the few leaves nearest to it, so its cost has a bound however many rows there
are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Singles
from gpu_core.features.estimator import EstimatorTarget, FeatureEstimator, Outputs, class_width
from gpu_core.features.vectors import Projection, Vectors, principal_axes, spaced_sample
from gpu_core.jit import kernel, row_function
from gpu_core.options.calcers import MOST_NEIGHBOURS
from gpu_core.tables.rows import InputColumn

_MOST_COORDINATES = 64
_MOST_REFERENCES = 1 << 17
_LARGEST_LEAF = 128
_LEAVES_VISITED = 16
_NEVER = np.iinfo(np.uint32).max


@dataclass(frozen=True, eq=False)
class KNN(FeatureEstimator[Vectors]):
    """Each class's share of the votes of a vector's nearest references.

    Node n of the search tree has the children 2n and 2n + 1, and the root is 1.
    """

    name = "KNN"
    reads = "embedding"
    layout: ClassVar = {
        "centre": ("f8", "d"),
        "axes": ("f8", "dc"),
        "normals": ("f4", "lc"),
        "thresholds": ("f4", "l"),
        "points": ("f4", "lcs"),
        "labels": ("u4", "ls"),
        "class_sizes": ("i8", "k"),
        "voters": ("i8", ""),
    }

    centre: NDArray[np.float64]
    axes: NDArray[np.float64]
    normals: Singles  # by node, as are the thresholds
    thresholds: Singles
    points: Singles  # [leaves, coordinates, places]
    labels: NDArray[np.uint32]  # [leaves, places], with the number of classes in an empty place
    class_sizes: NDArray[np.int64]
    voters: NDArray[np.int64]

    @classmethod
    def fit(cls, column: InputColumn, learn: Vectors, target: EstimatorTarget, size: int) -> Self:
        projection = principal_axes(learn, _MOST_COORDINATES)
        coordinates = projection.apply(learn)
        normals, thresholds, rows = _build_search_tree(coordinates, learn.present)
        points = np.ascontiguousarray(coordinates[rows].transpose(0, 2, 1))
        labels = np.where(rows < 0, target.class_count, target.classes[rows]).astype(np.uint32)
        sizes = np.bincount(labels[rows >= 0], minlength=target.class_count)
        return cls(column, *projection, normals, thresholds, points, labels, sizes, np.array(size, np.int64))

    @property
    def width(self) -> int:
        return class_width(len(self.class_sizes))

    def compute(self, values: Vectors) -> Outputs:
        # Every reference comes before every new row.
        turns = (self.labels >= len(self.class_sizes)).astype(np.uint32)[None]
        return next(self._votes(values, turns, np.ones((1, len(values)), np.uint32)))

    def compute_ordered(
        self, learn: Vectors, target: EstimatorTarget, permutations: NDArray[np.uint32]
    ) -> Iterator[Outputs]:
        _, _, rows = _build_search_tree(Projection(self.centre, self.axes).apply(learn), learn.present)
        own_turns = np.argsort(permutations, axis=1).astype(np.uint32)
        return self._votes(
            learn, np.where(rows < 0, _NEVER, own_turns[:, rows]).astype(np.uint32, order="C"), own_turns
        )

    def is_consistent(self) -> bool:
        leaves, classes = len(self.points), len(self.class_sizes)
        fits = len(self.centre) == self.column.length and leaves.bit_count() == 1 and classes > 1
        return bool(fits and 1 <= self.voters <= MOST_NEIGHBOURS and (self.labels <= classes).all())

    def _votes(self, values: Vectors, turns: NDArray[np.uint32], own_turns: NDArray[np.uint32]) -> Iterator[Outputs]:
        votes = np.zeros((len(turns), len(self.class_sizes), len(values)), np.float32)
        queries, tree = Projection(self.centre, self.axes).apply(values), (self.normals, self.thresholds, self.points)
        _count_votes(queries, *tree, self.labels, turns, own_turns, int(self.voters), votes)
        return (np.where(values.present, shares[-self.width :], np.nan) for shares in votes)


def _build_search_tree(coordinates: Singles, present: NDArray[np.bool_]) -> tuple[Singles, Singles, NDArray[np.int64]]:
    """The tree's normals and thresholds, and the row in each place of each leaf, or -1."""
    members = {1: spaced_sample(np.flatnonzero(present), _MOST_REFERENCES)}
    leaves = 1 << ((len(members[1]) - 1) // _LARGEST_LEAF).bit_length()
    normals, thresholds = np.zeros((leaves, coordinates.shape[1]), np.float32), np.zeros(leaves, np.float32)
    for node in range(1, leaves):
        own = members.pop(node)
        centred = coordinates[own] - coordinates[own].mean(axis=0, dtype=np.float64)
        normals[node] = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        heights = coordinates[own] @ normals[node]
        lower, upper = np.array_split(np.argsort(heights, kind="stable"), 2)
        members[2 * node], members[2 * node + 1] = own[lower], own[upper]
        thresholds[node] = (heights[lower[-1]] + heights[upper[0]]) / 2
    rows = np.full((leaves, max(map(len, members.values()))), -1)
    for node, own in members.items():
        rows[node - leaves, : len(own)] = own
    return normals, thresholds, rows


@row_function
def _next_leaf(
    query: Singles,
    normals: Singles,
    thresholds: Singles,
    nodes: NDArray[np.int64],
    gaps: NDArray[np.float64],
    count: int,
) -> tuple[int, int]:
    """Descend from the nearest of the `count` waiting nodes, and return the leaf reached and the new count.

    The nodes passed by on the way join those that wait.
    """
    nearest = gaps[:count].argmin()
    node, gap = nodes[nearest], gaps[nearest]
    count -= 1
    nodes[nearest], gaps[nearest] = nodes[count], gaps[count]
    while node < len(normals):
        height = -np.float64(thresholds[node])
        for axis in range(len(query)):
            height += query[axis] * normals[node, axis]
        node = 2 * node + (height > 0)
        nodes[count], gaps[count] = node ^ 1, gap + height * height
        count += 1
    return node - len(normals), count


@kernel
def _count_votes(
    queries: Singles,
    normals: Singles,
    thresholds: Singles,
    points: Singles,
    labels: NDArray[np.uint32],
    turns: NDArray[np.uint32],
    own_turns: NDArray[np.uint32],
    voters: int,
    votes: Singles,
) -> None:
    """Add each class's share of the votes to `votes` [permutations, classes, rows].

    A row's turn is its position in a permutation: `turns` has the references', and `own_turns` the queries'. A
    reference may vote only if its turn is the earlier. A vote's weight falls evenly with squared distance, from 1 at
    the nearest voter to a tenth at the farthest.
    """
    nodes, gaps = np.empty(64 * _LEAVES_VISITED, np.int64), np.empty(64 * _LEAVES_VISITED)
    distances = np.empty(points.shape[2], np.float32)
    nearest, classes = np.empty((len(turns), voters), np.float32), np.zeros((len(turns), voters), np.uint32)
    for row in range(len(queries)):
        nearest[:] = np.inf
        nodes[0], gaps[0], waiting = 1, 0.0, 1
        for _ in range(min(_LEAVES_VISITED, len(points))):
            leaf, waiting = _next_leaf(queries[row], normals, thresholds, nodes, gaps, waiting)
            distances[:] = 0
            for axis in range(queries.shape[1]):
                own, others = queries[row, axis], points[leaf, axis]
                for place in range(len(distances)):
                    distances[place] += (others[place] - own) * (others[place] - own)
            for order in range(len(turns)):
                for place in range(len(distances)):
                    if distances[place] < nearest[order, -1] and turns[order, leaf, place] < own_turns[order, row]:
                        rank = voters - 1
                        while rank and nearest[order, rank - 1] > distances[place]:
                            nearest[order, rank], classes[order, rank] = (
                                nearest[order, rank - 1],
                                classes[order, rank - 1],
                            )
                            rank -= 1
                        nearest[order, rank], classes[order, rank] = distances[place], labels[leaf, place]
        for order in range(len(turns)):
            found, total = np.searchsorted(nearest[order], np.inf), 0.0
            for rank in range(found):
                reach = nearest[order, found - 1] - nearest[order, 0]
                weight = 1.0 - 0.9 * (nearest[order, rank] - nearest[order, 0]) / reach if reach else 1.0
                votes[order, classes[order, rank], row] += weight
                total += weight
            for k in range(votes.shape[1] if found else 0):
                votes[order, k, row] /= total
