"""How much each candidate's gain counts under `feature_weights`.

A calendar part that does not recur in the learn rows counts nothing.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gpu_core.candidates.batches import ColumnBatch
from gpu_core.candidates.compressed_index import ONE_HOT_NAMES
from gpu_core.features.dates import recurs
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.model.trees import Tensor


class FeatureWeights:
    """The weight of each numeric and categorical feature, from weights by the name of a table's column."""

    def __init__(self, by_column: Mapping[str, float], features: QuantizedFeatures) -> None:
        space = features.space
        self._numeric = [by_column.get(feature.column, 1.0) for feature in space.numeric]
        for number, feature in enumerate(space.numeric):
            bounds = features.profile[feature.column].bounds if feature.part else None
            if bounds and len(features.borders[number]) and not recurs(feature.part, *bounds):
                self._numeric[number] = 0.0
        self._categorical = [by_column.get(feature.column, 1.0) for feature in space.categorical]

    @property
    def differ_from_one(self) -> bool:
        return any(weight != 1 for weight in self._numeric + self._categorical)

    def of(self, batch: ColumnBatch) -> NDArray[np.float64]:
        """Each column's weight. A combination's is the product of its features'."""
        if batch.tensors:
            weights = np.array([self._of_tensor(tensor) for tensor in batch.tensors])
            return weights.repeat(len(batch.features) // len(weights))
        numbers = batch.features.astype(np.int64)
        numbers[numbers >= ONE_HOT_NAMES] += len(self._numeric) - ONE_HOT_NAMES
        return np.array(self._numeric + self._categorical)[numbers]

    def _of_tensor(self, tensor: Tensor) -> float:
        categorical = sorted({*tensor.categories, *(split.feature for split in tensor.one_hot_splits)})
        numeric = sorted({split.feature for split in tensor.float_splits})
        return math.prod([*(self._categorical[each] for each in categorical), *(self._numeric[n] for n in numeric)])
