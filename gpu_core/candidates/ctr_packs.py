"""Computing CTR columns and storing their bins on a device, for both simple CTRs and tree CTRs.

A *pack* is four one-byte columns, whose bins for one row are adjacent.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.ctrs import CtrInputs, Keys
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import BinTest, ColumnGroups
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import Candidate, ColumnBatch, cell_offsets
from gpu_core.candidates.ctr_columns import Borders, CtrColumns
from gpu_core.features.borders import choose_borders
from gpu_core.model.trees import CtrSplit, Split, Tensor
from gpu_core.options.ctr_descriptions import CtrType
from gpu_core.randomness import stream_key

# The CTR tables that the model's splits use already. `model_size_reg` does not penalise further splits on them.
UsedCtrs = dict[Tensor, frozenset[CtrType]]

# Borders are chosen from this many learn rows at the end of the first permutation, whose histories are the longest.
_BORDER_ROWS = 30_000


class CtrTask(NamedTuple):
    """Compute the columns of the tensor (a base and `feature`) on `permutation`, and keep them at `place`."""

    feature: int
    permutation: int
    place: int


class StoredCtrs(NamedTuple):
    """Where a tensor's columns lie for one permutation, and what computing them found."""

    place: int
    distinct: int  # keys among the learn rows
    borders: Borders


class CtrPacks:
    """Device memory for CTR columns, divided into places.

    A place holds all the columns of one tensor on one permutation, in `pack_count` adjacent slots.
    """

    def __init__(self, columns: CtrColumns, bins: Array) -> None:
        self.columns = columns
        self.bins = bins  # uint8 [places * pack_count, rows, 4]
        self._layout = cache(partial(self._layout_of, columns.bin_counts))

    @classmethod
    def empty(cls, backend: Backend, columns: CtrColumns, places: int, rows: int) -> "CtrPacks":
        return cls(columns, backend.empty((places * columns.pack_count, rows, PACK_WIDTH), np.uint8))

    def build(
        self, backend: Backend, inputs: CtrInputs, base: Keys | None, tasks: Sequence[CtrTask]
    ) -> list[StoredCtrs]:
        """Compute each task's columns into its place. `base` has the rows' keys in the base, if there is one."""
        columns = self.columns
        distinct = [0] * len(tasks)
        if columns.grid_count:
            slots = range(-(-columns.grid_count // PACK_WIDTH))
            table = [(*task[:2], *(task.place * columns.pack_count + slot for slot in slots)) for task in tasks]
            distinct = backend.build_ctrs(base, inputs, columns.grid, np.array(table, np.int32), self.bins).tolist()
        if columns.grid_count < len(columns.ctrs):
            return [self._build_off_grid(backend, inputs, base, task) for task in tasks]
        return [StoredCtrs(task.place, count, ()) for task, count in zip(tasks, distinct, strict=True)]

    def _build_off_grid(self, backend: Backend, inputs: CtrInputs, base: Keys | None, task: CtrTask) -> StoredCtrs:
        """Compute the columns whose borders are chosen from their values."""
        columns, learn_count = self.columns, inputs.orders.shape[1]
        keys = backend.extend_keys(base, inputs.codes, task.feature)
        values = backend.empty((self.bins.shape[1],), np.float32)
        chosen = []
        for column in range(columns.grid_count, len(columns.ctrs)):
            ctr, description = columns.ctrs[column], columns.descriptions[column]
            ordered, prior = ctr.type == "FloatTargetMeanValue", (ctr.prior, ctr.prior_weight)
            distinct = backend.compute_ctr_values(keys, inputs, 0, ordered, prior, values)
            sample = backend.download(values[max(0, learn_count - _BORDER_ROWS) : learn_count])
            borders = choose_borders(sample, description.border_count, description.chosen_border_type)
            # The column has the same cells for every tensor; splits past its last border are never true.
            spare = np.full(description.border_count - len(borders), np.finfo(np.float32).max)
            chosen.append(np.append(borders, spare))
            if ordered and task.permutation:
                backend.compute_ctr_values(keys, inputs, task.permutation, ordered, prior, values)
            slot, lane = divmod(column, PACK_WIDTH)
            backend.bin_ctr_values(values, chosen[-1], self.bins[task.place * columns.pack_count + slot], lane)
        return StoredCtrs(task.place, distinct, tuple(chosen))

    def test(self, place: int, split: CtrSplit, bin: int) -> BinTest:
        """The split as a range of bins in the column at `place`."""
        slot, lane = divmod(self.columns.ctrs.index(split.ctr), PACK_WIDTH)
        return BinTest(self.bins[place * self.columns.pack_count + slot], lane, bin + 1, 255)

    def batch(
        self,
        name: Hashable,
        tensors: Sequence[Tensor],
        names: NDArray[np.uint64],
        built: Sequence[StoredCtrs],
        used_ctrs: UsedCtrs,
    ) -> ColumnBatch:
        """The stored columns of these tensors as a batch. `names` identifies them to the random numbers."""
        columns, width = self.columns, len(self.columns.bin_counts)
        offsets, one_hot, lanes = self._layout(len(built))
        features = names.repeat(width)
        sizes = np.array([entry.distinct for entry in built], np.int64).repeat(width)
        most_keys = int(sizes.max())
        for position, tensor in enumerate(tensors):
            for column, ctr in enumerate(columns.ctrs) if tensor in used_ctrs else ():
                if ctr.type in used_ctrs[tensor]:
                    sizes[position * width + column] = 0
        slots = [entry.place * columns.pack_count + slot for entry in built for slot in range(columns.pack_count)]

        def candidate(column: int, bin: int) -> Candidate:
            return columns.candidate(tensors[column // width], built[column // width].borders, column % width, bin)

        groups = ColumnGroups(self.bins, np.array(slots, np.int32), offsets, one_hot, names=features + lanes)
        return ColumnBatch(name, groups, candidate, features, sizes, most_keys, tensors)

    @staticmethod  # a cached bound method would make a cycle, and keep the bins alive after training
    def _layout_of(
        bin_counts: list[int], count: int
    ) -> tuple[NDArray[np.int32], NDArray[np.bool_], NDArray[np.uint64]]:
        """The cell offsets, one-hot flags and column numbers of `count` tensors side by side."""
        lanes = np.tile(np.arange(len(bin_counts), dtype=np.uint64), count)
        return cell_offsets(bin_counts * count), np.zeros(len(lanes), np.bool_), lanes


def add_used_ctrs(used_ctrs: UsedCtrs, splits: Iterable[Split]) -> bool:
    """Add the CTR tables of these splits to `used_ctrs`. Returns whether any of them was new."""
    added = False
    for split in splits:
        if isinstance(split, CtrSplit) and split.ctr.type not in (types := used_ctrs.get(split.tensor, frozenset())):
            used_ctrs[split.tensor], added = types | {split.ctr.type}, True
    return added


def tensor_names(base: Tensor, features: Sequence[int]) -> NDArray[np.uint64]:
    """Numbers that identify the base with each feature to the random numbers, unique within one level of a tree."""
    key = stream_key(len(base.float_splits), len(base.one_hot_splits), *base.categories)
    # The gaps are for the numbers of a tensor's columns.
    return key ^ (np.array(features, np.uint64) << np.uint64(32))
