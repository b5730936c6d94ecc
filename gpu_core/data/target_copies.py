"""Finding features that are the target under another name."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import NumericFeature
from gpu_core.data.quantization import Codes, QuantizedFeatures, write_bins

# In fewer rows than this, an honest feature may match the target by luck.
_FEWEST_ROWS = 30
# This many rows, spread over the table, acquit nearly every feature and spare it a pass over the rest.
_SAMPLE_ROWS = 500


def target_copy_warnings(features: QuantizedFeatures, targets: NDArray[np.float64]) -> tuple[str, ...]:
    """`targets` [T, rows] start with the learn rows, and for a classifier hold the numbers of their classes."""
    if features.learn_count < _FEWEST_ROWS:
        return ()
    varied = (target for target in targets[:, : features.learn_count] if target.min() < target.max())
    return tuple(
        f"Column {name!r} copies the target in every learn row. If it is not known before the target is, "
        "add it to ignored_features."
        for name in sorted({name for target in varied for name in _copies(features, target)})
    )


def _copies(features: QuantizedFeatures, target: NDArray[np.float64]) -> Iterator[str]:
    passes = (slice(0, len(target), max(len(target) // _SAMPLE_ROWS, 1)), slice(len(target)))
    for feature, borders, bins in zip(features.space.numeric, features.borders, features.bins, strict=True):
        if all(_renames(bins[rows], target[rows]) for rows in passes) or all(
            _bins_alike(feature, borders, bins[rows], target[rows]) for rows in passes
        ):
            yield feature.column
    for categorical, codes in zip(features.space.categorical, features.codes, strict=True):
        # An id also has one target for each of its values.
        if 2 * categorical.cardinality <= len(target) and all(_renames(codes[rows], target[rows]) for rows in passes):
            yield categorical.column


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
