"""Split candidates, the batches of binned columns that they come in, and one shard's share of those."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.model.trees import Split

T = TypeVar("T")


class Candidate(NamedTuple):
    """A split candidate: the split, and its number among the splits of its column."""

    split: Split
    bin: int


class ColumnSplit(NamedTuple):
    """A split as a column's number, and the range of its bins that pass."""

    column: int
    low: int
    high: int


class ColumnBatch(NamedTuple):
    """Columns that are scored together, and are consecutive in the `ColumnTable`."""

    columns: ColumnGroups
    first: int  # the number of the first. It is the same from one level to the next.
    size: int  # the groups' further lanes only pad them
    permutation: int


def cell_offsets(bin_counts: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int32]:
    """Where each column starts in a histogram, which has a cell for each bin, and where the last ends."""
    return np.append(0, np.cumsum(bin_counts)).astype(np.int32)


class Share(NamedTuple):
    """One of several equal parts of a sequence, such as a shard's columns or rows.

    Shares are consecutive and as even as they can be, so putting them end to end keeps the order of ties.
    """

    number: int
    shares: int

    def run(self, length: int) -> range:
        """The positions that this share covers in a sequence of this length."""
        return range(length * self.number // self.shares, length * (self.number + 1) // self.shares)

    def of(self, items: Sequence[T]) -> Sequence[T]:
        run = self.run(len(items))
        return items[run.start : run.stop]


WHOLE = Share(0, 1)
