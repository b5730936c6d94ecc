"""How much each candidate's gain counts under `feature_weights`."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.compressed_index import ONE_HOT_NAMES
from gpu_core.data.features import FeatureSpace
from gpu_core.model.structure import Tensor
from gpu_core.trees.candidates import Batch


class FeatureWeights:
    def __init__(self, by_column: Mapping[str, float], space: FeatureSpace) -> None:
        self._numeric = [by_column.get(feature.column, 1.0) for feature in space.numeric]
        self._categorical = [by_column.get(feature.column, 1.0) for feature in space.categorical]

    def of(self, batch: Batch) -> NDArray[np.float64]:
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
