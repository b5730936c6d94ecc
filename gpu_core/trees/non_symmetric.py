"""Growing Depthwise and Lossguide trees, in which every leaf gets its own best split.

Depthwise splits all the leaves of a level, and Lossguide always the leaf with the largest gain. The grower makes
those decisions, and `NodeScorer` divides the sample and scores the new nodes. These trees have no tree CTRs.
"""

import heapq
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ScoreRule
from gpu_core.candidates.batches import ColumnBatch, ColumnSplit
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.candidates.size_penalty import NO_SPLITS, SizePenalty
from gpu_core.dataset.dataset import Dataset
from gpu_core.jit import kernel
from gpu_core.model.scoring_kernels import children_of
from gpu_core.model.trees import Tree
from gpu_core.randomness import random_bits, random_uniform
from gpu_core.shards import histograms
from gpu_core.shards.communicator import SampleSums, Shards
from gpu_core.shards.shard import Shard
from gpu_core.trees.grower import Grower, TreeUpdate
from gpu_core.trees.monotone import estimate_monotone, non_symmetric_order
from gpu_core.trees.sampling import score_rule

# A gain below this share of the unsplit node's score is rounding. CatBoost's bar is absolute, and stops small targets.
_LEAST_GAIN = 1e-9

_ColumnBin = tuple[int, int]
# A tree's splits, and the leaf that each one divides.
Branches = tuple[list[_ColumnBin], list[int]]


class Node(NamedTuple):
    """A node of the growing tree."""

    number: int  # in the sample
    place: int  # of its histograms, in `NodeScorer`'s buffers
    path: int  # 1 for the root, then a bit for each split. It names the node to the random numbers.

    @property
    def depth(self) -> int:
        return self.path.bit_length() - 1


class NodeScoring(NamedTuple):
    """What is the same for all the nodes of a tree."""

    batches: Sequence[ColumnBatch]
    rule: ScoreRule
    permutation: int


# The nodes that have enough rows to be split, and the back end's winners for them, [nodes, columns, 3].
ScoredNodes = tuple[list[Node], NDArray[np.float64]]


class _NodeSplit(NamedTuple):
    """A node's best split. These sort by falling gain, and then by their node's path."""

    negative_gain: float
    path: int
    node: Node
    split: _ColumnBin


class _GrowingTree:
    """The splits so far, and the leaf that each one divides, as in `Tree`."""

    def __init__(self, depth: int) -> None:
        self.depth = depth  # that it may reach
        self.splits: list[_ColumnBin] = []
        self.divided: list[int] = []
        self._leaves = {1: 0}  # by path

    def add(self, found: _NodeSplit) -> None:
        self.splits.append(found.split)
        self.divided.append(self._leaves[found.path])
        self._leaves[2 * found.path], self._leaves[2 * found.path + 1] = self.divided[-1], len(self.divided)


