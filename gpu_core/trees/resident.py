"""Growing an oblivious tree wholly on the device, so that the host need not look until the tree is in the raw scores.

It is the tree that `ObliviousGrower` gives. But the host has not seen which levels the tree keeps, so the leaves keep
their numbers in the full tree, and those of a dropped level stay empty:

    level 1 of 3 is dropped     leaf on the device   000  001  010  011  100  101  110  111
                                leaf in the model     00   01    -    -   10   11    -    -
"""

from typing import NamedTuple

import numpy as np

from gpu_core.arrays import Floats, Ints, Longs
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.dataset.dataset import Dataset
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard
from gpu_core.trees.grower import TreeUpdate
from gpu_core.trees.oblivious import ObliviousGrower


class QueuedTree(NamedTuple):
    """The downloads that will describe a tree, once the device has grown it."""

    splits: Ints
    redundancy: Ints  # as `Backend.drop_redundant_split` gives it
    weights: Longs  # [leaves] on the last permutation, before any level was dropped
    values: Floats  # [spans, leaves, K], with the learning rate applied


class ResidentGrower(ObliviousGrower):
    """Grows SymmetricTree trees on a sole shard, if neither their leaves nor a constraint need the host."""

    def __init__(self, data: Dataset, shards: Shards, sampling: Sampling, shard: Shard) -> None:
        super().__init__(data, shards, sampling)
        self._shard = shard

    def queue_tree(self, permutation: int, depth: int) -> QueuedTree:
        """Have the device find the structure, estimate the leaves, and add them to the raw scores."""
        return QueuedTree(*self._recorded(self._search_and_drop, permutation, depth), self._leaves.add(1 << depth))

    def read_tree(self, queued: QueuedTree) -> TreeUpdate:
        """The tree that was queued. The device must have finished it."""
        (levels, redundant), values = queued.redundancy.tolist(), queued.values[: len(self._data.l2)]
        found, weights = self._scorer.candidates(queued.splits), queued.weights
        if redundant < 0:
            return TreeUpdate(found, tuple(range(levels)), values.copy(), weights / self._leaves.weight_scale)
        kept = tuple(level for level in range(levels) if level != redundant)
        leaves = np.flatnonzero(np.arange(1 << levels) & (1 << redundant) == 0)
        weights = weights.reshape(-1, 1 << levels).sum(axis=0)
        weights = weights[leaves] + weights[leaves + (1 << redundant)]
        return TreeUpdate(found[:levels], kept, values.take(leaves, axis=1), weights / self._leaves.weight_scale)

    def _search_and_drop(self, permutation: int, depth: int) -> tuple[Ints, Ints, Longs]:
        shard, last, scale = self._shard, self._data.permutation_count - 1, self._leaves.weight_scale
        self._choose_splits(permutation, depth)
        self._mark_leaves(tuple(range(depth)), permutation)
        # Each is used at once, since `leaf_weights` lasts only until the next call.
        weights = shard.leaf_weights(last, 1 << depth, scale)[0]
        splits, last_weights = shard.backend.download_together(shard.columns.splits[:depth], weights)
        if permutation != last:
            weights = shard.leaf_weights(permutation, 1 << depth, scale)[0]
        return splits, shard.drop_redundant_split(weights), last_weights
