"""Features that are read from their table, and binned, each time they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.quantized import Codes, QuantizedFeatures, write_bins
from gpu_core.data.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.data.table import Rows
from gpu_core.estimators.interface import EstimatedFeature, Estimator, Outputs, read_cells


class _OnDemand(Sequence[Codes]):
    def __init__(self, count: int, read: Callable[[int], Codes]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, feature: Any) -> Any:
        return self._read(range(self._count)[feature])


def reread(features: QuantizedFeatures, source: Sequence[Rows]) -> QuantizedFeatures:
    """The same features of these learn rows, and eval rows if there are any. Only the last column read is kept."""
    space, borders = features.space, features.borders
    ends = np.cumsum([len(rows) for rows in source])

    @lru_cache(1)  # The parts of a date share their column.
    def numbers(column: str, is_date: bool) -> list[NDArray[np.float64]]:
        return [(read_seconds if is_date else read_numbers)(rows, column) for rows in source]

    @lru_cache(1)
    def outputs(estimator: Estimator[Any]) -> Outputs:
        return np.hstack([estimator.compute(read_cells(rows, estimator.column)) for rows in source])

    def bins(number: int) -> Codes:
        if number in features.permuted:
            last: Codes = features.permuted[number][-1]
            return last
        feature, binned = space.numeric[number], np.empty(ends[-1], np.min_scalar_type(len(borders[number])))
        if isinstance(feature, EstimatedFeature):
            write_bins(feature, outputs(feature.estimator)[feature.output].astype(np.float64), borders[number], binned)
            return binned
        for values, own in zip(
            numbers(feature.column, feature.part is not None), np.split(binned, ends[:-1]), strict=True
        ):
            write_bins(feature, feature.select(values), borders[number], own)
        return binned

    def codes(number: int) -> Codes:
        feature = space.categorical[number]
        return feature.joined(*(feature.codes(read_categories(rows, feature.column)) for rows in source))

    return replace(
        features,
        bins=_OnDemand(len(space.numeric), bins),
        codes=_OnDemand(len(space.categorical), codes),
        learn_count=len(source[0]),
        source=tuple(source),
    )
