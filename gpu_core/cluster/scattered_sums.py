"""Histograms of a sample whose rows are divided among shards.

Each shard builds those of its own rows for every column. A reduce-scatter then leaves it with the totals of its share
of the columns, and it scores only those. What travels depends on the nodes and the bins, and not on the rows.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import cast

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.candidates.batches import ColumnBatch
from gpu_core.peers import Peers
from gpu_core.shards.histograms import nodes_in_chunk
from gpu_core.shards.ranking import PairShard
from gpu_core.shards.shard import Shard

_QUAD = 4  # The kernels score whole quads of columns.


class ScatteredSums:
    """The `SampleSums` of all shards together, for this shard's share of each batch."""

    def __init__(self, shard: Shard, peers: Peers, statistics: int, most_nodes: int) -> None:
        self.backend, self.columns = shard.backend, shard.columns
        self._shard, self._peers, self._statistics, self._most_nodes = shard, peers, statistics, most_nodes
        self._totals: dict[int, Array] = {}  # of the last level, by a batch's first column
        self._parts = {
            (batch.permutation, batch.first): _part_of(batch, *self._bounds(batch)[peers.rank : peers.rank + 2])
            for batches in shard.columns.fixed_batches
            for batch in batches
        }

    def scored_part(self, batch: ColumnBatch) -> ColumnBatch:
        return self._parts[batch.permutation, batch.first]

    def level_histograms(self, batch: ColumnBatch, level: int) -> Iterator[Array]:
        for chunk in self._shard.level_histograms(batch, level):
            count = chunk.shape[0]
            # Half a level is enough beside its parents, which are at hand if the level is one chunk.
            first = count // 2 if count == 1 << level else 0
            built = self._reduce(batch, chunk[first:], 0)
            if built is not None:
                totals = self._totals_of(batch)[:count]
                self.backend.keep_histograms(built, np.arange(first) if first else np.full(count, -1), totals, first)
                yield totals

    def take_split(self, level: int, permutation: int | None) -> None:
        self._shard.take_split(level, permutation)

    def node_histograms(self, batch: ColumnBatch, nodes: Longs, room: Array) -> Array:
        own_rows = self.backend.empty((len(nodes), int(batch.columns.offsets[-1]), self._statistics), np.int64)
        return self._reduce(batch, self._shard.node_histograms(batch, nodes, own_rows), 0)

    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        return self._reduce(batch, cast(PairShard, self._shard).bucket_pairs(batch, first, end, scale), first)

    def _bounds(self, batch: ColumnBatch) -> list[int]:
        """The column at which each shard's share starts, and where the last ends. That one also has any padding."""
        quads, shards = -(-batch.size // _QUAD), self._peers.size
        return [*(quads * rank // shards * _QUAD for rank in range(shards)), len(batch.columns.names)]

    def _reduce(self, batch: ColumnBatch, sums: Array, first: int) -> Array | None:
        """Add up sums [..., cells, terms] that start at column `first`, and keep this shard's cells if it has any."""
        own_rows, offsets = self.backend.download(sums), batch.columns.offsets
        starts = (offsets[self._bounds(batch)] - offsets[first]).clip(0).tolist()
        totals = self._peers.reduce_scatter([own_rows[..., start:end, :] for start, end in pairwise(starts)])
        return self.backend.upload(totals) if totals.size else None

    def _totals_of(self, batch: ColumnBatch) -> Array:
        if batch.first not in self._totals:
            nodes = nodes_in_chunk(int(batch.columns.offsets[-1]), self._statistics, self._most_nodes)
            cells = int(self.scored_part(batch).columns.offsets[-1])
            self._totals[batch.first] = self.backend.empty((nodes, cells, self._statistics), np.int64)
        return self._totals[batch.first]


def _part_of(batch: ColumnBatch, first: int, end: int) -> ColumnBatch:
    """A run of a batch's columns as one group. It has no bins, so it serves only to score histograms."""
    whole, own = batch.columns, slice(first, end)
    columns = ColumnGroups(
        bins=None,
        slots=np.zeros(1, np.int32),
        offsets=whole.offsets[first : end + 1] - whole.offsets[first],
        one_hot=whole.one_hot[own],
        names=whole.names[own],
        directions=None if whole.directions is None else whole.directions[own],
    )
    return ColumnBatch(columns, batch.first + first, min(end, batch.size) - first, batch.permutation)
