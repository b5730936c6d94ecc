"""The numeric and one-hot columns of one shard, a byte a value, stored once for all permutations.

They are kept in two layouts. Applying a split reads one column of many rows; a histogram reads all columns of
scattered rows, so there up to 32 columns of a row share a cache line.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Backend, BinTest, ColumnGroups
from gpu_core.data.quantization import QuantizedFeatures
from gpu_core.model.structure import FloatSplit, OneHotSplit
from gpu_core.trees.candidates import Batch, Choice, cell_offsets

_WIDEST_GROUP = 32
_TRANSPOSED_AT_ONCE = 4096
# Keeps the names of one-hot columns apart from those of numeric ones.
_ONE_HOT_NAMES = 1 << 32


class CompressedIndex:
    def __init__(
        self,
        backend: Backend,
        features: QuantizedFeatures,
        one_hot: Sequence[int],
        rows: slice | NDArray[np.int64],
        learn_count: int,
    ) -> None:
        """`rows` picks the shard's rows from `features`; the first `learn_count` of them are learn rows."""
        self._borders = features.borders
        self._numeric = [feature for feature, borders in enumerate(features.borders) if len(borders)]
        self._one_hot = list(one_hot)
        columns = [features.bins[feature][rows] for feature in self._numeric]
        columns += [features.codes[feature][rows] for feature in one_hot]
        on_device = [backend.upload(column[:, None]) for column in columns]
        self._numeric_bins = dict(zip(self._numeric, on_device, strict=False))
        self._one_hot_bins = dict(zip(one_hot, on_device[len(self._numeric) :], strict=True))

        bin_counts = [len(features.borders[feature]) + 1 for feature in self._numeric]
        # A column's last bin has no split, so one-hot columns get a spare; but two values have just one split.
        cardinalities = [features.space.categorical[feature].cardinality for feature in one_hot]
        bin_counts += [cardinality + (cardinality > 2) for cardinality in cardinalities]
        self.batches = [self._batch(backend, columns, bin_counts, learn_count)] if columns else []

    def test(self, split: FloatSplit | OneHotSplit) -> BinTest:
        if isinstance(split, FloatSplit):
            bin = int(self._borders[split.feature].searchsorted(np.float32(split.border)))
            return BinTest(self._numeric_bins[split.feature], 0, bin + 1, 255)
        return BinTest(self._one_hot_bins[split.feature], 0, split.code, split.code)

    def _batch(self, backend: Backend, columns: list[NDArray[np.uint8]], bin_counts: list[int], rows: int) -> Batch:
        grouped = _by_rows(columns, rows)
        padding = grouped.shape[0] * grouped.shape[2] - len(columns)
        names = np.array([*self._numeric, *(_ONE_HOT_NAMES + f for f in self._one_hot), *[0] * padding], np.uint64)
        groups = ColumnGroups(
            bins=backend.upload(grouped),
            slots=np.arange(len(grouped), dtype=np.int32),
            offsets=cell_offsets(bin_counts + [1] * padding),
            one_hot=names >= _ONE_HOT_NAMES,
            names=names,
        )
        # A bound method would make a cycle, and keep the bins alive after training.
        choice = partial(_choice, self._borders, self._numeric, self._one_hot)
        return Batch("index", groups, choice, features=names, table_sizes=np.zeros(len(names), np.int64))


def _choice(
    borders: Sequence[NDArray[np.float32]], numeric: list[int], one_hot: list[int], column: int, bin: int
) -> Choice:
    if column < len(numeric):
        feature = numeric[column]
        return Choice(FloatSplit(feature, float(borders[feature][bin])), bin)
    return Choice(OneHotSplit(one_hot[column - len(numeric)], bin), bin)


def _by_rows(columns: list[NDArray[np.uint8]], rows: int) -> NDArray[np.uint8]:
    """[groups, rows, width], in as few groups as will do, all as narrow as they can be."""
    groups = -(-len(columns) // _WIDEST_GROUP)
    width = -(-len(columns) // (4 * groups)) * 4
    grouped = np.zeros((groups, rows, width), np.uint8)
    for start in range(0, rows, _TRANSPOSED_AT_ONCE):
        stop = min(start + _TRANSPOSED_AT_ONCE, rows)
        for position, column in enumerate(columns):
            grouped[position // width, start:stop, position % width] = column[start:stop]
    return grouped
