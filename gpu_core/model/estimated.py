"""A scorer's columns of bins that come from one estimator."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import NumericFeature
from gpu_core.estimators.interface import Cells, EstimatedFeature, Estimator

_Column = tuple[int, NDArray[np.float32]]  # its number, and its borders


class EstimatedColumns:
    def __init__(self, estimator: Estimator[Any], columns: list[tuple[EstimatedFeature, _Column]]) -> None:
        self.column = estimator.column.name
        self._estimator = estimator
        # A bag of words has hundreds of columns of one border each, and one comparison fills them all.
        single = [(feature.output, number, borders) for feature, (number, borders) in columns if len(borders) == 1]
        self._outputs, self._numbers = (np.array([each[field] for each in single], np.intp) for field in (0, 1))
        self._borders = np.array([borders for _, _, borders in single], np.float32).reshape(-1, 1)
        self._others = [(feature, column) for feature, column in columns if len(column[1]) > 1]

    @classmethod
    def by_estimator(cls, numeric: Iterable[tuple[NumericFeature, list[_Column]]]) -> list["EstimatedColumns"]:
        grouped: dict[Estimator[Any], list[tuple[EstimatedFeature, _Column]]] = {}
        for feature, columns in numeric:
            if isinstance(feature, EstimatedFeature):
                grouped.setdefault(feature.estimator, []).extend((feature, column) for column in columns)
        return [cls(*group) for group in grouped.items()]

    def write_bins(self, cells: Cells, bins: NDArray[np.uint8]) -> None:
        """Fill these columns of `bins` [columns, rows]."""
        outputs = self._estimator.compute(cells)
        bins[self._numbers] = outputs[self._outputs].astype(np.float32) > self._borders
        for feature, (number, borders) in self._others:
            feature.write_bins(outputs[feature.output].astype(np.float64), borders, bins[number])
