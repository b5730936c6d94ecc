"""How much each candidate's gain counts under `feature_weights`.

A calendar part that does not recur in the learn rows counts nothing.
"""

import math
from collections.abc import Mapping

import numpy as np

from gpu_core.features.dates import recurs
from gpu_core.features.quantized import QuantizedFeatures


class FeatureWeights:
    """The weight of each numeric and categorical feature, from weights by the name of a table's column."""

    def __init__(self, by_column: Mapping[str, float], features: QuantizedFeatures) -> None:
        space = features.space
        numeric = [math.prod(by_column.get(name, 1.0) for name in feature.columns) for feature in space.numeric]
        for number, feature in enumerate(space.numeric):
            bounds = features.profile[feature.column].bounds if feature.part else None
            if bounds and len(features.borders[number]) and not recurs(feature.part, *bounds):
                numeric[number] = 0.0
        categorical = [by_column.get(feature.column, 1.0) for feature in space.categorical]
        self.by_feature = np.array(categorical + numeric, np.float64)  # as `ColumnTable.features` numbers them
