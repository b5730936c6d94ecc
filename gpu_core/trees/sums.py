"""What a search reads from the sample: sums over all its rows, whether one shard has them or many."""

from collections.abc import Container, Hashable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Array, Backend
from gpu_core.trees.candidates import ColumnBatch
from gpu_core.trees.columns import CandidateColumns


class SampleSums(Protocol):
    backend: Backend  # where the arrays lie
    columns: CandidateColumns

    def level_histograms(self, batch: ColumnBatch, node_count: int) -> Iterator[Array]:
        """The batch's histograms for the sample's nodes, in order. Each part is overwritten by the next."""

    def keep_histograms(self, names: Container[Hashable]) -> None:
        """Only these batches will be asked for again at the next level."""

    def node_histograms(self, batch: ColumnBatch, nodes: NDArray[np.int64], room: Array) -> Array:
        """Those of some nodes of a non-symmetric tree. They may be written to `room`, which has their shape."""


class PairSums(SampleSums, Protocol):
    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        """The drawn pairs' buckets for a range of the batch's columns, good until the next call."""
