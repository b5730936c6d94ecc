"""Room for histograms, which are kept from level to level so that half of each level comes by subtraction."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from itertools import chain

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
    """The buffers that hold an oblivious level's histograms, one for each batch of columns."""

    def __init__(self, backend: Backend, statistics: int, most_nodes: int) -> None:
        self._backend = backend
        self._statistics = statistics
        self._most_nodes = most_nodes
        # Buffers are int64 [nodes, cells, statistics]. By batch, with the number of nodes that it last had:
        self._kept: dict[Hashable, tuple[Array, int]] = {}
        self._spare: defaultdict[int, list[Array]] = defaultdict(list)  # by the number of cells

    def keep_only(self, names: Container[Hashable]) -> None:
        """Free the buffers of all other batches."""
        for name in [name for name in self._kept if name not in names]:
            buffer, _ = self._kept.pop(name)
            self._spare[buffer.shape[1]].append(buffer)

    def chunks(self, batch: ColumnBatch, node_count: int) -> Iterator[tuple[Array, int, bool]]:
        """Yield where to build each chunk of the level's nodes, with `Backend.build_histograms`'s last two arguments.

        The caller must fill them all before it asks for another batch's. Each chunk lies where the last one did.
        """
        kept = self._kept.pop(batch.name, None)
        buffer, last_count = kept or (self._buffer(int(batch.columns.offsets[-1])), 0)
        room, cells, _ = buffer.shape
        if 2 * node_count <= room and self._kept_bytes() < LARGEST_LEVEL_BYTES:
            self._kept[batch.name] = buffer, node_count
        else:
            self._spare[cells].append(buffer)
        from_parents = node_count <= room and last_count * 2 == node_count
        for first in range(0, node_count, room):
            yield buffer[: min(room, node_count - first)], first, from_parents

    def _buffer(self, cells: int) -> Array:
        """Take a spare buffer of so many cells, or allocate one."""
        if self._spare[cells]:
            return self._spare[cells].pop()
        # Spares of other sizes would pile up without end, since combinations come in batches of many sizes.
        if self._kept_bytes() + self._bytes(chain(*self._spare.values())) > 2 * LARGEST_LEVEL_BYTES:
            self._spare.clear()
        # An even count keeps a fold's body and tail together.
        fitting = max(2, LARGEST_LEVEL_BYTES // (8 * cells * self._statistics) // 2 * 2)
        return self._backend.empty((min(self._most_nodes, fitting), cells, self._statistics), np.int64)

    def _kept_bytes(self) -> int:
        return self._bytes(buffer for buffer, _ in self._kept.values())

    def _bytes(self, buffers: Iterable[Array]) -> int:
        return 8 * self._statistics * sum(buffer.shape[0] * buffer.shape[1] for buffer in buffers)
