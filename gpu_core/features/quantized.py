"""Quantized rows, as training reads them: a bin for each number, and a code for each category."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.estimator import EstimatedFeature, FeatureEstimator, Outputs, read_estimator_input
from gpu_core.features.profiles import ColumnProfile
from gpu_core.features.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.features.space import FeatureSpace, NumericFeature
from gpu_core.tables.rows import Rows

Codes = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True)
class QuantizedFeatures:
    """The bins and codes of the learn rows and then the eval rows, with the features and borders behind them.

    `bins[f] > k` exactly where `FloatSplit(f, borders[f][k])` is true.
    """

    space: FeatureSpace
    borders: tuple[NDArray[np.float32], ...]
    bins: Sequence[Codes]  # [rows] for each numeric feature: a byte each, or two if it may have more than 255 borders
    codes: Sequence[Codes]  # [rows] for each categorical feature, in the narrowest type that holds them
    learn_count: int
    profile: Mapping[str, ColumnProfile]  # of the learn rows, by column
    warnings: tuple[str, ...]
    directions: Mapping[int, int] = field(default_factory=dict)  # of the numeric features with a monotone constraint
    digest: bytes = b""  # of all the borders, bins and codes
    source: tuple[Rows, ...] = ()  # the learn and eval rows, if bins and codes are read from them on demand
    # [permutations, rows] for the numeric features that see the target. They are always held, and `bins` has the last.
    permuted: Mapping[int, NDArray[np.uint8]] = field(default_factory=dict)

    def without_rows(self) -> "QuantizedFeatures":
        """A copy with the features and borders, but no rows."""
        none = np.empty(0, np.uint8)
        bins, codes = (none,) * len(self.bins), (none,) * len(self.codes)
        permuted = {feature: each[:, :0] for feature, each in self.permuted.items()}
        return replace(self, bins=bins, codes=codes, learn_count=0, source=(), permuted=permuted)

    def by_permutation(self) -> list["QuantizedFeatures"]:
        """For each permutation, a copy with its bins of the features that see the target. Others have no borders."""
        none = np.empty(0, np.uint8)
        borders = tuple(each if feature in self.permuted else each[:0] for feature, each in enumerate(self.borders))
        by_feature = [dict(zip(self.permuted, bins, strict=True)) for bins in zip(*self.permuted.values(), strict=True)]
        return [
            replace(
                self, borders=borders, bins=[own.get(feature, none) for feature in range(len(borders))], permuted={}
            )
            for own in by_feature
        ]

    def in_memory(self) -> "QuantizedFeatures":
        """A copy that holds all its bins and codes, where this one may read them on demand."""
        return replace(self, bins=tuple(self.bins), codes=tuple(self.codes), source=())


def write_bins(feature: NumericFeature, x: NDArray[np.float64], borders: NDArray[np.float32], bins: Codes) -> None:
    """Set each bin to the number of `borders` below the value, however many there are."""
    if bins.itemsize == 1:
        feature.write_bins(x, borders, bins)
    else:
        bins[:] = borders.searchsorted(feature.values(x))


def read_on_demand(features: QuantizedFeatures, source: Sequence[Rows]) -> QuantizedFeatures:
    """The same features, with bins and codes that are computed from `source` whenever they are asked for.

    `source` is the learn rows, and the eval rows if there are any. Only the last columns read are kept.
    """
    space, borders = features.space, features.borders
    ends = np.cumsum([len(rows) for rows in source])

    @lru_cache(1)  # The parts of a date share their column, and the crosses of a pair theirs.
    def numbers(columns: tuple[str, ...], is_date: bool) -> list[list[NDArray[np.float64]]]:
        return [[(read_seconds if is_date else read_numbers)(rows, name) for name in columns] for rows in source]

    @lru_cache(1)
    def outputs(estimator: FeatureEstimator[Any]) -> Outputs:
        return np.hstack([estimator.compute(read_estimator_input(rows, estimator.column)) for rows in source])

    def bins(number: int) -> Codes:
        if number in features.permuted:
            last: Codes = features.permuted[number][-1]
            return last
        feature, binned = space.numeric[number], np.empty(ends[-1], np.min_scalar_type(len(borders[number])))
        if isinstance(feature, EstimatedFeature):
            write_bins(feature, outputs(feature.estimator)[feature.output].astype(np.float64), borders[number], binned)
            return binned
        for values, own in zip(
            numbers(feature.columns, feature.part is not None), np.split(binned, ends[:-1]), strict=True
        ):
            write_bins(feature, feature.select(*values), borders[number], own)
        return binned

    def codes(number: int) -> Codes:
        feature = space.categorical[number]
        return feature.join_codes(*(feature.codes(read_categories(rows, feature.column)) for rows in source))

    return replace(
        features,
        bins=_LazyColumns(len(space.numeric), bins),
        codes=_LazyColumns(len(space.categorical), codes),
        learn_count=len(source[0]),
        source=tuple(source),
    )


class _LazyColumns(Sequence[Codes]):
    """A sequence that calls `read` for an item each time that it is asked for."""

    def __init__(self, count: int, read: Callable[[int], Codes]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, feature: Any) -> Any:
        return self._read(range(self._count)[feature])
