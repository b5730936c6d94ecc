"""Growing Depthwise and Lossguide trees, in which every leaf gets its own best split.

Depthwise splits all the leaves of a level, and Lossguide always the leaf with the largest gain. `NodeSearch` makes
those decisions, and `NodeScorer` divides the sample and scores the new nodes. These trees have no tree CTRs.
"""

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
from gpu_core.candidates.ctr_packs import UsedCtrs, add_used_ctrs
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel
from gpu_core.model.scoring_kernels import children_of
from gpu_core.model.trees import Tree
from gpu_core.randomness import Purpose, random_bits, random_uniform, stream_key
from gpu_core.shards import histograms
from gpu_core.shards.communicator import SampleSums, Shards
from gpu_core.shards.shard import Shard
from gpu_core.trees.grower import Grower, TreeUpdate
from gpu_core.trees.monotone import estimate_monotone, non_symmetric_order
from gpu_core.trees.sampling import Sampling, score_rule

# A gain below this share of the unsplit node's score is rounding. CatBoost's bar is absolute, and stops small targets.
_LEAST_GAIN = 1e-9

# A tree's splits, and the leaf that each one divides.
Branches = tuple[list[Candidate], list[int]]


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
    noise: float  # its standard deviation
    key: np.uint64  # of the noise


# The nodes that have enough rows to be split, and the back end's winners for them, [nodes, columns, 3].
ScoredNodes = tuple[list[Node], NDArray[np.float64]]


class _NodeSplit(NamedTuple):
    """A node's best split. These sort by falling gain, and then by their node's path."""

    negative_gain: float
    path: int
    node: Node
    candidate: Candidate


class _GrowingTree:
    """The splits so far, and the leaf that each one divides, as in `Tree`."""

    def __init__(self) -> None:
        self.candidates: list[Candidate] = []
        self.divided: list[int] = []
        self._leaves = {1: 0}  # by path

    def add(self, found: _NodeSplit) -> None:
        self.candidates.append(found.candidate)
        self.divided.append(self._leaves[found.path])
        self._leaves[2 * found.path], self._leaves[2 * found.path + 1] = self.divided[-1], len(self.divided)


class NonSymmetricGrower(Grower[Branches]):
    """Grows Depthwise and Lossguide trees. A structure is the splits, and the leaf that each one divides."""

    search: "NodeSearch"

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self.search = NodeSearch(data, shards)

    def find_structure(self, number: int, permutation: int, sampling: Sampling) -> Branches:
        return self.search.find_splits(number, permutation, sampling)

    def estimate_leaves(self, structure: Branches, permutation: int) -> TreeUpdate:
        data, (candidates, divided) = self._data, structure
        self._mark_leaves(candidates, divided)
        weights = self._leaves.weigh(data.permutation_count - 1, len(candidates) + 1)[0]
        order = non_symmetric_order([candidate.split for candidate in candidates], divided, data.features.directions)
        values = estimate_monotone(self._leaves, len(weights), order)  # plain estimation if `order` is None
        values *= data.options.learning_rate
        return TreeUpdate(candidates, divided, values, weights)

    def restore(self, update: TreeUpdate) -> None:
        for candidate in update.candidates:
            self.search.note_used(candidate)
        self._mark_leaves(update.candidates, update.shape)

    def finish(self, update: TreeUpdate, leaf_values: Floats) -> Tree:
        splits = tuple(candidate.split for candidate in update.candidates)
        return Tree(splits, leaf_values, update.weights, tuple(update.shape))

    def _mark_leaves(self, candidates: Sequence[Candidate], divided: Sequence[int]) -> None:
        if candidates:
            self._shards.broadcast(Shard.mark_nodes, candidates, children_of(np.array(divided, np.int64)))
        else:
            self._shards.broadcast(Shard.mark_leaves, (), range(self._data.permutation_count))


