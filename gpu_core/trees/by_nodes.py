"""The search for Depthwise and Lossguide trees, in which every leaf gets its own best split."""

import heapq
from collections import deque
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import ScoreRule
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shards import Shards
from gpu_core.model.structure import CtrSplit, CtrType, Tensor
from gpu_core.randomness import Purpose, stream_key
from gpu_core.trees.candidates import ColumnBatch, Candidate
from gpu_core.trees.feature_weights import FeatureWeights
from gpu_core.trees.gains import best_gains, size_penalties
from gpu_core.trees.node_scorer import Node, NodeScorer, ScoredNodes, NodeScoring
from gpu_core.trees.sampling import Sampling


class _NodeSplit(NamedTuple):
    """A node's best split. Offers sort by falling gain, and then by their place in the tree."""

    loss: float  # minus the gain
    path: int
    node: Node
    candidate: Candidate


class _Shape:
    """A tree as it grows, in the terms of `Tree`."""

    def __init__(self) -> None:
        self.candidates: list[Candidate] = []
        self.divided: list[int] = []
        self._leaves = {1: 0}  # by path

    def add(self, found: _NodeSplit) -> None:
        self.candidates.append(found.candidate)
        self.divided.append(self._leaves[found.path])
        self._leaves[2 * found.path], self._leaves[2 * found.path + 1] = self.divided[-1], len(self.divided)


class NodeSearch:
    def __init__(self, data: Dataset, shards: Shards) -> None:
        self._data, self._options = data, data.options
        self._in_model: dict[Tensor, frozenset[CtrType]] = {}
        assert shards.sums is not None
        self._columns = shards.sums.columns
        searched = range(max(1, data.permutation_count - 1))
        self._batches = [list(self._columns.batches((), permutation, {})) for permutation in searched]
        # Only the bins differ between permutations. Columns are numbered through all the batches.
        batches = self._batches[0]
        self._candidate = cache(partial(_candidate, batches))
        self._features = np.concatenate([np.empty(0, np.uint64), *(batch.features for batch in batches)])
        self._weights = self._by_column(data.feature_weights)
        self._penalties = self._size_penalties()

        # The sample is never divided at the last level.
        most_nodes = 2 ** max(0, self._options.depth - 1)
        if self._options.grow_policy == "Lossguide":
            most_nodes = min(most_nodes, 2 * self._options.max_leaves)
        self._scorer = NodeScorer(data, shards, shards.sums, batches, most_nodes)

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> tuple[list[Candidate], list[int]]:
        """Search on the sample that the shards have drawn. Returns the splits, and the leaf that each divides."""
        options, shape = self._options, _Shape()
        rule = ScoreRule(
            self._data.dimensions,
            gradient_unit=1 / sampling.scales[0],
            weight_unit=1 / sampling.scales[1],
            cosine=options.score_function.endswith("Cosine"),
            paired=False,
            l2=self._data.l2[permutation : permutation + 1],
        )
        noise_key = stream_key(options.random_seed, Purpose.NOISE, tree)
        scoring = NodeScoring(self._batches[permutation], rule, sampling.noise, noise_key)
        grow = self._grow_by_gain if options.grow_policy == "Lossguide" else self._grow_by_level
        if options.depth:
            grow(shape, scoring, stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree))
        return shape.candidates, shape.divided

    def note_used(self, candidate: Candidate) -> bool:
        """Lift the size penalty of the split's CTR table. Returns whether that changed any."""
        split = candidate.split
        if not isinstance(split, CtrSplit) or split.ctr.type in self._in_model.get(split.tensor, ()):
            return False
        self._in_model[split.tensor] = self._in_model.get(split.tensor, frozenset()) | {split.ctr.type}
        self._penalties = self._size_penalties()
        return True

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        """Search by these weights until `end_temporary_trees`, which also forgets the tables that were used meanwhile."""
        self._before_temporary_trees = self._weights, self._in_model.copy(), self._penalties
        self._weights = self._by_column(weights)

    def end_temporary_trees(self) -> None:
        self._weights, self._in_model, self._penalties = self._before_temporary_trees

    def _by_column(self, weights: FeatureWeights | None) -> NDArray[np.float64]:
        if weights is None or not self._batches[0]:
            return np.ones(len(self._features))
        return np.concatenate([weights.of(batch) for batch in self._batches[0]])

    def _grow_by_level(self, shape: _Shape, scoring: NodeScoring, key: np.uint64) -> None:
        nodes, winners = self._scorer.score_root(scoring)
        while nodes:
            taken, waiting = [], deque(self._best_splits((nodes, winners), key))
            while waiting:
                taken.append(found := waiting.popleft())
                shape.add(found)
                if self.note_used(found.candidate):
                    rest = nodes.index(found.node) + 1
                    waiting = deque(self._best_splits((nodes[rest:], winners[rest:]), key))
            if not taken or nodes[0].depth + 1 == self._options.depth:
                return
            nodes, winners = self._divide(scoring, taken)

    def _grow_by_gain(self, shape: _Shape, scoring: NodeScoring, key: np.uint64) -> None:
        """The best offer is taken each time, but likely ones are divided ahead, together, to make few calls.

        Nothing that a node offers depends on when it was scored, so that changes no tree.
        """
        last_depth, most_splits = self._options.depth - 1, self._options.max_leaves - 1
        queue = self._best_splits(self._scorer.score_root(scoring), key)
        divided: set[int] = set()
        rounds: list[ScoredNodes] = []
        ahead: dict[int, _NodeSplit] = {}  # by path
        while queue:
            found = heapq.heappop(queue)
            shape.add(found)
            if self.note_used(found.candidate):
                ahead = {each.path: each for scored in rounds for each in self._best_splits(scored, key)}
            if len(shape.candidates) == most_splits:
                return
            if found.node.depth < last_depth and found.path not in divided:
                likely = [found, *heapq.nsmallest((most_splits - len(shape.candidates)) // 2, queue)]
                likely = [each for each in likely if each.node.depth < last_depth and each.path not in divided]
                divided.update(each.path for each in likely)
                rounds.append(self._divide(scoring, likely))
                ahead.update((each.path, each) for each in self._best_splits(rounds[-1], key))
            for path in (2 * found.path, 2 * found.path + 1):
                if path in ahead:
                    heapq.heappush(queue, ahead[path])

    def _divide(self, scoring: NodeScoring, splits: Sequence[_NodeSplit]) -> ScoredNodes:
        return self._scorer.divide(scoring, [found.node for found in splits], [found.candidate for found in splits])

    def _best_splits(self, scored: ScoredNodes, key: np.uint64) -> list[_NodeSplit]:
        """Of the nodes that gain by a split, in order."""
        nodes, winners = scored
        depths = np.array([node.depth for node in nodes], np.int64)
        best = best_gains(winners, depths, self._penalties, self._weights, self._features, self._options.rsm, key)
        return [
            _NodeSplit(-gain, node.path, node, self._candidate(column, bin))
            for node, gain, column, bin in zip(nodes, *(array.tolist() for array in best), strict=True)
            if gain
        ]

    def _size_penalties(self) -> NDArray[np.float64]:
        batches = list(self._columns.batches((), 0, self._in_model))
        sizes = np.concatenate([np.empty(0, np.int64), *(batch.table_sizes for batch in batches)])
        most_keys = max((batch.most_keys for batch in batches), default=0)
        return size_penalties(sizes, most_keys, self._options.model_size_reg)


def _candidate(batches: Sequence[ColumnBatch], column: int, bin: int) -> Candidate:
    for batch in batches:
        if column < len(batch.features):
            break
        column -= len(batch.features)
    return batch.candidate(column, bin)
