"""The compressed index: one shard's numeric and one-hot columns, a byte a value, stored once for all permutations.

They are kept in two layouts. Applying a split reads one column of many rows; a histogram reads all columns of scattered
rows, so there up to 32 columns of a row share a cache line.

A feature has a column for each section of 255 of its borders. Rows below a column's borders are in its first bin, and
those above them in its last.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import WHOLE, Candidate, ColumnBatch, Share, cell_offsets
from gpu_core.candidates.column_table import ColumnKind, ColumnTable
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.features.space import BORDERS_PER_BYTE
from gpu_core.model.trees import CtrSplit, FloatSplit, OneHotSplit, Split

_WIDEST_GROUP = 32  # columns
# These keep the names of one-hot columns, and of a feature's further columns, apart from the others.
_ONE_HOT_NAMES = 1 << 32
_SECTION_SHIFT = 40


class _Column(NamedTuple):
    """One column of the index: a one-hot feature, or a section of a numeric one."""

    feature: int
    bin_count: int
    one_hot: bool = False
    section: int = 0  # which 255 of a numeric feature's borders
    direction: int = 0  # of its monotone constraint


class CompressedIndex:
    """Binned columns on a device. Any split can be applied, but only the `share` of the columns is searched."""

    def __init__(
        self,
        backend: Backend,
        versions: Sequence[QuantizedFeatures],
        columns: list[_Column],
        learn_count: int,
        share: Share,
        combines: bool,
    ) -> None:
        """There is a version of the features for each permutation, or one for all."""
        self._combines = combines
        self.count, self._columns, self._searched = len(columns), columns, share.run(len(columns))
        self._borders, self._first_numeric = versions[0].borders, len(versions[0].space.categorical)
        self._numbers = {(each.one_hot, each.feature, each.section): number for number, each in enumerate(columns)}
        self._by_column, self._groups = [], []
        for features in versions:
            bins = [backend.upload(_bins_of(column, features)) for column in columns]
            self._by_column.append(bins)
            if self._searched:
                self._groups.append(_column_groups(backend, share.of(columns), share.of(bins), learn_count))
        self._addresses = np.array([[backend.address(bins) for bins in own] for own in self._by_column], np.uint64)

    def describe(self, table: ColumnTable, first: int) -> None:
        """Fill in the table's rows from `first` on."""
        own = slice(first, first + self.count)
        features, _, one_hot, _, _ = np.array(self._columns, np.int64).T
        if self._combines:
            table.kinds[own] = np.where(one_hot, ColumnKind.ONE_HOT, ColumnKind.NUMERIC)
        table.features[own] = np.where(one_hot, features, self._first_numeric + features)
        table.one_hot[own], table.rsm_names[own] = one_hot, features + one_hot * _ONE_HOT_NAMES
        table.locations[:, own, 0], table.locations[:, own, 1] = self._addresses, 1

    def batches(self, first: int, permutation: int) -> list[ColumnBatch]:
        own = self._groups[permutation:][:1] if len(self._groups) > 1 else self._groups
        return [ColumnBatch(groups, first + self._searched.start, len(self._searched), permutation) for groups in own]

    def candidate(self, column: int, bin: int) -> Candidate:
        feature, _, one_hot, section, _ = self._columns[column]
        if one_hot:
            return Candidate(OneHotSplit(feature, bin), bin)
        return Candidate(FloatSplit(feature, float(self._borders[feature][section * BORDERS_PER_BYTE + bin])), bin)

    def column_of(self, split: Split) -> int | None:
        if isinstance(split, CtrSplit):
            return None
        if isinstance(split, OneHotSplit):
            return self._numbers.get((True, split.feature, 0))
        border = int(self._borders[split.feature].searchsorted(np.float32(split.border)))
        return self._numbers.get((False, split.feature, border // BORDERS_PER_BYTE))


def build_indexes(
    backend: Backend, features: QuantizedFeatures, one_hot: Sequence[int], learn_count: int, share: Share = WHOLE
) -> list[CompressedIndex]:
    """Index the features that are the same on every permutation, and then the estimated ones that see the target.

    Columns under a monotone constraint are scored by a kernel of their own, so they get an index of their own. They
    stay out of tree CTRs, whose statistics could move either way with them. So do those that see the target, since a
    row's key would then depend on the permutation.
    """
    indexes = []
    for versions, own_one_hot, combines in ([features], one_hot, True), (features.by_permutation(), (), False):
        columns = index_columns(versions[0], own_one_hot) if versions else []
        for constrained in (False, True):
            if own := [column for column in columns if bool(column.direction) == constrained]:
                indexes.append(
                    CompressedIndex(backend, versions, own, learn_count, share, combines and not constrained)
                )
    return indexes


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


def _column_groups(backend: Backend, columns: Sequence[_Column], bins: Sequence[Array], rows: int) -> ColumnGroups:
    """Lay the columns out for histograms. There are as few groups as will do, all as narrow as they can be."""
    groups = -(-len(columns) // _WIDEST_GROUP)
    width = -(-len(columns) // (4 * groups)) * 4
    padded = [*columns, *[_Column(0, 1)] * (groups * width - len(columns))]
    features, bin_counts, one_hot, sections, directions = np.array(padded, np.int64).T
    return ColumnGroups(
        bins=backend.group_columns(bins, (groups, rows, width)),
        slots=np.arange(groups, dtype=np.int32),
        offsets=cell_offsets(bin_counts),
        one_hot=one_hot.astype(np.bool_),
        names=(features + one_hot * _ONE_HOT_NAMES + (sections << _SECTION_SHIFT)).astype(np.uint64),
        directions=directions.astype(np.int32) if directions.any() else None,
    )
