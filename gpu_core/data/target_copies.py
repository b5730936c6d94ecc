"""Finding features that are the target under another name."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import CategoricalFeature, NumericFeature
from gpu_core.data.quantized import Codes, write_bins

# In fewer rows than this, an honest feature may match the target by luck.
_FEWEST_ROWS = 30
# This many rows, spread over the table, acquit nearly every feature and spare it a pass over the rest.
_SAMPLE_ROWS = 500


class TargetCopies:
    """Is shown the features one by one, as they are binned."""

    def __init__(self, targets: NDArray[np.float64]) -> None:
        """`targets` [T, learn rows] hold, for a classifier, the numbers of the classes."""
        count = targets.shape[1]
        self._targets = [target for target in targets if count >= _FEWEST_ROWS and target.min() < target.max()]
        self._passes = slice(0, count, max(count // _SAMPLE_ROWS, 1)), slice(count)
        self._found: set[str] = set()

    def check_bins(self, feature: NumericFeature, borders: NDArray[np.float32], bins: Codes) -> None:
        for target in self._targets:
            if self._is_renamed(bins, target) or all(
                _bins_alike(feature, borders, bins[rows], target[rows]) for rows in self._passes
            ):
                self._found.add(feature.column)

    def check_codes(self, feature: CategoricalFeature, codes: Codes) -> None:
        for target in self._targets:
            # An id also has one target for each of its values.
            if 2 * feature.cardinality <= len(target) and self._is_renamed(codes, target):
                self._found.add(feature.column)

    def warnings(self) -> Iterator[str]:
        for name in sorted(self._found):
            yield (
                f"Column {name!r} copies the target in every learn row. If it is not known before the target is, "
                "add it to ignored_features."
            )

    def _is_renamed(self, codes: Codes, target: NDArray[np.float64]) -> bool:
        return all(_renames(codes[rows], target[rows]) for rows in self._passes)


def _renames(codes: NDArray[Any], target: NDArray[np.float64]) -> bool:
    """Whether codes and targets pair off one to one."""
    by_code = np.full(int(codes.max()) + 1, np.nan)
    by_code[codes] = target
    met = by_code[~np.isnan(by_code)]
    # In a small table each row may have a bin to itself, and then pairs off with anything.
    return 2 * len(met) <= len(target) and bool((by_code[codes] == target).all()) and len(np.unique(met)) == len(met)


def _bins_alike(
    feature: NumericFeature, borders: NDArray[np.float32], bins: Codes, target: NDArray[np.float64]
) -> bool:
    """Whether the target, put in the feature's place, would fall in the same bins. Few bins would prove little."""
    target_bins = np.empty(len(target), bins.dtype)
    write_bins(feature, target, borders, target_bins)
    return len(borders) >= 10 and np.array_equal(target_bins, bins)
