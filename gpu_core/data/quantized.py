"""Rows as the trainer reads them: a bin for each number, and a code for each category."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.column_profiles import ColumnProfile
from gpu_core.data.features import FeatureSpace, NumericFeature
from gpu_core.data.table import Rows

Codes = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True)
class QuantizedFeatures:
    """The learn rows and then the eval rows. `bins[f] > k` exactly where `FloatSplit(f, borders[f][k])` is true."""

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

    def outline(self) -> "QuantizedFeatures":
        """The same features, of no rows."""
        none = np.empty(0, np.uint8)
        bins, codes = (none,) * len(self.bins), (none,) * len(self.codes)
        return replace(self, bins=bins, codes=codes, learn_count=0, profile={}, source=())

    def in_memory(self) -> "QuantizedFeatures":
        return replace(self, bins=tuple(self.bins), codes=tuple(self.codes), source=())


def write_bins(feature: NumericFeature, x: NDArray[np.float64], borders: NDArray[np.float32], bins: Codes) -> None:
    """Set each bin to the number of `borders` below the value, however many there are."""
    if bins.itemsize == 1:
        feature.write_bins(x, borders, bins)
    else:
        bins[:] = borders.searchsorted(feature.values(x))
