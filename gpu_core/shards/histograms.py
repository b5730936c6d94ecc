"""Room for histograms, which are kept from level to level so that half of each level comes by subtraction."""

from collections.abc import Iterator

import numpy as np

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch

# No batch's histograms take more than this, and once those that are kept do, no more are kept. A level is then built
# some nodes at a time, or without subtraction. That costs speed and changes no score.
LARGEST_LEVEL_BYTES = 512 << 20
# What all buffers take at most: the kept ones, which pass that size by less than one more, and the one being built.
MOST_HISTOGRAM_BYTES = 3 * LARGEST_LEVEL_BYTES


class Histograms:
    """The buffers that hold an oblivious level's histograms: one for each batch, or one for all that came late."""

    def __init__(self, backend: Backend, statistics: int, most_nodes: int) -> None:
        self._backend = backend
        self._statistics = statistics
        self._most_nodes = most_nodes
        self._kept: dict[int, Array] = {}  # by a batch's first column
        self._kept_bytes = 0
        self._shared: Array | None = None

    def chunks(self, batch: ColumnBatch, node_count: int, has_parents: bool) -> Iterator[tuple[Array, int, bool]]:
        """Yield where to build each chunk of the level's nodes, with `Backend.build_histograms`'s last two arguments.

        A chunk is int64 [nodes, cells, statistics], and lies where the last one did. The caller must fill them all
        before it asks for another batch's.
        """
        cells = int(batch.columns.offsets[-1])
        room = nodes_in_chunk(cells, self._statistics, self._most_nodes)
        size = room * cells * self._statistics
        if batch.first not in self._kept and self._kept_bytes < LARGEST_LEVEL_BYTES:
            self._kept[batch.first] = self._backend.empty((size,), np.int64)
            self._kept_bytes += 8 * size
        if (flat := self._kept.get(batch.first)) is None:
            if self._shared is None or self._shared.shape[0] < size:
                self._shared = self._backend.empty((max(size, LARGEST_LEVEL_BYTES // 8),), np.int64)
            flat = self._shared[:size]
        buffer = flat.reshape(room, cells, self._statistics)
        from_parents = has_parents and node_count <= room and batch.first in self._kept
        for first in range(0, node_count, room):
            yield buffer[: min(room, node_count - first)], first, from_parents


def nodes_in_chunk(cells: int, statistics: int, most_nodes: int) -> int:
    """How many of a level's nodes are built at once. An even count keeps a fold's body and tail together."""
    return min(most_nodes, max(2, LARGEST_LEVEL_BYTES // (8 * cells * statistics) // 2 * 2))


def most_cells(statistics: int, most_nodes: int) -> int:
    """The most cells of a batch whose last level fits one buffer."""
    return LARGEST_LEVEL_BYTES // (8 * statistics * most_nodes)
