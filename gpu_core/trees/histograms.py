"""One shard's histograms, kept from level to level so that half of each level comes by subtraction."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from gpu_core.backends.interface import Array, Backend, Sample
from gpu_core.trees.candidates import Batch

# A level whose histograms would be larger is built some nodes at a time. That costs speed and changes no score.
LARGEST_LEVEL_BYTES = 512 << 20


@dataclass
class _Buffer:
    sums: Array  # int64 [nodes, cells, statistics]
    held: int = 0  # how many nodes the level had that it holds whole; 0 for none


class Histograms:
    def __init__(self, backend: Backend, sample: Sample, statistics: int, most_nodes: int) -> None:
        self._backend = backend
        self._sample = sample
        self._statistics = statistics
        self._most_nodes = most_nodes
        self._buffers: dict[Hashable, _Buffer] = {}

    def forget(self) -> None:
        """A new tree begins."""
        for buffer in self._buffers.values():
            buffer.held = 0

    def build(self, batch: Batch, node_count: int) -> Iterator[Array]:
        """The batch's histograms for the sample's nodes, in order. Each part is overwritten by the next."""
        buffer = self._buffers.get(batch.name) or self._allocate(batch)
        room = buffer.sums.shape[0]
        from_parents = node_count <= room and buffer.held * 2 == node_count
        buffer.held = node_count if node_count <= room else 0
        for first in range(0, node_count, room):
            part = buffer.sums[: min(room, node_count - first)]
            self._backend.build_histograms(self._sample, batch.columns, part, first, from_parents)
            yield part

    def _allocate(self, batch: Batch) -> _Buffer:
        cells = int(batch.columns.offsets[-1])
        # An even count keeps a fold's body and tail together.
        fitting = max(2, LARGEST_LEVEL_BYTES // (8 * cells * self._statistics) // 2 * 2)
        buffer = _Buffer(self._backend.empty((min(self._most_nodes, fitting), cells, self._statistics), np.int64))
        self._buffers[batch.name] = buffer
        return buffer
