"""Boosting, a tree at a time. Plain and Ordered boosting differ only in their score sets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_core.backends.interface import BestSplits
from gpu_core.boosting.cursors import model_leaves
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.boosting.steps import TreeUpdate
from gpu_core.model.structure import Tree
from gpu_core.randomness import Purpose, stream_key
from gpu_core.trees.by_nodes import NodeSearch
from gpu_core.trees.candidates import Candidate
from gpu_core.trees.feature_weights import FeatureWeights
from gpu_core.trees.group_leaves import leaf_estimator
from gpu_core.trees.monotone import estimate_in_order, oblivious_order
from gpu_core.trees.oblivious import ObliviousSearch, without_redundancy
from gpu_core.trees.resident import OnDeviceSearch, oblivious_search
from gpu_core.trees.sampling import Sampling, plan_sampling


class Booster(ABC):
    _search: ObliviousSearch | NodeSearch

    def __init__(self, data: Dataset, shards: Shards) -> None:
        self.trees: list[Tree] = []
        self._data = data
        self._shards = shards
        self._leaves = leaf_estimator(data, shards)

    @abstractmethod
    def grow_tree(self) -> TreeUpdate:
        """Search a structure on one permutation, then fit its leaves to every score set apart."""

    @abstractmethod
    def replay(self, update: TreeUpdate) -> None:
        """Add a tree that `grow_tree` returned in an earlier run."""

    @contextmanager
    def temporary_trees(self, weights: FeatureWeights) -> Iterator[None]:
        """Trees that are grown in the block are searched by these weights, and leave no trace after it."""
        count = len(self.trees)
        self._shards.broadcast(Shard.keep_scores)
        self._search.begin_temporary_trees(weights)
        yield
        self._search.end_temporary_trees()
        self._shards.broadcast(Shard.restore_scores)
        del self.trees[count:]

    def _start_tree(self) -> tuple[int, Sampling]:
        """Pick the permutation that the next tree is searched on, and have the shards draw its sample."""
        data, number = self._data, len(self.trees)
        last = data.permutation_count - 1
        searched = int(stream_key(data.options.random_seed, Purpose.SEARCH_PERMUTATION, number)) % max(1, last)

        magnitudes = self._shards.reduce(Shard.compute_derivatives, searched)
        sampling = plan_sampling(data, number, magnitudes, self.trees[-1].leaf_values if self.trees else None)
        self._shards.broadcast(Shard.start_tree, searched, sampling.bootstrap, sampling.scales)
        return searched, sampling


class ObliviousBooster(Booster):
    _search: ObliviousSearch

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self._search = oblivious_search(data, shards)

    def grow_tree(self) -> TreeUpdate:
        search, shard, number = self._search, self._leaves.resident, len(self.trees)
        searched, sampling = self._start_tree()
        # Where trees end early, one usually follows another, and fitting their leaves ahead would be wasted.
        expects_full_depth = not self.trees or len(self.trees[-1].splits) == self._data.options.depth
        if isinstance(search, OnDeviceSearch) and shard and expects_full_depth:
            best_splits = search.queue_splits(number, searched, sampling)
            return self._add(self._fit_ahead(search, shard, best_splits, searched))
        return self._add(self._fit(search.find_splits(number, searched, sampling), searched))

    def _fit_ahead(self, search: OnDeviceSearch, shard: Shard, best_splits: BestSplits, searched: int) -> TreeUpdate:
        """Fit the leaves as if every level had a split that is kept, so that one read brings the whole tree."""
        options, scale = self._data.options, self._leaves.weight_scale
        shard.mark_best_splits(best_splits)
        values = self._leaves.queue_values(shard, 2**options.depth)
        weights = shard.leaf_weights(searched, 2**options.depth, scale)[0]
        splits, weights, values = shard.backend.download_together(best_splits.splits, weights, values)
        found = search.candidates(splits)
        if len(found) == options.depth:
            kept, _ = without_redundancy(found, weights > 0)
            if len(kept) == options.depth:
                return TreeUpdate(found, kept, values * options.learning_rate, weights / scale)
        return self._fit(found, searched)

    def _fit(self, found: list[Candidate], searched: int) -> TreeUpdate:
        data = self._data
        last = data.permutation_count - 1
        self._mark(found, [searched])
        weights = self._leaves.weigh(searched, 2 ** len(found))[0]
        kept, levels = without_redundancy(found, weights > 0)
        candidates = [found[level] for level in kept]
        stale = [each for each in range(data.permutation_count) if each != searched or len(candidates) < len(found)]
        self._mark(candidates, stale)
        if last in stale:
            weights = self._leaves.weigh(last, 2 ** len(candidates))[0]

        order = oblivious_order([candidate.split for candidate in candidates], data.features.directions)
        values = estimate_in_order(self._leaves, len(weights), order)
        values *= data.options.learning_rate
        return TreeUpdate(found[:levels], kept, values, weights)

    def replay(self, update: TreeUpdate) -> None:
        self._mark([update.candidates[level] for level in update.shape], list(range(self._data.permutation_count)))
        self._add(update)

    def _add(self, update: TreeUpdate) -> TreeUpdate:
        """A step's shape lists the choices that the tree kept. One that was dropped still counts as used."""
        self._search.note_used(update.candidates)
        self._shards.broadcast(Shard.add_leaves, update.values)
        splits = tuple(update.candidates[level].split for level in update.shape)
        leaves = model_leaves(update.values, self._data.options.average_permutations)
        self.trees.append(Tree(splits, leaves, update.weights))
        return update

    def _mark(self, candidates: list[Candidate], permutations: list[int]) -> None:
        if permutations:
            self._shards.broadcast(Shard.mark_leaves, candidates, permutations)
