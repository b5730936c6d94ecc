"""The search for Depthwise and Lossguide trees, in which every leaf gets its own best split."""

import heapq
from collections import deque
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.contracts.search import ScoreRule
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel
from gpu_core.model.scoring_kernels import children_of
from gpu_core.model.trees import CtrSplit, Tensor, Tree
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.randomness import Purpose, random_bits, random_uniform, stream_key
from gpu_core.shards import histograms
from gpu_core.shards.communicator import SampleSums, Shards
from gpu_core.shards.shard import Shard
from gpu_core.trees.grower import Grower, TreeUpdate
from gpu_core.trees.monotone import branching_order, estimate_in_order
from gpu_core.trees.sampling import Sampling

# A gain below this share of the unsplit node's score is rounding. CatBoost's bar is absolute, and stops small targets.
_LEAST_GAIN = 1e-9


@kernel
def size_penalties(table_sizes: Longs, most_keys: int, size_reg: float) -> Floats:
    """What each column's score is multiplied by: for a CTR, (1 + keys / most keys)^-reg."""
    penalties = np.ones(len(table_sizes))
    for column in range(len(table_sizes)):
        if table_sizes[column]:
            penalties[column] = exact_exp(-size_reg * exact_log(1.0 + table_sizes[column] / most_keys))
    return penalties


@kernel
def best_gains(
    winners: Floats,
    depths: Longs,
    penalties: Floats,
    weights: Floats,
    features: NDArray[np.uint64],
    share: float,
    key: np.uint64,
) -> tuple[Floats, Longs, Longs]:
    """Each node's gain, column and bin, from the back end's `winners` [nodes, columns, 3]. A gain of 0 is no split.

    The first best of the columns that `rsm` keeps at the node's depth wins, its gain counting `weights` times.
    """
    gains, columns, bins = np.zeros(len(depths)), np.zeros(len(depths), np.int64), np.zeros(len(depths), np.int64)
    for node in range(len(depths)):
        level_key = random_bits(key, depths[node])
        for column in range(len(features)):
            unsplit = winners[node, column, 2]
            gain = winners[node, column, 0] * penalties[column] - unsplit
            better = gain > _LEAST_GAIN * unsplit and gain * weights[column] > gains[node]
            if better and random_uniform(level_key, features[column]) < share:
                gains[node], columns[node], bins[node] = gain * weights[column], column, winners[node, column, 1]
    return gains, columns, bins


# MERGED:
# Divides the sample of a non-symmetric tree many nodes at a time, and scores the splits of their children.
#
# Histograms are kept where the scores are found. The smaller of two siblings is built in a new place, and what is left of
# their parent's is the larger one's. Once the places run out, every node is built from its rows, which changes no score.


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


class NonSymmetricGrower(Grower[tuple[list[Candidate], list[int]]]):
    """Grows Depthwise and Lossguide trees. A structure is the splits, and the leaf that each one divides."""

    search: NodeSearch

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self.search = NodeSearch(data, shards)

    def find_structure(self, number: int, permutation: int, sampling: Sampling) -> tuple[list[Candidate], list[int]]:
        return self.search.find_splits(number, permutation, sampling)

    def estimate_leaves(self, structure: tuple[list[Candidate], list[int]], permutation: int) -> TreeUpdate:
        data, (candidates, divided) = self._data, structure
        self._mark(candidates, divided)
        weights = self._leaves.weigh(data.permutation_count - 1, len(candidates) + 1)[0]
        order = branching_order([candidate.split for candidate in candidates], divided, data.features.directions)
        values = estimate_in_order(self._leaves, len(weights), order)
        values *= data.options.learning_rate
        return TreeUpdate(candidates, divided, values, weights)

    def restore(self, update: TreeUpdate) -> None:
        for candidate in update.candidates:
            self.search.note_used(candidate)
        self._mark(update.candidates, update.shape)

    def finish(self, update: TreeUpdate, leaf_values: Floats) -> Tree:
        splits = tuple(candidate.split for candidate in update.candidates)
        return Tree(splits, leaf_values, update.weights, tuple(update.shape))

    def _mark(self, candidates: Sequence[Candidate], divided: Sequence[int]) -> None:
        if candidates:
            self._shards.broadcast(Shard.mark_nodes, candidates, children_of(np.array(divided, np.int64)))
        else:
            self._shards.broadcast(Shard.mark_leaves, (), range(self._data.permutation_count))
