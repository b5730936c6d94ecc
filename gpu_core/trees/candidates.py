"""What the structure search chooses among."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import ColumnGroups
from gpu_core.model.structure import Split, Tensor


class Candidate(NamedTuple):
    """A split, and its number among the splits of its column."""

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
    return np.append(0, np.cumsum(bin_counts)).astype(np.int32)
