"""Divides the sample of a non-symmetric tree many nodes at a time, and scores the splits of their children.

Histograms are kept where the scores are found. The smaller of two siblings is built in a new place, and what is left of
their parent's is the larger one's. Once the places run out, every node is built from its rows, which changes no score.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import ScoreRule
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.trees import histograms
from gpu_core.trees.candidates import ColumnBatch, Candidate
from gpu_core.trees.sums import SampleSums


class Node(NamedTuple):
    number: int  # in the sample
    place: int  # of its histograms
    path: int  # 1 for the root, then a bit for each split. It names the node to the random numbers.

    @property
    def depth(self) -> int:
        return self.path.bit_length() - 1


class NodeScoring(NamedTuple):
    """What is the same for all the nodes of a tree."""

    batches: Sequence[ColumnBatch]
    rule: ScoreRule
    noise: float
    key: np.uint64


# The nodes that have enough rows to be split, and the back end's winners for them, [nodes, columns, 3].
ScoredNodes = tuple[list[Node], NDArray[np.float64]]


class NodeScorer:
    def __init__(
        self, data: Dataset, shards: Shards, sums: SampleSums, batches: Sequence[ColumnBatch], most_nodes: int
    ) -> None:
        self._shards, self._sums, self._backend = shards, sums, sums.backend
        self._least_rows = max(2, data.options.min_data_in_leaf)
        statistics = data.statistics
        cells = [int(batch.columns.offsets[-1]) for batch in batches]
        fitting = histograms.LARGEST_LEVEL_BYTES // (8 * statistics * max(1, sum(cells)))
        self._room = max(1, min(most_nodes, fitting))
        self._buffers = [self._backend.empty((self._room, count, statistics), np.int64) for count in cells]

    def score_root(self, scoring: NodeScoring) -> ScoredNodes:
        root, sizes = Node(0, 0, 1), self._sizes()
        self._keep(scoring, [root.number], [-1], root.place)
        return self._score(scoring, [root], sizes)

    def divide(self, scoring: NodeScoring, parents: Sequence[Node], candidates: Sequence[Candidate]) -> ScoredNodes:
        """Children come in their parents' order, the false one first."""
        numbers = np.array([parent.number for parent in parents], np.int64)
        self._shards.broadcast(Shard.divide_nodes, numbers, candidates)
        sizes = self._sizes()
        first, children, smaller = len(sizes) - len(parents), list[Node](), []
        for new, (old, place, path) in enumerate(parents, first):
            new_is_smaller = sizes[new] <= sizes[old]
            smaller.append(new if new_is_smaller else old)
            false_place, true_place = (place, new) if new_is_smaller else (new, place)
            children += Node(old, false_place, 2 * path), Node(new, true_place, 2 * path + 1)
        if len(sizes) <= self._room:
            self._keep(scoring, smaller, [parent.place for parent in parents], first)
        return self._score(scoring, children, sizes)

    def _sizes(self) -> list[int]:
        sizes: list[int] = self._shards.reduce(Shard.count_node_rows).tolist()
        return sizes

    def _keep(self, scoring: NodeScoring, numbers: list[int], parents: list[int], first: int) -> None:
        nodes, places = np.array(numbers, np.int64), np.array(parents, np.int64)
        for batch, buffer in zip(scoring.batches, self._buffers, strict=True):
            built = self._sums.node_histograms(batch, nodes, buffer[first : first + len(nodes)])
            self._backend.keep_histograms(built, places, buffer, first)

    def _score(self, scoring: NodeScoring, nodes: list[Node], sizes: list[int]) -> ScoredNodes:
        nodes = [node for node in nodes if sizes[node.number] >= self._least_rows and scoring.batches]
        winners = []
        for start in range(0, len(nodes), self._room):
            some = nodes[start : start + self._room]
            if len(sizes) > self._room:
                some = [node._replace(place=place) for place, node in enumerate(some)]
                self._keep(scoring, [node.number for node in some], [-1] * len(some), 0)
            table = np.array([node[1:] for node in some], np.int64)
            by_batch = [
                self._backend.choose_node_splits(buffer, table, batch.columns, *scoring[1:])
                for batch, buffer in zip(scoring.batches, self._buffers, strict=True)
            ]
            winners.append(np.concatenate(by_batch, axis=1))
        return nodes, np.concatenate(winners) if winners else np.empty((0, 0, 3))
