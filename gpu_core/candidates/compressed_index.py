"""The compressed index: one shard's numeric and one-hot columns, a byte a value, stored once for all permutations.

They are kept in two layouts. Applying a split reads one column of many rows; a histogram reads all columns of scattered
rows, so there up to 32 columns of a row share a cache line.

A feature has a column for each section of 255 of its borders. Rows below a column's borders are in its first bin, and
those above them in its last.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import BinTest, ColumnGroups
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import WHOLE, Candidate, ColumnBatch, Share, cell_offsets
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.features.space import BORDERS_PER_BYTE
from gpu_core.model.trees import FloatSplit, OneHotSplit, Split

_WIDEST_GROUP = 32  # columns
_TRANSPOSED_AT_ONCE = 4096  # rows
# These keep the names of one-hot columns, and of a feature's further columns, apart from the others.
ONE_HOT_NAMES = 1 << 32
_SECTION_SHIFT = 40


class _Column(NamedTuple):
    """One column of the index: a one-hot feature, or a section of a numeric one."""

    feature: int
    bin_count: int
    one_hot: bool = False
    section: int = 0  # which 255 of a numeric feature's borders
    direction: int = 0  # of its monotone constraint


class CompressedIndex:
    """The binned columns on a device. Any split can be applied, but only the `share` of the columns is searched.

    `batches` has two lists, each of one batch or none: the free columns, and those under a monotone constraint.
    """

    def __init__(
        self,
        backend: Backend,
        features: QuantizedFeatures,
        one_hot: Sequence[int],
        learn_count: int,
        share: Share = WHOLE,
        name: str = "index",
    ) -> None:
        self._permuted = set(features.permuted)
        self._borders = features.borders
        self._directions = features.directions
        bins = {column: _bins_of(column, features) for column in index_columns(features, one_hot)}
        self._bins = {
            (column.one_hot, column.feature, column.section): backend.upload(values[:, None])
            for column, values in bins.items()
        }
        # Constrained columns are scored by a kernel of their own.
        self._searched: dict[Hashable, Sequence[_Column]] = {
            name: share.of([column for column in bins if not column.direction]),
            "monotone": share.of([column for column in bins if column.direction]),
        }
        self.batches = [
            [self._batch(backend, kind, {column: bins[column] for column in columns}, learn_count)] if columns else []
            for kind, columns in self._searched.items()
        ]

    def test(self, split: FloatSplit | OneHotSplit) -> BinTest:
        """The split as a range of bins in one column."""
        if isinstance(split, FloatSplit):
            border = int(self._borders[split.feature].searchsorted(np.float32(split.border)))
            section, bin = divmod(border, BORDERS_PER_BYTE)
            return BinTest(self._bins[False, split.feature, section], 0, bin + 1, 255)
        return BinTest(self._bins[True, split.feature, 0], 0, split.code, split.code)

    def by_column(self, batch: ColumnBatch) -> list[Array]:
        """The bins [rows, 1] of each of a batch's columns, without those that only pad it."""
        return [self._bins[column.one_hot, column.feature, column.section] for column in self._searched[batch.name]]

    def may_combine(self, split: Split) -> bool:
        """Whether tree CTRs may be keyed on this split.

        A constrained feature must stay out of them, since their statistics could move either way with it. So must one
        that sees the target, since a row's key would then depend on the permutation.
        """
        return not (self.sees_target(split) or (isinstance(split, FloatSplit) and split.feature in self._directions))

    def sees_target(self, split: Split) -> bool:
        """Whether the split is on an estimated feature that sees the target, and so differs by permutation."""
        return isinstance(split, FloatSplit) and split.feature in self._permuted

    def _batch(
        self, backend: Backend, name: Hashable, bins: dict[_Column, NDArray[np.uint8]], rows: int
    ) -> ColumnBatch:
        columns = list(bins)
        # The search reads the score of not splitting from the last cell of a column that is not one-hot.
        grouped = _grouped_by_rows(list(bins.values()), rows, spare=columns[0].one_hot)
        padded = columns + [_Column(0, 1)] * (grouped.shape[0] * grouped.shape[2] - len(columns))
        features, bin_counts, one_hot, sections, directions = np.array(padded, np.int64).T
        features += one_hot * ONE_HOT_NAMES
        groups = ColumnGroups(
            bins=backend.upload(grouped),
            slots=np.arange(len(grouped), dtype=np.int32),
            offsets=cell_offsets(bin_counts),
            one_hot=one_hot.astype(np.bool_),
            names=(features + (sections << _SECTION_SHIFT)).astype(np.uint64),
            directions=directions.astype(np.int32) if directions.any() else None,
        )
        # A bound method would make a cycle, and keep the bins alive after training.
        candidate = partial(_candidate, self._borders, columns)
        return ColumnBatch(
            name, groups, candidate, features.astype(np.uint64), table_sizes=np.zeros(len(padded), np.int64)
        )


def permuted_indexes(
    backend: Backend, features: QuantizedFeatures, learn_count: int, share: Share = WHOLE
) -> list[CompressedIndex]:
    """For each permutation, an index of the features that see the target. The main index leaves those out."""
    return [CompressedIndex(backend, each, (), learn_count, share, "permuted") for each in features.by_permutation()]


def index_columns(features: QuantizedFeatures, one_hot: Sequence[int]) -> list[_Column]:
    """List an index's columns: the numeric features' sections, then the one-hot features."""
    columns = []
    for feature, borders in enumerate(features.borders):
        if feature in features.permuted:
            continue
        for section, first in enumerate(range(0, len(borders), BORDERS_PER_BYTE)):
            bin_count = min(len(borders) - first, BORDERS_PER_BYTE) + 1
            columns.append(_Column(feature, bin_count, section=section, direction=features.directions.get(feature, 0)))
    for feature in one_hot:
        # A column's last bin has no split, so one-hot columns get a spare; but two values have just one split.
        cardinality = features.space.categorical[feature].cardinality
        columns.append(_Column(feature, cardinality + (cardinality > 2), one_hot=True))
    return columns


def _bins_of(column: _Column, features: QuantizedFeatures) -> NDArray[np.uint8]:
    bins = (features.codes if column.one_hot else features.bins)[column.feature]
    if bins.itemsize > 1:
        first = column.section * BORDERS_PER_BYTE
        bins = bins.clip(first, first + BORDERS_PER_BYTE) - first
    return bins.astype(np.uint8, copy=False)


def _candidate(borders: Sequence[NDArray[np.float32]], columns: list[_Column], position: int, bin: int) -> Candidate:
    column = columns[position]
    if column.one_hot:
        return Candidate(OneHotSplit(column.feature, bin), bin)
    border = borders[column.feature][column.section * BORDERS_PER_BYTE + bin]
    return Candidate(FloatSplit(column.feature, float(border)), bin)


def _grouped_by_rows(columns: list[NDArray[np.uint8]], rows: int, *, spare: bool) -> NDArray[np.uint8]:
    """Lay the columns out for histograms, as [groups, rows, width].

    There are as few groups as will do, all as narrow as they can be. A `spare` lane stays empty.
    """
    lanes = len(columns) + spare
    groups = -(-lanes // _WIDEST_GROUP)
    width = -(-lanes // (4 * groups)) * 4
    grouped = np.zeros((groups, rows, width), np.uint8)
    for start in range(0, rows, _TRANSPOSED_AT_ONCE):
        stop = min(start + _TRANSPOSED_AT_ONCE, rows)
        for position, column in enumerate(columns):
            grouped[position // width, start:stop, position % width] = column[start:stop]
    return grouped
