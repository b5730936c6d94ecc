"""The search for an oblivious tree within one device, which picks each level's split and applies it unseen."""

from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import SelectionRule, BestSplits
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.pair_shard import PairShard
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.randomness import Purpose, stream_key
from gpu_core.trees.candidates import ColumnBatch, Candidate
from gpu_core.trees.feature_weights import FeatureWeights
from gpu_core.trees.oblivious import ObliviousSearch
from gpu_core.trees.sampling import Sampling


def oblivious_search(data: Dataset, shards: Shards) -> ObliviousSearch:
    """A search is resident if one shard in this process has one batch, the same at each level and permutation."""
    shard = shards.sums
    if isinstance(shard, Shard) and not isinstance(shard, PairShard) and data.options.depth:
        columns = shard.columns
        free, constrained = columns.index.batches
        if free and not (constrained or columns.simple or columns.permuted):
            return OnDeviceSearch(data, shards, shard, free[0])
    return ObliviousSearch(data, shards)


class OnDeviceSearch(ObliviousSearch):
    def __init__(self, data: Dataset, shards: Shards, shard: Shard, batch: ColumnBatch) -> None:
        super().__init__(data, shards)
        self._shard, self._batch = shard, batch
        backend, columns = shard.backend, shard.columns.index.by_column(batch)
        addresses = backend.upload(np.array([backend.address(column) for column in columns], np.uint64))
        self._best_splits = BestSplits(columns, addresses, backend.upload(np.zeros((data.options.depth, 4), np.int32)))
        self._terms = backend.empty((2, int(batch.columns.offsets[-1])), np.float64)
        self._weights = self._by_column(data.feature_weights)

    def find_splits(self, tree: int, permutation: int, sampling: Sampling) -> list[Candidate]:
        return self.candidates(self._shard.backend.download(self.queue_splits(tree, permutation, sampling).splits))

    def queue_splits(self, tree: int, permutation: int, sampling: Sampling) -> BestSplits:
        """`find_splits`, without waiting for the device. BestSplits after the first that has no split mean nothing."""
        options, shard, batch, best_splits, terms = (
            self._data.options,
            self._shard,
            self._batch,
            self._best_splits,
            self._terms,
        )
        backend, rule = shard.backend, self._rule(permutation, sampling)
        noise_key = stream_key(options.random_seed, Purpose.NOISE, tree)
        share_key = stream_key(options.random_seed, Purpose.FEATURE_SAMPLE, tree)
        selection = SelectionRule(sampling.noise, noise_key, batch.features, self._weights, options.rsm, share_key)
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
        """From a copy of the picks' splits."""
        found = takewhile(lambda pick: pick[1] >= 0, splits.tolist())
        return [self._batch.candidate(column, bin) for column, bin, _, _ in found]

    def begin_temporary_trees(self, weights: FeatureWeights) -> None:
        self._weights = self._by_column(weights)

    def end_temporary_trees(self) -> None:
        self._weights = self._by_column(self._data.feature_weights)

    def _by_column(self, weights: FeatureWeights | None) -> NDArray[np.float64]:
        return weights.of(self._batch) if weights else np.empty(0)
