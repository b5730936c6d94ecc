"""What is known of every column that a tree can be split on, as flat arrays that compiled code reads.

Columns are numbered through all their kinds, in the order in which they win ties, and alike on every shard.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Hashes, Longs


class ColumnKind(IntEnum):
    """What a split on a column adds to the key of a tree CTR."""

    APART = 0  # nothing
    NUMERIC = 1
    ONE_HOT = 2
    CTR = 3


class ColumnTable(NamedTuple):
    """A row for each column. Those of tree CTRs change as a tree grows."""

    kinds: Longs
    features: Longs  # numbered through the categorical ones, then the numeric; of a tree CTR, the one added last
    locations: NDArray[np.uint64]  # [permutations, columns, 2], as in `DeviceMemory.address`
    ctr_tables: Hashes  # names the table that a model needs for this CTR; 0 for other columns
    key_counts: Longs  # of that table
    # These four are those of `SelectionRule`.
    one_hot: Flags
    penalties: Floats
    weights: Floats
    rsm_names: Hashes

    @classmethod
    def empty(cls, permutations: int, columns: int) -> "ColumnTable":
        kinds, features, key_counts = np.zeros((3, columns), np.int64)
        ctr_tables, rsm_names = np.zeros((2, columns), np.uint64)
        locations, one_hot = np.zeros((permutations, columns, 2), np.uint64), np.zeros(columns, np.bool_)
        penalties, weights = np.ones((2, columns))
        return cls(kinds, features, locations, ctr_tables, key_counts, one_hot, penalties, weights, rsm_names)
