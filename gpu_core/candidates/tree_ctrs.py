"""Tree CTRs: those of categorical features combined with each other and with a tree's own splits.

There are too many to compute beforehand, so they are built when a tree asks for them. `combinations` decides which
those are and where they go. This has them built, and says which `Tensor` a column stands for.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpu_core.arrays import Floats, Ints, Longs, new_record, record_type
from gpu_core.backends.constants import PACK_WIDTH
from gpu_core.backends.contracts.ctrs import CtrInputs, KeyStep
from gpu_core.backends.interface import Backend
from gpu_core.candidates import combinations
from gpu_core.candidates.batches import Candidate, ColumnBatch, Share
from gpu_core.candidates.column_table import ColumnKind, ColumnTable
from gpu_core.candidates.combinations import NEVER_USED, Base, Combinations, Places
from gpu_core.candidates.ctr_columns import Borders
from gpu_core.candidates.ctr_packs import CtrPacks
from gpu_core.model.trees import CtrSplit, Tensor


class TreeCtrs:
    """The columns of the combinations that the levels of one tree may try, after all other columns."""

    def __init__(
        self,
        backend: Backend,
        inputs: CtrInputs,
        packs: CtrPacks,
        features: Sequence[int],
        depth: int,
        max_complexity: int,
        share: Share,
    ) -> None:
        self._backend, self._inputs, self.packs = backend, inputs, packs
        self._features, self._depth, self._max_complexity = list(features), depth, max_complexity
        self._width = len(packs.columns.bin_counts)
        self._combination_count = max(0, depth - 1) * len(features)
        self.count = self._combination_count * self._width
        self._searched = share.run(len(features))
        self.capacity = capacity = packs.bins.shape[0] // packs.columns.pack_count
        rows, address = packs.bins.shape[1], np.uint64(backend.address(packs.bins))
        unused = np.zeros(capacity, np.uint64), np.full(capacity, NEVER_USED), np.zeros(capacity, np.bool_)
        self._places = Places(*unused, np.zeros(1, np.int64), address, rows)
        self._keys, self._step = backend.new_keys(depth + 1, rows), new_record(KeyStep)
        self._tasks = np.empty((capacity + 1, 4), np.int32)
        self._borders: dict[int, Borders] = {}  # by level, for columns that have their own
        self._unnoted: Longs | None = None  # the combinations of a batch that `note_key_counts` has not seen

    def describe(self, table: ColumnTable, first: int, feature_weights: Floats) -> None:
        """Fill in the table's rows from `first` on. The weights may change between trees."""
        own, groups = slice(first, first + self.count), self.count // PACK_WIDTH
        table.kinds[own], table.locations[:, own, 1] = ColumnKind.CTR, PACK_WIDTH
        table.features[own] = np.resize(np.repeat(self._features, self._width), self.count)
        bases = np.zeros(self._depth + 1, record_type(Base))
        bases["weight"] = 1.0
        self._table = table
        self._state = Combinations(
            np.array(self._features, np.int64),
            feature_weights,
            self.packs.columns.type_numbers,
            first,
            self._max_complexity,
            bases,
            members=np.zeros((self._depth + 1, len(feature_weights)), np.bool_),
            hashes=np.zeros(self._combination_count, np.uint64),
            slots=np.full(groups, -1, np.int32),
            fresh=np.zeros(groups, np.bool_),
            names=np.zeros(self.count, np.uint64),
        )

    def start_tree(self) -> None:
        self._backend.on_host(combinations.start_tree, self._state, self._places, self._table)

    def add_level(self, splits: Ints, level: int) -> None:
        """Open the combinations that a level's split gives. The splits are in host memory."""
        self._backend.on_host(combinations.add_level, self._state, self._table, splits, level, self._step)
        self._backend.derive_keys(self._keys, level, self._inputs.codes, self._step)

    def batches(self, level: int, permutation: int, most_cells: int) -> Iterator[ColumnBatch]:
        """Build a level's combinations. Asking for the next batch may overwrite the last one's bins."""
        state, width, count = self._state, self._width, len(self._features)
        size = min(self.capacity, max(1, most_cells // sum(self.packs.columns.bin_counts)))
        for start in range(0, level * count, size):
            self.note_key_counts()
            end = min(start + size, self._combination_count)
            numbers = np.array([each for each in range(start, end) if each % count in self._searched], np.int64)
            self._backend.on_host(
                combinations.place_combinations, state, self._places, numbers, permutation, self._tasks
            )
            self._build(len(numbers))
            self._unnoted = numbers
            own, names = slice(start * width // PACK_WIDTH, end * width // PACK_WIDTH), state.names[start * width :]
            groups = self.packs.groups(state.slots[own], names[: (end - start) * width], state.fresh[own])
            yield ColumnBatch(groups, state.first_column + start * width, len(groups.names), permutation)

    def note_key_counts(self) -> None:
        """Enter the last batch's key counts in the table. This waits for the device, so it is left until needed."""
        if self._unnoted is not None:
            counts = self.packs.read_key_counts(self._backend)
            self._backend.on_host(combinations.note_key_counts, self._state, self._table, self._unnoted, counts)
            self._unnoted = None

    def locate(self, splits: Ints, levels: Ints, permutations: Longs) -> None:
        """Build the tree CTRs among these levels' splits, and enter their locations. There must be places for all."""
        self._backend.on_host(
            combinations.place_splits, self._state, self._places, self._table, splits, levels, permutations, self._tasks
        )
        self._build(len(levels) * len(permutations))
        for level in levels.tolist() if self.packs.columns.has_own_borders else ():
            self._borders[level] = self.packs.borders.get(self._state.bases[level]["slot"], ())

    def candidate(self, bases: Sequence[Tensor], column: int, bin: int) -> Candidate:
        """The split above a bin of one of these columns, at the level after those that gave the `bases`."""
        (level, position), lane = divmod(column // self._width, len(self._features)), column % self._width
        tensor = with_category(bases[level], self._features[position])
        return self.packs.columns.candidate(tensor, self._borders.get(len(bases), ()), lane, bin)

    def column_of(self, bases: Sequence[Tensor], split: CtrSplit) -> int:
        """The inverse of `candidate`."""
        number = next(
            level * len(self._features) + self._features.index(feature)
            for level, base in enumerate(bases)
            for feature in split.tensor.categories
            if base != Tensor(()) and feature not in base.categories and with_category(base, feature) == split.tensor
        )
        return number * self._width + self.packs.columns.ctrs.index(split.ctr)

    def _build(self, most_tasks: int) -> None:
        if most_tasks:
            self.packs.build(self._backend, self._inputs, self._keys, self._depth, self._tasks[:most_tasks])


def with_category(base: Tensor, feature: int) -> Tensor:
    return Tensor(tuple(sorted((*base.categories, feature))), base.float_splits, base.one_hot_splits)
