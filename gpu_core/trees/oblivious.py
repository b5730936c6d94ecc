"""Growing an oblivious (symmetric) tree, in which all the nodes of a level share one split.

`ObliviousSearch` finds the splits a level at a time: `level_scorer` scores every candidate on the sample's histograms,
and the shards divide their sample by the best. `ObliviousGrower` then has every row's leaf found, drops a split that
divides nothing, and hands over to `leaf_estimation`.

`OnDeviceSearch` is a fast path to the same splits, on which the host does not wait for the device at each level.
"""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.backends.contracts.search import BestSplits, SelectionRule
from gpu_core.candidates.batches import Candidate, ColumnBatch
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.dataset import Dataset
from gpu_core.jit import kernel
from gpu_core.model.trees import Tree
from gpu_core.randomness import Purpose, stream_key
from gpu_core.shards.communicator import Shards
from gpu_core.shards.ranking import PairShard
from gpu_core.shards.shard import Shard
from gpu_core.trees.grower import Grower, TreeUpdate
from gpu_core.trees.level_scorer import Level, LevelScorer
from gpu_core.trees.monotone import estimate_monotone, oblivious_order
from gpu_core.trees.sampling import Sampling, score_rule


class ObliviousGrower(Grower[list[Candidate] | BestSplits]):
    """Grows SymmetricTree trees. A structure is a split for each level.

    It stays on the device, as `BestSplits`, if the device can estimate the leaves as well.
    """

    search: "ObliviousSearch"

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self.search = oblivious_search(data, shards)
        # Where trees end early, one usually follows another, and fitting their leaves ahead would be wasted.
        self._expects_full_depth = True

    def find_structure(self, number: int, permutation: int, sampling: Sampling) -> list[Candidate] | BestSplits:
        if isinstance(self.search, OnDeviceSearch) and self._leaves.sole_shard and self._expects_full_depth:
            return self.search.queue_splits(number, permutation, sampling)
        return self.search.find_splits(number, permutation, sampling)

    def estimate_leaves(self, structure: list[Candidate] | BestSplits, permutation: int) -> TreeUpdate:
        if isinstance(structure, BestSplits):
            return self._estimate_on_device(structure, permutation)
        return self._estimate(structure, permutation)

    def restore(self, update: TreeUpdate) -> None:
        kept = [update.candidates[level] for level in update.shape]
        self._mark_leaves(kept, list(range(self._data.permutation_count)))

    def finish(self, update: TreeUpdate, leaf_values: Floats) -> Tree:
        self.search.note_used(update.candidates)  # A split that was dropped still counts as used.
        self._expects_full_depth = len(update.shape) == self._data.options.depth
        return Tree(tuple(update.candidates[level].split for level in update.shape), leaf_values, update.weights)

    def _estimate_on_device(self, best_splits: BestSplits, permutation: int) -> TreeUpdate:
        """Estimate the leaves as if every level had a split that is kept, so that one download brings the whole tree.

        If that turns out to be wrong, they are estimated again.
        """
        search, shard = self.search, self._leaves.sole_shard
        assert isinstance(search, OnDeviceSearch) and shard
        options, scale = self._data.options, self._leaves.weight_scale
        shard.mark_best_splits(best_splits)
        values = self._leaves.queue_values(shard, 2**options.depth)
        weights = shard.leaf_weights(permutation, 2**options.depth, scale)[0]
        splits, weights, values = shard.backend.download_together(best_splits.splits, weights, values)
        found = search.candidates(splits)
        if len(found) == options.depth:
            kept, _ = levels_to_keep(found, weights > 0)
            if len(kept) == options.depth:
                return TreeUpdate(found, kept, values * options.learning_rate, weights / scale)
        return self._estimate(found, permutation)

    def _estimate(self, found: list[Candidate], permutation: int) -> TreeUpdate:
        """Drop a redundant split, find each row's leaf on every permutation, and estimate the leaves."""
        data = self._data
        last = data.permutation_count - 1
        self._mark_leaves(found, [permutation])
        weights = self._leaves.weigh(permutation, 2 ** len(found))[0]
        kept, levels = levels_to_keep(found, weights > 0)
        candidates = [found[level] for level in kept]
        # The other permutations are not marked yet, and a dropped split renumbers the searched one's leaves too.
        stale = [each for each in range(data.permutation_count) if each != permutation or len(candidates) < len(found)]
        self._mark_leaves(candidates, stale)
        if last in stale:
            weights = self._leaves.weigh(last, 2 ** len(candidates))[0]

        order = oblivious_order([candidate.split for candidate in candidates], data.features.directions)
        values = estimate_monotone(self._leaves, len(weights), order)  # plain estimation if `order` is None
        values *= data.options.learning_rate
        return TreeUpdate(found[:levels], kept, values, weights)

    def _mark_leaves(self, candidates: list[Candidate], permutations: list[int]) -> None:
        if permutations:
            self._shards.broadcast(Shard.mark_leaves, candidates, permutations)


