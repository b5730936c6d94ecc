"""Sums over a sample whose rows are divided among shards. Each sends its own, and the coordinator adds them up.

Their size depends on the nodes and the bins, and not on the rows.
"""

from collections.abc import Container, Hashable, Iterator
from typing import cast

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch
from gpu_core.candidates.columns import CandidateColumns
from gpu_core.shards.communicator import Communicator
from gpu_core.shards.histograms import Histograms
from gpu_core.shards.ranking import PairShard
from gpu_core.shards.shard import Shard


class OwnSums:
    """A shard's side. Batches arrive by name, since it has the same ones as the coordinator."""

    def __init__(self, shard: Shard) -> None:
        self._shard, self._backend = shard, shard.backend
        self._parts: Iterator[Array] = iter(())

    def level_part(self, name: Hashable, node_count: int, first_node: int, second_half: bool) -> Longs:
        """A level's parts must be asked for in order."""
        if not first_node:
            self._parts = self._shard.level_histograms(self._batch(name), node_count)
        part = next(self._parts)
        return self._backend.download(part[part.shape[0] // 2 :] if second_half else part)

    def node_histograms(self, name: Hashable, nodes: Longs, shape: tuple[int, ...]) -> Longs:
        room = self._backend.empty(shape, np.int64)
        return self._backend.download(self._shard.node_histograms(self._batch(name), nodes, room))

    def bucket_pairs(self, name: Hashable, first: int, end: int, scale: float) -> Longs:
        return self._backend.download(cast(PairShard, self._shard).bucket_pairs(self._batch(name), first, end, scale))

    def _batch(self, name: Hashable) -> ColumnBatch:
        return next(batch for batch in self._shard.columns.batches((), self._shard.searched, {}) if batch.name == name)


class RowSums:
    """The coordinator's side. Its `columns` have no rows, and only describe the candidates."""

    def __init__(
        self, backend: Backend, columns: CandidateColumns, shards: Communicator, statistics: int, most_nodes: int
    ) -> None:
        self.backend, self.columns = backend, columns
        self._shards = shards
        self._histograms = Histograms(backend, statistics, most_nodes)

    def level_histograms(self, batch: ColumnBatch, node_count: int) -> Iterator[Array]:
        for part, first_node, from_parents in self._histograms.parts(batch, node_count):
            # Half a level is enough beside its parents.
            built = self._total(
                self._shards.gather(OwnSums.level_part, batch.name, node_count, first_node, from_parents)
            )
            count = built.shape[0]
            parents = np.arange(count) if from_parents else np.full(count, -1)
            self.backend.keep_histograms(built, parents, part, part.shape[0] - count)
            yield part

    def keep_histograms(self, names: Container[Hashable]) -> None:
        self._histograms.keep_only(names)

    def node_histograms(self, batch: ColumnBatch, nodes: Longs, room: Array) -> Array:
        return self._total(self._shards.gather(OwnSums.node_histograms, batch.name, nodes, tuple(room.shape)))

    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        return self._total(self._shards.gather(OwnSums.bucket_pairs, batch.name, first, end, scale))

    def _total(self, parts: list[Longs]) -> Array:
        for part in parts[1:]:
            parts[0] += part
        return self.backend.upload(parts[0])