class NodeSearch:
    """Chooses which nodes to split, and on what."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        self._data, self._options = data, data.options
        self._used_ctrs: UsedCtrs = {}
        assert shards.histogram_source is not None
        self._columns = shards.histogram_source.columns
        searched = range(max(1, data.permutation_count - 1))
        self._batches = [list(self._columns.batches((), permutation, {})) for permutation in searched]
        # Only the bins differ between permutations. Columns are numbered through all the batches.
        batches = self._batches[0]
        self._candidate = cache(partial(_candidate, batches))
        self._features = np.concatenate([np.empty(0, np.uint64), *(batch.features for batch in batches)])
        self._weights = self._column_weights(data.feature_weights)
        self._penalties = self._size_penalties()

        # The sample is never divided at the last level.
        most_nodes = 2 ** max(0, self._options.depth - 1)
        if self._options.grow_policy == "Lossguide":
            most_nodes = min(most_nodes, 2 * self._options.max_leaves)
        self._scorer = NodeScorer(data, shards, shards.histogram_source, batches, most_nodes)

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> Branches:
        """Search on the sample that the shards have drawn. Returns the splits, and the leaf that each divides."""
        options, growing = self._options, _GrowingTree()
        rule = score_rule(self._data, sampling, permutation)
        noise_key = stream_key(options.random_seed, Purpose.NOISE, tree)
        scoring = NodeScoring(self._batches[permutation], rule, sampling.noise, noise_key)
        grow = self._grow_lossguide if options.grow_policy == "Lossguide" else self._grow_depthwise
        if options.depth:
            grow(growing, scoring, stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree))
        return growing.candidates, growing.divided

    def note_used(self, candidate: Candidate) -> bool:
        """Lift the size penalty of the split's CTR table. Returns whether it had one."""
        if added := add_used_ctrs(self._used_ctrs, (candidate.split,)):
            self._penalties = self._size_penalties()
        return added

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        """Search with these feature weights until `end_temporary_trees`."""
        self._before_temporary_trees = self._weights, self._used_ctrs.copy(), self._penalties
        self._weights = self._column_weights(weights)

    def end_temporary_trees(self) -> None:
        """Restore the feature weights, and forget the CTR tables that were used meanwhile."""
        self._weights, self._used_ctrs, self._penalties = self._before_temporary_trees

    def _column_weights(self, weights: FeatureWeights | None) -> NDArray[np.float64]:
        if weights is None or not self._batches[0]:
            return np.ones(len(self._features))
        return np.concatenate([weights.of(batch) for batch in self._batches[0]])

    def _grow_depthwise(self, growing: _GrowingTree, scoring: NodeScoring, key: np.uint64) -> None:
        """Split every node of a level that gains by it, and go on to their children."""
        nodes, winners = self._scorer.score_root(scoring)
        while nodes:
            taken, waiting = [], deque(self._best_splits((nodes, winners), key))
            while waiting:
                taken.append(found := waiting.popleft())
                growing.add(found)
                if self.note_used(found.candidate):  # The later nodes may now prefer that CTR table too.
                    rest = nodes.index(found.node) + 1
                    waiting = deque(self._best_splits((nodes[rest:], winners[rest:]), key))
            if not taken or nodes[0].depth + 1 == self._options.depth:
                return
            nodes, winners = self._divide(scoring, taken)

    def _grow_lossguide(self, growing: _GrowingTree, scoring: NodeScoring, key: np.uint64) -> None:
        """Split the leaf with the largest gain, until there are `max_leaves`.

        Leaves that are likely to come next are divided ahead, together, to make few calls. A node's best split does not
        depend on when it was scored, so that changes no tree.
        """
        last_depth, most_splits = self._options.depth - 1, self._options.max_leaves - 1
        queue = self._best_splits(self._scorer.score_root(scoring), key)
        divided: set[int] = set()  # the paths of the nodes whose children have been scored
        rounds: list[ScoredNodes] = []
        ahead: dict[int, _NodeSplit] = {}  # those children's best splits, by path
        while queue:
            found = heapq.heappop(queue)
            growing.add(found)
            if self.note_used(found.candidate):
                ahead = {each.path: each for scored in rounds for each in self._best_splits(scored, key)}
            if len(growing.candidates) == most_splits:
                return
            if found.node.depth < last_depth and found.path not in divided:
                likely = [found, *heapq.nsmallest((most_splits - len(growing.candidates)) // 2, queue)]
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
        """The best split of each node that gains by one, in the nodes' order."""
        nodes, winners = scored
        depths = np.array([node.depth for node in nodes], np.int64)
        best = best_gains(winners, depths, self._penalties, self._weights, self._features, self._options.rsm, key)
        return [
            _NodeSplit(-gain, node.path, node, self._candidate(column, bin))
            for node, gain, column, bin in zip(nodes, *(array.tolist() for array in best), strict=True)
            if gain
        ]

    def _size_penalties(self) -> NDArray[np.float64]:
        batches = list(self._columns.batches((), 0, self._used_ctrs))
        sizes = np.concatenate([np.empty(0, np.int64), *(batch.table_sizes for batch in batches)])
        most_keys = max((batch.most_keys for batch in batches), default=0)
        return size_penalties(sizes, most_keys, self._options.model_size_reg)


class NodeScorer:
    """Divides the sample many nodes at a time, and scores the splits of their children.

    Histograms are kept where the scores are computed, in buffers with a place for each node. The smaller of two
    siblings is built in a new place, and what is left of their parent's is the larger one's. Once the places run out,
    every node is built from its rows, which changes no score.
    """

    def __init__(
        self, data: Dataset, shards: Shards, sums: SampleSums, batches: Sequence[ColumnBatch], most_nodes: int
    ) -> None:
        self._shards, self._sums, self._backend = shards, sums, sums.backend
        self._least_rows = max(2, data.options.min_data_in_leaf)
        statistics = data.statistics
        cells = [int(batch.columns.offsets[-1]) for batch in batches]
        fitting = histograms.LARGEST_LEVEL_BYTES // (8 * statistics * max(1, sum(cells)))
        self._capacity = max(1, min(most_nodes, fitting))
        self._buffers = [self._backend.empty((self._capacity, count, statistics), np.int64) for count in cells]

    def score_root(self, scoring: NodeScoring) -> ScoredNodes:
        root, sizes = Node(0, 0, 1), self._node_sizes()
        self._build_histograms(scoring, [root.number], [-1], root.place)
        return self._score(scoring, [root], sizes)

    def divide(self, scoring: NodeScoring, parents: Sequence[Node], candidates: Sequence[Candidate]) -> ScoredNodes:
        """Split the nodes and score their children, which come in their parents' order, the false one first."""
        numbers = np.array([parent.number for parent in parents], np.int64)
        self._shards.broadcast(Shard.divide_nodes, numbers, candidates)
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
        sizes: list[int] = self._shards.reduce(Shard.count_node_rows).tolist()
        return sizes

    def _build_histograms(self, scoring: NodeScoring, numbers: list[int], parents: list[int], first: int) -> None:
        """Build the nodes' histograms from place `first` on, and subtract each from its parent's, unless that is -1."""
        nodes, places = np.array(numbers, np.int64), np.array(parents, np.int64)
        for batch, buffer in zip(scoring.batches, self._buffers, strict=True):
            built = self._sums.node_histograms(batch, nodes, buffer[first : first + len(nodes)])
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
                self._backend.choose_node_splits(buffer, table, batch.columns, *scoring[1:])
                for batch, buffer in zip(scoring.batches, self._buffers, strict=True)
            ]
            winners.append(np.concatenate(by_batch, axis=1))
        return nodes, np.concatenate(winners) if winners else np.empty((0, 0, 3))


@kernel
def best_gains(
    winners: Floats,
    depths: Longs,
    penalties: Floats,
    weights: Floats,
    features: NDArray[np.uint64],
    rsm: float,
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
            if better and random_uniform(level_key, features[column]) < rsm:
                gains[node], columns[node], bins[node] = gain * weights[column], column, winners[node, column, 1]
    return gains, columns, bins


@kernel
def size_penalties(table_sizes: Longs, most_keys: int, size_reg: float) -> Floats:
    """What each column's score is multiplied by: for a CTR, (1 + keys / most keys)^-reg."""
    penalties = np.ones(len(table_sizes))
    for column in range(len(table_sizes)):
        if table_sizes[column]:
            penalties[column] = exact_exp(-size_reg * exact_log(1.0 + table_sizes[column] / most_keys))
    return penalties


def _candidate(batches: Sequence[ColumnBatch], column: int, bin: int) -> Candidate:
    """The candidate at a bin of a column that is numbered through all the batches."""
    for batch in batches:
        if column < len(batch.features):
            break
        column -= len(batch.features)
    return batch.candidate(column, bin)