class ObliviousSearch:
    """Chooses a tree's splits level by level, from what the level scorers find."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        self._data = data
        self._shards = shards
        # The nodes that a tree starts with: one, or under Ordered boosting each fold's body and tail.
        self._roots = len(data.score_layout(data.learn_count, data.learn_count).roots[0])

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> list[Candidate]:
        """Search on the sample that the shards have drawn. The tree ends early if a level has no candidate left."""
        options, rule = self._data.options, score_rule(self._data, sampling, permutation, self._roots)
        candidates: list[Candidate] = []
        for depth in range(options.depth):
            if candidates:
                self._shards.broadcast(Shard.split_sample, candidates[-1])
            splits = [candidate.split for candidate in candidates]
            noise_key = stream_key(options.random_seed, Purpose.NOISE, tree, depth)
            level = Level(splits, permutation, self._roots << depth, rule, sampling.noise, noise_key)
            rsm_key = stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree, depth)
            candidate = self._best_candidate(level, rsm_key)
            if candidate is None:
                break
            candidates.append(candidate)
        return candidates

    def note_used(self, candidates: Sequence[Candidate]) -> None:
        """Lift the size penalty of the splits' CTR tables, for later trees."""
        self._shards.scorers.broadcast(LevelScorer.note_used, [candidate.split for candidate in candidates])

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._shards.scorers.broadcast(LevelScorer.begin_temporary_trees, weights)

    def end_temporary_trees(self) -> None:
        self._shards.scorers.broadcast(LevelScorer.end_temporary_trees)

    def _best_candidate(self, level: Level, rsm_key: np.uint64) -> Candidate | None:
        """Score a level on every scorer, and take the best of their best.

        The scorers have consecutive columns of each rank, so in a tie the first of them has the first split.
        """
        statistics = self._shards.scorers.gather(LevelScorer.score, level)
        most_keys = max(each.most_keys for each in statistics)
        unsplit = max(statistics, key=lambda each: each.last_rank).unsplit
        found = filter(None, self._shards.scorers.gather(LevelScorer.best, most_keys, unsplit, rsm_key))
        best = max(found, key=lambda each: (each.score, -each.rank), default=None)
        return best.candidate if best else None


class OnDeviceSearch(ObliviousSearch):
    """The same search with each level's split chosen on the device, for one batch of columns and no CTRs."""

    def __init__(self, data: Dataset, shards: Shards, shard: Shard, batch: ColumnBatch) -> None:
        super().__init__(data, shards)
        self._shard, self._batch = shard, batch
        backend, columns = shard.backend, shard.columns.index.by_column(batch)
        addresses = backend.upload(np.array([backend.address(column) for column in columns], np.uint64))
        self._best_splits = BestSplits(columns, addresses, backend.upload(np.zeros((data.options.depth, 4), np.int32)))
        self._terms = backend.empty((2, int(batch.columns.offsets[-1])), np.float64)
        self._weights = self._column_weights(data.feature_weights)

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> list[Candidate]:
        return self.candidates(self._shard.backend.download(self.queue_splits(tree, permutation, sampling).splits))

    def queue_splits(self, tree: int, permutation: int, sampling: Sampling) -> BestSplits:
        """`find_splits`, without waiting for the device. Levels after the first that has no split mean nothing."""
        options, shard, batch = self._data.options, self._shard, self._batch
        best_splits, terms = self._best_splits, self._terms
        backend, rule = shard.backend, score_rule(self._data, sampling, permutation, self._roots)
        noise_key = stream_key(options.random_seed, Purpose.NOISE, tree)
        rsm_key = stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree)
        selection = SelectionRule(sampling.noise, noise_key, batch.features, self._weights, options.rsm, rsm_key)
        shard.keep_histograms(())
        for level in range(options.depth):
            if level:
                shard.split_sample_by_best(best_splits, level - 1)
            first_node = 0
            for histograms in shard.level_histograms(batch, self._roots << level):
                backend.score_splits(histograms, batch.columns, rule, first_node, terms)
                first_node += histograms.shape[0]
            if not backend.select_split(terms, batch.columns, rule, selection, best_splits, level):
                break
        return best_splits

    def candidates(self, splits: NDArray[np.int32]) -> list[Candidate]:
        """Turn a downloaded `BestSplits.splits` into candidates, up to the first level that has none."""
        found = takewhile(lambda split: split[1] >= 0, splits.tolist())
        return [self._batch.candidate(column, bin) for column, bin, _, _ in found]

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._weights = self._column_weights(weights)

    def end_temporary_trees(self) -> None:
        self._weights = self._column_weights(self._data.feature_weights)

    def _column_weights(self, weights: FeatureWeights | None) -> NDArray[np.float64]:
        return weights.of(self._batch) if weights else np.empty(0)


def oblivious_search(data: Dataset, shards: Shards) -> ObliviousSearch:
    """Search on the device if one shard in this process has one batch, the same at each level and permutation."""
    shard = shards.histogram_source
    if isinstance(shard, Shard) and not isinstance(shard, PairShard) and data.options.depth:
        columns = shard.columns
        free, constrained = columns.index.batches
        if free and not (constrained or columns.simple_ctrs or columns.permuted):
            return OnDeviceSearch(data, shards, shard, free[0])
    return ObliviousSearch(data, shards)


def levels_to_keep(candidates: Sequence[Candidate], occupied: NDArray[np.bool_]) -> tuple[list[int], int]:
    """End the tree at the first level that leaves a split dividing no node, and drop that split.

    Returns the levels to keep, and the number of levels up to that end. Doing this afterwards, from the leaves that are
    `occupied` by rows, gives the tree that stopping on the spot would, without a pass over all rows at each level.
    """
    levels, redundant = _first_redundancy(occupied, len(candidates))
    return [level for level in range(levels) if level != redundant], levels


@kernel
def _first_redundancy(occupied: NDArray[np.bool_], depth: int) -> tuple[int, int]:
    """The fewest levels among which a split divides no node, and that split's level; or `depth` and -1."""
    for levels in range(1, depth + 1):
        nodes = np.zeros(1 << levels, np.bool_)
        for leaf in range(len(occupied)):
            nodes[leaf & (len(nodes) - 1)] |= occupied[leaf]
        for level in range(levels):
            divides = False
            for node in range(len(nodes)):
                divides |= nodes[node] & nodes[node ^ (1 << level)]
            if not divides:
                return levels, level
    return depth, -1
