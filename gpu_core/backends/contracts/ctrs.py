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

# Every categorical feature's code for each row. Each back end lays these two out in its own way.
CategoryCodes: TypeAlias = Any
# Several sets of keys. A set has a number for each row, which two rows share exactly when their keys are equal.
# Set -1 is the key that all rows share.
Keys: TypeAlias = Any


class KeyStep:
    """How a set of keys follows from another, as a record (`arrays.new_record`).

    Each key gains a feature's code, or with feature -1 the result of a test (see `DeviceMemory.address`).
    """

    wanted: bool  # if not, the set is left as it is
    parent: int  # the other set
    feature: int
    address: np.uint64
    stride: np.uint64
    low: np.uint64
    high: np.uint64


@dataclass(frozen=True, eq=False)
class CtrInputs:
    """What ordered target statistics are computed from."""

    codes: CategoryCodes
    orders: Array  # uint32 [permutations, learn rows]: the row at each position
    classes: Array  # int32 [learn rows]: the target's class
    values: Array  # int64 [learn rows]: the target in fixed point
    unit: float  # the value of 1 there


@dataclass(frozen=True, eq=False)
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

    def new_keys(self, sets: int, rows: int) -> Keys:
        """Room for so many sets of keys."""

    def derive_keys(self, keys: Keys, number: int, codes: CategoryCodes, step: KeyStep) -> None:
        """Compute the set of this number."""

    def build_ctrs(
        self, keys: Keys, inputs: CtrInputs, grid: CtrGrid, tasks: NDArray[np.int32], packs: Array, counts: Array
    ) -> None:
        """Compute the grid's columns for each row of `tasks`, up to the first whose slot is -1.

        A task is a set of keys, a feature to add to them or -1, a permutation, and a slot of uint8 `packs`
        [slots, rows, 4]. Column c goes to lane c % 4 of the slot that lies c // 4 further, and spare lanes get 0. A
        learn row sees the learn rows before it in the permutation (for COUNTER, all of them), an eval row all learn
        rows. The number of distinct learn keys goes to the task's slot of int64 `counts`.
        """

    def compute_ctr_values(
        self,
        keys: Keys,
        number: int,
        inputs: CtrInputs,
        permutation: int,
        mean: bool,
        prior: tuple[float, float],
        values: Array,
    ) -> int:
        """Fill float32 `values` [rows] with (good + prior[0]) / (total + prior[1]), every step in float32.

        With `mean`, good is float32(float64(the sum of the history's `values`) * unit) and total its number of rows,
        the history being as in `build_ctrs`. Otherwise good is the key's learn rows and total all learn rows.
        Returns the number of distinct learn keys in the set of this number. This cannot be recorded.
        """

    def bin_ctr_values(self, values: Array, borders: NDArray[np.float32], pack: Array, lane: int) -> None:
        """Write the number of ascending `borders` below each value to a lane of uint8 `pack` [rows, 4].

        Lane 0 also clears the other lanes. This cannot be recorded.
        """

    def ctr_work_bytes(self, rows: int, sets: int) -> int:
        """A bound on the memory of so many sets of keys, and of what CTRs need besides their inputs and packs."""
