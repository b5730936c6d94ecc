"""Split candidates, the batches of binned columns that they come in, and one shard's share of those."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.model.trees import Split, Tensor

T = TypeVar("T")


class Candidate(NamedTuple):
    """A split candidate: the split, and its number among the splits of its column."""

    split: Split
    bin: int


@dataclass(frozen=True)
class ColumnBatch:
    """Columns that are scored together."""

    name: Hashable  # the same from one level to the next exactly when the columns are
    columns: ColumnGroups
    candidate: Callable[[int, int], Candidate]  # from a column and a bin
    features: NDArray[np.uint64]  # [columns]: those with the same number are kept or left out together by `rsm`
    # [columns]: the keys that a CTR's table would add to the model; 0 for other columns, and once the table is in it.
    table_sizes: NDArray[np.int64]
    most_keys: int = 0  # of any CTR here, in the model already or not
    tensors: Sequence[Tensor] = ()  # of CTR columns, an equal number for each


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
