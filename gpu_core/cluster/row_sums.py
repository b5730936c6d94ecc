"""Histograms of a sample whose rows are divided among shards. Each sends its own, and the coordinator adds them up.

Their size depends on the nodes and the bins, and not on the rows.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np

from gpu_core.arrays import Ints, Longs
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch
from gpu_core.candidates.columns import CandidateColumns
from gpu_core.shards.communicator import Communicator
from gpu_core.shards.histograms import Histograms
from gpu_core.shards.ranking import PairShard
from gpu_core.shards.shard import Shard

_BatchName = tuple[int, int]  # its permutation and first column


class ReducedSums:
    """The coordinator's side: the `SampleSums` of all shards together.

    Its `columns` have no rows, and only describe the candidates.
    """

    def __init__(
        self, backend: Backend, columns: CandidateColumns, shards: Communicator, statistics: int, most_nodes: int
    ) -> None:
        self.backend, self.columns = backend, columns
        self._shards = shards
        self._histograms = Histograms(backend, statistics, most_nodes)

    def level_histograms(self, batch: ColumnBatch, level: int) -> Iterator[Array]:
        for chunk, first_node, from_parents in self._histograms.chunks(batch, 1 << level, level > 0):
            # Half a level is enough beside its parents.
            built = self._reduce(
                self._shards.gather(ShardSums.level_chunk, _name_of(batch), level, first_node, from_parents)
            )
            count = built.shape[0]
            parents = np.arange(count) if from_parents else np.full(count, -1)
            self.backend.keep_histograms(built, parents, chunk, chunk.shape[0] - count)
            yield chunk

    def take_split(self, level: int, permutation: int | None) -> None:
        self.columns.add_level(level)
        self._shards.broadcast(ShardSums.take_split, self.backend.download(self.columns.splits), level, permutation)

    def node_histograms(self, batch: ColumnBatch, nodes: Longs, room: Array) -> Array:
        return self._reduce(self._shards.gather(ShardSums.node_histograms, _name_of(batch), nodes, tuple(room.shape)))

    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        return self._reduce(self._shards.gather(ShardSums.bucket_pairs, _name_of(batch), first, end, scale))

    def _reduce(self, by_shard: list[Longs]) -> Array:
        total, *others = by_shard
        for other in others:
            total += other
        return self.backend.upload(total)


class ShardSums:
    """A shard's side, which downloads its sums. Batches arrive by name, since it has the same as the coordinator."""

    def __init__(self, shard: Shard) -> None:
        self._shard, self._backend = shard, shard.backend
        self._chunks: Iterator[Array] = iter(())

    def level_chunk(self, name: _BatchName, level: int, first_node: int, second_half: bool) -> Longs:
        """The histograms of the next chunk of a level's nodes. Chunks must be asked for in order."""
        if not first_node:
            self._chunks = self._shard.level_histograms(self._batch(name), level)
        chunk = next(self._chunks)
        return self._backend.download(chunk[chunk.shape[0] // 2 :] if second_half else chunk)

    def node_histograms(self, name: _BatchName, nodes: Longs, shape: tuple[int, ...]) -> Longs:
        room = self._backend.empty(shape, np.int64)
        return self._backend.download(self._shard.node_histograms(self._batch(name), nodes, room))

    def bucket_pairs(self, name: _BatchName, first: int, end: int, scale: float) -> Longs:
        return self._backend.download(cast(PairShard, self._shard).bucket_pairs(self._batch(name), first, end, scale))

    def take_split(self, splits: Ints, level: int, permutation: int | None) -> None:
        self._backend.upload_into(self._shard.columns.splits, splits)
        self._shard.take_split(level, permutation)

    def _batch(self, name: _BatchName) -> ColumnBatch:
        return next(batch for batch in self._shard.columns.fixed_batches[name[0]] if _name_of(batch) == name)


def _name_of(batch: ColumnBatch) -> _BatchName:
    return batch.permutation, batch.first
