"""Ordered target statistics (CTRs), and the keys that they group rows by.

A row's *key* is its category, or for a tree CTR its combination of categories and split results. Its *history* is the
learn rows with its key that it may see. A CTR is (good + prior) / (total + prior weight), where `total` counts the
history and `good` those of its rows that have the target class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import BinTest

# Every categorical feature's code for each row. Each back end lays these two out in its own way.
CategoryCodes: TypeAlias = Any
# A number for each row, which two rows share exactly when their keys are equal.
Keys: TypeAlias = Any


@dataclass(frozen=True)
class CtrInputs:
    """What ordered target statistics are computed from."""

    codes: CategoryCodes
    orders: Array  # uint32 [permutations, learn rows]: the row at each position
    classes: Array  # int32 [learn rows]: the target's class
    values: Array  # int64 [learn rows]: the target in fixed point
    unit: float  # the value of 1 there


@dataclass(frozen=True)
class CtrGrid:
    """The CTR columns of one key. A bin is the floor of (CTR + shift) * scale, clamped to [0, top]."""

    kinds: NDArray[np.int32]  # [columns, 3]: CtrKind, target class, top
    numbers: NDArray[np.float32]  # [columns, 4]: prior, prior weight, shift, scale


class CtrKernels(Protocol):
    """Numbers the rows' keys, and computes the binned CTR columns that the split search reads."""

    def store_codes(self, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CategoryCodes:
        """Keep each feature's codes [rows] at their own width, on the device or (`pinned`) in host memory it can read.

        Feature f's codes are below `code_counts[f]`.
        """

    def extend_keys(self, keys: Keys | None, codes: CategoryCodes, feature: int) -> Keys:
        """Add a feature's code to each row's key. None is the key that all rows share."""

    def split_keys(self, keys: Keys | None, test: BinTest) -> Keys:
        """Add a split's result to each row's key."""

    def build_ctrs(
        self, base: Keys | None, inputs: CtrInputs, grid: CtrGrid, tasks: NDArray[np.int32], packs: Array
    ) -> NDArray[np.int64]:
        """Compute the grid's columns for the key (base, feature), once for each row of `tasks`.

        A task is (feature, permutation, a slot for every four columns). Column c goes to lane c % 4 of its slot
        in uint8 `packs` [slots, rows, 4], and spare lanes get 0. A learn row sees the learn rows before it in the
        permutation (for COUNTER, all of them), an eval row all learn rows. Returns each task's distinct learn keys.
        """

    def compute_ctr_values(
        self, keys: Keys, inputs: CtrInputs, permutation: int, mean: bool, prior: tuple[float, float], values: Array
    ) -> int:
        """Fill float32 `values` [rows] with (good + prior[0]) / (total + prior[1]), every step in float32.

        With `mean`, good is float32(float64(the sum of the history's `values`) * unit) and total its number of rows,
        the history being as in `build_ctrs`. Otherwise good is the key's learn rows and total all learn rows.
        Returns the number of distinct learn keys.
        """

    def bin_ctr_values(self, values: Array, borders: NDArray[np.float32], pack: Array, lane: int) -> None:
        """Write the number of ascending `borders` below each value to a lane of uint8 `pack` [rows, 4].

        Lane 0 also clears the other lanes.
        """

    def ctr_work_bytes(self, rows: int, keys: int) -> int:
        """A bound on the memory of so many `Keys`, and of what computing CTRs needs besides its inputs and packs."""
