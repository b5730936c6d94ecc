"""All the columns that one shard's rows can be split on, and the splits of the oblivious tree that is growing.

Training knows a split as the number of a column and a bin. Only a finished tree's splits become `Candidate` objects.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Protocol

import numpy as np

from gpu_core.arrays import Floats, Ints
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import SelectionRule
from gpu_core.backends.cpu.search import select_split
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import Candidate, ColumnBatch, ColumnSplit
from gpu_core.candidates.column_table import ColumnKind, ColumnTable
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.candidates.tree_ctrs import TreeCtrs
from gpu_core.jit import kernel
from gpu_core.model.trees import CtrSplit, FloatSplit, Split, Tensor

_NO_SPLIT = (-1, 0, 1, 255)


class FixedColumns(Protocol):
    """Columns that are the same for every tree: a `CompressedIndex` or `SimpleCtrs`. They number their own from 0."""

    count: int

    def describe(self, table: ColumnTable, first: int) -> None:
        """Fill in the table's rows from `first` on."""

    def batches(self, first: int, permutation: int) -> list[ColumnBatch]:
        """The columns that this shard searches, as one batch or none."""

    def candidate(self, column: int, bin: int) -> Candidate: ...

    def column_of(self, split: Split) -> int | None: ...


class CandidateColumns:
    """The compressed index, the simple CTRs and the tree CTRs, as one source of candidates."""

    def __init__(
        self,
        backend: Backend,
        fixed: Sequence[FixedColumns],
        tree_ctrs: TreeCtrs | None,
        permutations: int,
        depth: int,
        feature_count: int,
    ) -> None:
        self._backend, self._fixed, self._tree_ctrs = backend, fixed, tree_ctrs
        *self._firsts, self._fixed_count = accumulate((each.count for each in fixed), initial=0)
        self.table = ColumnTable.empty(permutations, self._fixed_count + (tree_ctrs.count if tree_ctrs else 0))
        self._feature_weights = np.ones(feature_count)
        for columns, first in zip(fixed, self._firsts, strict=True):
            columns.describe(self.table, first)
        if tree_ctrs:
            tree_ctrs.describe(self.table, self._fixed_count, self._feature_weights)
        self.fixed_batches = [
            [
                batch
                for each, first in zip(fixed, self._firsts, strict=True)
                for batch in each.batches(first, permutation)
            ]
            for permutation in range(permutations)
        ]
        self._has_ctrs = bool(self.table.ctr_tables.any())
        # Choosing a CTR's borders from its values takes Python.
        self.is_recordable = not (tree_ctrs and tree_ctrs.packs.columns.has_own_borders)
        self.most_located = tree_ctrs.capacity if tree_ctrs else depth * permutations  # see `locate`
        self.host_splits: Ints = np.zeros((depth, 4), np.int32)  # kept up only if there are CTRs
        self.splits = backend.upload(self.host_splits)  # as in `contracts.search`
        self._host_has_split = False  # of the level that `add_level` is about to get
        self._known: dict[tuple[int, int], Candidate] = {}

    def weigh(self, weights: FeatureWeights) -> None:
        """Use these feature weights from the next tree on."""
        self._feature_weights[:] = weights.by_feature
        self.table.weights[: self._fixed_count] = weights.by_feature[self.table.features[: self._fixed_count]]

    def start_tree(self) -> None:
        if self._tree_ctrs:
            self._tree_ctrs.start_tree()

    def end_level(self, winners: Array) -> Floats | None:
        """Complete the table once a level's batches are scored.

        The key counts of tree CTRs make the host wait, so `winners` are then downloaded too, for `select_on_host`.
        """
        if not self._tree_ctrs:
            return None
        downloaded = self._backend.download(winners)
        self._tree_ctrs.note_key_counts()
        return downloaded

    def select_on_host(self, winners: Floats, rule: SelectionRule, sampling: Sampling, level: int) -> None:
        """`Backend.select_split` from downloaded winners, which saves a second wait for the split."""
        self._backend.on_host(select_split, winners, rule, sampling, self.host_splits, level)
        self._backend.upload_into(self.splits, self.host_splits)
        self._host_has_split = True

    def add_level(self, level: int) -> None:
        """Take note of a level's split, which has been written to `splits`."""
        if self._has_ctrs and not self._host_has_split:
            self._backend.on_host(_copy_splits, self._backend.download(self.splits), self.host_splits)
        self._host_has_split = False
        if self._tree_ctrs:
            self._tree_ctrs.add_level(self.host_splits, level)

    def batches(self, level: int, permutation: int, most_cells: int) -> Iterator[ColumnBatch]:
        """A level's candidates. Asking for the next batch may overwrite the last one's bins."""
        yield from self.fixed_batches[permutation]
        if self._tree_ctrs:
            yield from self._tree_ctrs.batches(level, permutation, most_cells)

    def locate(self, levels: Ints, permutations: Sequence[int]) -> None:
        """Make the table's locations right for these levels' splits, of which `most_located` fit at once."""
        if self._tree_ctrs:
            self._tree_ctrs.locate(self.host_splits, levels, np.array(permutations, np.int64))

    def candidate(self, column: int, bin: int) -> Candidate:
        """The split above a bin of a column that is no tree CTR."""
        if (column, bin) not in self._known:
            source = bisect_right(self._firsts, column) - 1
            self._known[column, bin] = self._fixed[source].candidate(column - self._firsts[source], bin)
        return self._known[column, bin]

    def column_of(self, split: Split) -> int | None:
        """The number of a split's column, or None if that is a tree CTR."""
        found = ((first, each.column_of(split)) for each, first in zip(self._fixed, self._firsts, strict=True))
        return next((first + column for first, column in found if column is not None), None)

    def column_split(self, column: int, bin: int) -> ColumnSplit:
        return ColumnSplit(column, bin, bin) if self.table.one_hot[column] else ColumnSplit(column, bin + 1, 255)

    def candidates(self, splits: list[list[int]]) -> list[Candidate]:
        """Turn an oblivious tree's splits into candidates, up to the first level that has none."""
        found: list[Candidate] = []
        for column, bin, _, _ in splits:
            if column < 0:
                break
            if self._tree_ctrs and column >= self._fixed_count:
                found.append(self._tree_ctrs.candidate(self._bases(found, splits), column - self._fixed_count, bin))
            else:
                found.append(self.candidate(column, bin))
        return found

    def splits_of(self, candidates: Sequence[Candidate]) -> Ints:
        """The inverse of `candidates`."""
        splits: list[list[int]] = []
        for level, (split, bin) in enumerate(candidates):
            if (column := self.column_of(split)) is None:
                assert self._tree_ctrs and isinstance(split, CtrSplit)
                column = self._fixed_count + self._tree_ctrs.column_of(self._bases(candidates[:level], splits), split)
            splits.append([column, bin, *self.column_split(column, bin)[1:]])
        return np.array(splits + [_NO_SPLIT] * (len(self.host_splits) - len(splits)), np.int32).reshape(-1, 4)

    def _bases(self, candidates: Sequence[Candidate], splits: list[list[int]]) -> list[Tensor]:
        """The base that each of a tree's first levels gives (see `combinations`)."""
        bases, others = [], Tensor(())
        for (split, _), (column, *_) in zip(candidates, splits, strict=False):
            if isinstance(split, CtrSplit):
                bases.append(split.tensor)
                continue
            if self.table.kinds.item(column) != ColumnKind.APART and split not in others[1] + others[2]:
                if isinstance(split, FloatSplit):
                    others = Tensor((), (*others.float_splits, split), others.one_hot_splits)
                else:
                    others = Tensor((), others.float_splits, (*others.one_hot_splits, split))
            bases.append(others)
        return bases


@kernel
def _copy_splits(source: Ints, target: Ints) -> None:
    for level in range(len(source)):
        for field in range(4):
            target[level, field] = source[level, field]
