"""Linear discriminant analysis of embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.table import InputColumn
from gpu_core.data.vectors import Vectors
from gpu_core.estimators.interface import Estimator, EstimatorTarget, Outputs, class_width, margins
from gpu_core.estimators.moments import Moments, scores_along, without_lone_classes
from gpu_core.estimators.projection import Projection, principal_axes

_LDA_COORDINATES = 256
_LDA_GROWTH = (
    1.1  # Along a permutation, the discriminants are fitted again each time the rows have grown by this factor.
)


@dataclass(frozen=True, eq=False)
class LDA(Estimator[Vectors]):
    """The projection on each class's discriminant. Unlike eigenvectors, those keep their meaning as rows are added."""

    name = "LDA"
    reads = "embedding"
    layout: ClassVar = {"centre": ("f8", "d"), "directions": ("f8", "dk"), "offsets": ("f8", "k")}

    centre: NDArray[np.float64]
    directions: NDArray[np.float64]
    offsets: NDArray[np.float64]

    @classmethod
    def fit(cls, column: InputColumn, learn: Vectors, target: EstimatorTarget, size: int) -> Self | None:
        learn = without_lone_classes(learn, target)
        if not learn.present.any():
            return None
        projection = principal_axes(learn, _LDA_COORDINATES)
        moments = Moments(projection.axes.shape[1], target.class_count)
        moments.add(projection.of(learn)[learn.present], target.classes[learn.present])
        directions, offsets = moments.discriminants()
        return cls(column, projection.centre, projection.axes @ directions, offsets)

    @property
    def width(self) -> int:
        return class_width(len(self.offsets))

    def compute(self, cells: Vectors) -> Outputs:
        scores = Projection(self.centre, self.directions).of(cells) + self.offsets
        return np.where(cells.present, margins(scores), np.nan)

    def along(self, learn: Vectors, target: EstimatorTarget, orders: NDArray[np.uint32]) -> Iterator[Outputs]:
        points = principal_axes(learn, _LDA_COORDINATES).of(learn)
        return scores_along(points.__getitem__, Moments.discriminants, learn.present, target, orders, _LDA_GROWTH)

    def is_sound(self) -> bool:
        return len(self.centre) == self.column.length and len(self.offsets) > 1
