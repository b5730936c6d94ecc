"""Computing CTR columns and storing their bins on a device, for both simple CTRs and tree CTRs.

A *pack* is four one-byte columns, whose bins for one row are adjacent.
"""

from itertools import takewhile

import numpy as np

from gpu_core.arrays import Flags, Hashes, Ints, Longs, new_record
from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.ctrs import CtrInputs, Keys, KeyStep
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import cell_offsets
from gpu_core.candidates.ctr_columns import Borders, CtrColumns
from gpu_core.features.borders import choose_borders
from gpu_core.jit import row_function
from gpu_core.randomness import random_bits

# Borders are chosen from this many learn rows at the end of the first permutation, whose histories are the longest.
_BORDER_ROWS = 30_000


class CtrPacks:
    """Device memory for CTR columns, divided into places.

    A place holds all the columns of one tensor on one permutation, in `pack_count` adjacent slots.
    """

    def __init__(self, backend: Backend, columns: CtrColumns, bins: Array) -> None:
        self.columns = columns
        self.bins = bins  # uint8 [places * pack_count, rows, 4]
        # By a place's first slot, what computing its columns found.
        self.key_counts = np.zeros(bins.shape[0], np.int64)
        self.borders: dict[int, Borders] = {}
        self._counted = backend.upload(self.key_counts.copy())  # where `build_ctrs` leaves its key counts

    @classmethod
    def empty(cls, backend: Backend, columns: CtrColumns, places: int, rows: int) -> "CtrPacks":
        return cls(backend, columns, backend.empty((places * columns.pack_count, rows, PACK_WIDTH), np.uint8))

    def build(self, backend: Backend, inputs: CtrInputs, keys: Keys, spare_set: int, tasks: Ints) -> None:
        """Compute the columns of tasks as `Backend.build_ctrs` takes them. This may overwrite one set of the keys."""
        if self.columns.grid_count:
            backend.build_ctrs(keys, inputs, self.columns.grid, tasks, self.bins, self._counted)
        if not self.columns.has_own_borders:
            return
        for number, feature, permutation, slot in takewhile(lambda task: task[3] >= 0, tasks.tolist()):
            if feature >= 0:
                step = new_record(KeyStep)
                step.wanted, step.parent, step.feature = True, number, feature
                backend.derive_keys(keys, spare_set, inputs.codes, step)
            self._build_off_grid(backend, inputs, keys, spare_set if feature >= 0 else number, permutation, slot)

    def read_key_counts(self, backend: Backend) -> Longs:
        """The key counts of all that has been built. Building does not wait for the device, but this does."""
        return self.key_counts if self.columns.has_own_borders else backend.download(self._counted)

    def _build_off_grid(
        self, backend: Backend, inputs: CtrInputs, keys: Keys, number: int, permutation: int, slot: int
    ) -> None:
        """Compute the columns whose borders are chosen from their values."""
        columns, learn_count = self.columns, inputs.orders.shape[1]
        values = backend.empty((self.bins.shape[1],), np.float32)
        chosen = []
        for column in range(columns.grid_count, len(columns.ctrs)):
            ctr, description = columns.ctrs[column], columns.descriptions[column]
            ordered, prior = ctr.type == "FloatTargetMeanValue", (ctr.prior, ctr.prior_weight)
            self.key_counts[slot] = backend.compute_ctr_values(keys, number, inputs, 0, ordered, prior, values)
            sample = backend.download(values[max(0, learn_count - _BORDER_ROWS) : learn_count])
            borders = choose_borders(sample, description.border_count, description.chosen_border_type)
            # The column has the same cells for every tensor; splits past its last border are never true.
            spare = np.full(description.border_count - len(borders), np.finfo(np.float32).max)
            chosen.append(np.append(borders, spare))
            if ordered and permutation:
                backend.compute_ctr_values(keys, number, inputs, permutation, ordered, prior, values)
            backend.bin_ctr_values(values, chosen[-1], self.bins[slot + column // PACK_WIDTH], column % PACK_WIDTH)
        self.borders[slot] = tuple(chosen)

    def groups(self, slots: Ints, names: Hashes, fresh: Flags | None = None) -> ColumnGroups:
        """The columns of some tensors, side by side."""
        offsets = cell_offsets(self.columns.bin_counts * (len(slots) // self.columns.pack_count))
        return ColumnGroups(self.bins, slots, offsets, np.zeros(len(names), np.bool_), names, fresh=fresh)


@row_function
def category_hash(feature: int) -> np.uint64:
    """What a categorical feature adds to a tensor's hash."""
    return random_bits(np.uint64(0), feature)


@row_function
def ctr_table_name(tensor_hash: np.uint64, type_number: int) -> np.uint64:
    return random_bits(np.uint64(tensor_hash), type_number)


@row_function
def ctr_name(base_key: np.uint64, feature: int) -> np.uint64:
    """Identifies a base with one more feature to the random numbers. The gap is for the numbers of its columns."""
    return base_key ^ (np.uint64(feature) << np.uint64(32))