class NonSymmetricGrower(Grower[Branches]):
    """Grows Depthwise and Lossguide trees. A structure is the splits, and the leaf that each one divides."""

    def __init__(self, data: Dataset, shards: Shards, sampling: Sampling) -> None:
        super().__init__(data, shards, sampling)
        assert shards.histogram_source is not None
        self._columns, self._options = shards.histogram_source.columns, data.options
        self._columns.weigh(data.feature_weights)
        self._size_penalty = SizePenalty(shards.backend, self._columns.table, data.options.model_size_reg)
        self._size_penalty.update(NO_SPLITS)
        # The sample is never divided at the last level.
        most_nodes = 2 ** max(0, data.options.depth - 1)
        if data.options.grow_policy == "Lossguide":
            most_nodes = min(most_nodes, 2 * data.options.max_leaves)
        self._scorer = NodeScorer(data, shards, shards.histogram_source, most_nodes)

    def find_structure(self, permutation: int, depth: int) -> Branches:
        options, growing = self._options, _GrowingTree(depth)
        rule = score_rule(self._data, self._sampling, permutation)
        grow = self._grow_lossguide if options.grow_policy == "Lossguide" else self._grow_depthwise
        if depth:
            grow(
                growing,
                NodeScoring(self._columns.fixed_batches[permutation], rule, permutation),
                self._sampling.rsm_key,
            )
        return growing.splits, growing.divided

    def estimate_leaves(self, structure: Branches, permutation: int) -> TreeUpdate:
        data, (splits, divided) = self._data, structure
        self._mark_leaves(splits, divided)
        candidates = [self._columns.candidate(*split) for split in splits]
        weights = self._leaves.weigh(data.permutation_count - 1, len(candidates) + 1)[0]
        order = non_symmetric_order([candidate.split for candidate in candidates], divided, data.features.directions)
        values = estimate_monotone(self._leaves, len(weights), order)  # plain estimation if `order` is None
        return TreeUpdate(candidates, divided, values * data.options.learning_rate, weights)

    def restore(self, update: TreeUpdate) -> None:
        splits = [(cast(int, self._columns.column_of(split)), bin) for split, bin in update.candidates]
        for column, _ in splits:
            self._note_used(column)
        self._mark_leaves(splits, update.shape)

    def finish(self, update: TreeUpdate, leaf_values: Floats) -> Tree:
        splits = tuple(candidate.split for candidate in update.candidates)
        return Tree(splits, leaf_values, update.weights, tuple(update.shape))

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._used_before = self._size_penalty.used[:]
        self._columns.weigh(weights)

    def end_temporary_trees(self) -> None:
        self._size_penalty.reset(self._used_before)
        self._size_penalty.update(NO_SPLITS)
        self._columns.weigh(self._data.feature_weights)

    def _mark_leaves(self, splits: Sequence[_ColumnBin], divided: Sequence[int]) -> None:
        if splits:
            tests = [self._columns.column_split(*split) for split in splits]
            self._shards.broadcast(Shard.mark_nodes, tests, children_of(np.array(divided, np.int64)))
        else:
            self._shards.broadcast(Shard.mark_leaves, (), range(self._data.permutation_count))

    def _note_used(self, column: int) -> bool:
        """Lift the size penalty of the column's CTR table. Returns whether it had one."""
        if lifted := self._size_penalty.lift(column):
            self._size_penalty.update(NO_SPLITS)
        return lifted

    def _grow_depthwise(self, growing: _GrowingTree, scoring: NodeScoring, key: np.uint64) -> None:
        """Split every node of a level that gains by it, and go on to their children."""
        nodes, winners = self._scorer.score_root(scoring)
        while nodes:
            taken, waiting = [], deque(self._best_splits((nodes, winners), key))
            while waiting:
                taken.append(found := waiting.popleft())
                growing.add(found)
                if self._note_used(found.split[0]):  # The later nodes may now prefer that CTR table too.
                    rest = nodes.index(found.node) + 1
                    waiting = deque(self._best_splits((nodes[rest:], winners[rest:]), key))
            if not taken or nodes[0].depth + 1 == growing.depth:
                return
            nodes, winners = self._divide(scoring, taken)

    def _grow_lossguide(self, growing: _GrowingTree, scoring: NodeScoring, key: np.uint64) -> None:
        """Split the leaf with the largest gain, until there are `max_leaves`.

        Leaves that are likely to come next are divided ahead, together, to make few calls. A node's best split does not
        depend on when it was scored, so that changes no tree.
        """
        last_depth, most_splits = growing.depth - 1, self._options.max_leaves - 1
        queue = self._best_splits(self._scorer.score_root(scoring), key)
        divided: set[int] = set()  # the paths of the nodes whose children have been scored
        rounds: list[ScoredNodes] = []
        ahead: dict[int, _NodeSplit] = {}  # those children's best splits, by path
        while queue:
            found = heapq.heappop(queue)
            growing.add(found)
            if self._note_used(found.split[0]):
                ahead = {each.path: each for scored in rounds for each in self._best_splits(scored, key)}
            if len(growing.splits) == most_splits:
                return
            if found.node.depth < last_depth and found.path not in divided:
                likely = [found, *heapq.nsmallest((most_splits - len(growing.splits)) // 2, queue)]
                likely = [each for each in likely if each.node.depth < last_depth and each.path not in divided]
                divided.update(each.path for each in likely)
                rounds.append(self._divide(scoring, likely))
                ahead.update((each.path, each) for each in self._best_splits(rounds[-1], key))
            for path in (2 * found.path, 2 * found.path + 1):
                if path in ahead:
                    heapq.heappush(queue, ahead[path])

    def _divide(self, scoring: NodeScoring, splits: Sequence[_NodeSplit]) -> ScoredNodes:
        tests = [self._columns.column_split(*found.split) for found in splits]
        return self._scorer.divide(scoring, [found.node for found in splits], tests)

    def _best_splits(self, scored: ScoredNodes, key: np.uint64) -> list[_NodeSplit]:
        """The best split of each node that gains by one, in the nodes' order."""
        (nodes, winners), table = scored, self._columns.table
        depths = np.array([node.depth for node in nodes], np.int64)
        best = best_gains(winners, depths, table.penalties, table.weights, table.rsm_names, self._options.rsm, key)
        return [
            _NodeSplit(-gain, node.path, node, (column, bin))
            for node, gain, column, bin in zip(nodes, *(array.tolist() for array in best), strict=True)
            if gain
        ]


class NodeScorer:
    """Divides the sample many nodes at a time, and scores the splits of their children.

    Histograms are kept where the scores are computed, in buffers with a place for each node. The smaller of two
    siblings is built in a new place, and what is left of their parent's is the larger one's. Once the places run out,
    every node is built from its rows, which changes no score.
    """

    def __init__(self, data: Dataset, shards: Shards, sums: SampleSums, most_nodes: int) -> None:
        self._shards, self._sums, self._backend = shards, sums, sums.backend
        self._least_rows = max(2, data.options.min_data_in_leaf)
        statistics = data.statistics
        batches = sums.columns.fixed_batches[0]
        # By all the columns, so that every shard has as many places, and builds the same nodes.
        all_cells = sum(int(batch.columns.offsets[-1]) for batch in batches)
        fitting = histograms.LARGEST_LEVEL_BYTES // (8 * statistics * max(1, all_cells))
        self._capacity = max(1, min(most_nodes, fitting))
        cells = [int(sums.scored_part(batch).columns.offsets[-1]) for batch in batches]
        self._buffers = [self._backend.empty((self._capacity, count, statistics), np.int64) for count in cells]

    def score_root(self, scoring: NodeScoring) -> ScoredNodes:
        self._node_count = 1
        root, sizes = Node(0, 0, 1), self._node_sizes()
        self._build_histograms(scoring, [root.number], [-1], root.place)
        return self._score(scoring, [root], sizes)

    def divide(self, scoring: NodeScoring, parents: Sequence[Node], splits: Sequence[ColumnSplit]) -> ScoredNodes:
        """Split the nodes and score their children, which come in their parents' order, the false one first."""
        numbers = np.array([parent.number for parent in parents], np.int64)
        self._shards.broadcast(Shard.divide_nodes, self._node_count, numbers, splits, scoring.permutation)
        self._node_count += len(parents)
        sizes = self._node_sizes()
        first, children, smaller = len(sizes) - len(parents), list[Node](), []
        for new, (old, place, path) in enumerate(parents, first):
            new_is_smaller = sizes[new] <= sizes[old]
            smaller.append(new if new_is_smaller else old)
            false_place, true_place = (place, new) if new_is_smaller else (new, place)
            children += Node(old, false_place, 2 * path), Node(new, true_place, 2 * path + 1)
        if len(sizes) <= self._capacity:
            self._build_histograms(scoring, smaller, [parent.place for parent in parents], first)
        return self._score(scoring, children, sizes)

    def _node_sizes(self) -> list[int]:
        sizes: list[int] = self._shards.reduce(Shard.count_node_rows, self._node_count).tolist()
        return sizes

    def _build_histograms(self, scoring: NodeScoring, numbers: list[int], parents: list[int], first: int) -> None:
        """Build the nodes' histograms from place `first` on, and subtract each from its parent's, unless that is -1."""
        nodes, places = np.array(numbers, np.int64), np.array(parents, np.int64)
        for batch, buffer in zip(scoring.batches, self._buffers, strict=True):
            built = self._sums.node_histograms(batch, nodes, buffer[first : first + len(nodes)])
            if buffer.shape[1]:
                self._backend.keep_histograms(built, places, buffer, first)

    def _score(self, scoring: NodeScoring, nodes: list[Node], sizes: list[int]) -> ScoredNodes:
        """Find each column's best split in those of the nodes that have enough rows."""
        nodes = [node for node in nodes if sizes[node.number] >= self._least_rows and scoring.batches]
        winners = []
        for start in range(0, len(nodes), self._capacity):
            some = nodes[start : start + self._capacity]
            if len(sizes) > self._capacity:
                some = [node._replace(place=place) for place, node in enumerate(some)]
                self._build_histograms(scoring, [node.number for node in some], [-1] * len(some), 0)
            table = np.array([node[1:] for node in some], np.int64)
            by_batch = [
                self._backend.choose_node_splits(buffer, table, own.columns, scoring.rule)[:, : own.size]
                if own.size
                else np.empty((len(some), 0, 3))
                for own, buffer in zip(map(self._sums.scored_part, scoring.batches), self._buffers, strict=True)
            ]
            by_shard = self._shards.peers.all_gather(by_batch)
            winners.append(np.concatenate([part for parts in zip(*by_shard, strict=True) for part in parts], axis=1))
        return nodes, np.concatenate(winners) if winners else np.empty((0, 0, 3))


@kernel
def best_gains(
    winners: Floats,
    depths: Longs,
    penalties: Floats,
    weights: Floats,
    rsm_names: NDArray[np.uint64],
    rsm: float,
    key: np.uint64,
) -> tuple[Floats, Longs, Longs]:
    """Each node's gain, column and bin, from the back end's `winners` [nodes, columns, 3]. A gain of 0 is no split.

    The first best of the columns that `rsm` keeps at the node's depth wins, its gain counting `weights` times.
    """
    gains, columns, bins = np.zeros(len(depths)), np.zeros(len(depths), np.int64), np.zeros(len(depths), np.int64)
    for node in range(len(depths)):
        level_key = random_bits(key, depths[node])
        for column in range(len(rsm_names)):
            unsplit = winners[node, column, 2]
            gain = winners[node, column, 0] * penalties[column] - unsplit
            better = gain > _LEAST_GAIN * unsplit and gain * weights[column] > gains[node]
            if better and random_uniform(level_key, rsm_names[column]) < rsm:
                gains[node], columns[node], bins[node] = gain * weights[column], column, winners[node, column, 1]
    return gains, columns, bins
