"""A shard that also reports the weight of the pairs between nodes, for PairLogitPairwise."""

from collections.abc import Callable

import numpy as np

from gpu_core.backends.groups import ColumnRun, PairDraw
from gpu_core.backends.interface import Array, Backend, Bootstrap
from gpu_core.boosting.group_shard import SEARCH, GroupShard, Longs
from gpu_core.boosting.part import ShardData
from gpu_core.share import Share
from gpu_core.trees.candidates import ColumnBatch, Candidate
from gpu_core.trees.columns import CandidateColumns


class PairShard(GroupShard):
    """The bootstrap draws pairs, not rows, so there is no sample: a row's node is kept where its leaf will be."""

    def __init__(
        self, backend: Backend, shard_data: ShardData, share: Share, build_columns: Callable[[], CandidateColumns]
    ) -> None:
        super().__init__(backend, shard_data, share, build_columns)
        self._kept = shard_data.options.subsample if shard_data.options.bootstrap_type == "Bernoulli" else 1.0
        self._search_parameters = np.array([self._kept])
        self._learn_groups = int(self._starts.searchsorted(self._learn_count))
        self._level = 0
        self._buckets = backend.empty((0,), np.int64)

    def start_tree(self, permutation: int, bootstrap: Bootstrap, scales: tuple[float, float]) -> None:
        self.columns.start_tree()
        self.searched, self._level = permutation, 0
        self.backend.mark_split(self._never, 0, self._leaves[permutation])

    def split_sample(self, candidate: Candidate) -> None:
        test = next(self.columns.tests(candidate, [self.searched]))
        self.backend.mark_split(test, self._level, self._leaves[self.searched])
        self._level += 1

    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        columns, nodes = batch.columns, self._leaves[self.searched]
        _, rows, width = columns.bins.shape
        group, lane = np.divmod(np.arange(first, end), width)
        bases = columns.slots[group].astype(np.int64) * rows * width + lane
        run = ColumnRun(columns.bins, bases, columns.offsets[first : end + 1] - columns.offsets[first])
        return self._bucket(PairDraw(self._key(SEARCH), self._kept), nodes, 1 << self._level, run, scale)

    def weigh_links(self, permutation: int, leaf_count: int, scale: float) -> Longs:
        """[leaves, leaves]: the weight of all pairs, by their winner's leaf and their loser's."""
        constant = ColumnRun(self._never.bins, np.zeros(1, np.int64), np.arange(2, dtype=np.int32))
        buckets = self._bucket(PairDraw(np.uint64(0), 1.0), self._leaves[permutation], leaf_count, constant, scale)
        return self._once(np.array(self.backend.download(buckets)[:, :-1, 0, 0]))

    def _bucket(self, draw: PairDraw, nodes: Array, node_count: int, run: ColumnRun, scale: float) -> Array:
        shape = node_count, node_count + 1, int(run.offsets[-1]), 2
        size = int(np.prod(shape))
        if self._buckets.shape[0] < size:
            self._buckets = self.backend.empty((size,), np.int64)
        buckets = self._buckets[:size].reshape(*shape)
        gradient = self._derivatives[0]
        self.backend.bucket_pairs(self._groups, self._learn_groups, draw, nodes, gradient, run, scale, buckets)
        return buckets
