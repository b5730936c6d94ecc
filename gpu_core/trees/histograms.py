"""One shard's histograms, kept from level to level so that half of each level comes by subtraction."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from itertools import chain

import numpy as np

from gpu_core.backends.interface import Array, Backend, Sample
from gpu_core.trees.candidates import Batch

# No batch's histograms take more than this, and once those that are kept do, no more are kept. A level is then built
# some nodes at a time, or without subtraction. That costs speed and changes no score.
LARGEST_LEVEL_BYTES = 512 << 20
# What all buffers take at most: the kept ones, which pass that size by less than one more, and the one being built.
MOST_HISTOGRAM_BYTES = 3 * LARGEST_LEVEL_BYTES


class Histograms:
    def __init__(self, backend: Backend, sample: Sample, statistics: int, most_nodes: int) -> None:
        self._backend = backend
        self._sample = sample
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

    def build(self, batch: Batch, node_count: int) -> Iterator[Array]:
        """The batch's histograms for the sample's nodes, in order. Each part is overwritten by the next."""
        kept = self._kept.pop(batch.name, None)
        buffer, last_count = kept or (self._buffer(int(batch.columns.offsets[-1])), 0)
        room, cells, _ = buffer.shape
        from_parents = node_count <= room and last_count * 2 == node_count
        for first in range(0, node_count, room):
            part = buffer[: min(room, node_count - first)]
            self._backend.build_histograms(self._sample, batch.columns, part, first, from_parents)
            yield part
        if 2 * node_count <= room and self._kept_bytes() < LARGEST_LEVEL_BYTES:
            self._kept[batch.name] = buffer, node_count
        else:
            self._spare[cells].append(buffer)

    def _buffer(self, cells: int) -> Array:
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
