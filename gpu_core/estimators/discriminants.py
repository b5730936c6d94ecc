"""Linear discriminant analysis of embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.table import InputColumn
from gpu_core.data.vectors import Vectors
from gpu_core.estimators.interface import Estimator, Lesson, Outputs, class_width, margins
from gpu_core.estimators.projection import Projection, principal_axes

_MOST_COORDINATES = 256
_LEAST_SHRINKAGE = 0.02
_GROWTH = 1.1  # Along a permutation, the discriminants are fitted again each time the rows have grown by this factor.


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
    def fit(cls, column: InputColumn, learn: Vectors, lesson: Lesson, size: int) -> Self:
        projection = principal_axes(learn, _MOST_COORDINATES)
        moments = _Moments(projection.axes.shape[1], lesson.class_count)
        moments.add(projection.of(learn)[learn.present], lesson.classes[learn.present])
        directions, offsets = moments.discriminants()
        return cls(column, projection.centre, projection.axes @ directions, offsets)

    @property
    def width(self) -> int:
        return class_width(len(self.offsets))

    def compute(self, cells: Vectors) -> Outputs:
        scores = Projection(self.centre, self.directions).of(cells) + self.offsets
        return np.where(cells.present, margins(scores), np.nan)

    def along(self, learn: Vectors, lesson: Lesson, orders: NDArray[np.uint32]) -> Iterator[Outputs]:
        points = principal_axes(learn, _MOST_COORDINATES).of(learn)
        for order in orders:
            waiting, moments = order[learn.present[order]], _Moments(points.shape[1], lesson.class_count)
            scores, start = np.zeros((len(learn), lesson.class_count)), 0
            while start < len(waiting):
                rows = waiting[start : int(start * _GROWTH) + 1]
                directions, offsets = moments.discriminants()
                scores[rows] = points[rows] @ directions + offsets
                moments.add(points[rows], lesson.classes[rows])
                start += len(rows)
            yield np.where(learn.present, margins(scores), np.nan)

    def is_sound(self) -> bool:
        return len(self.centre) == self.column.length and len(self.offsets) > 1


class _Moments:
    def __init__(self, coordinates: int, class_count: int) -> None:
        self._counts = np.zeros(class_count)
        self._sums = np.zeros((class_count, coordinates))
        self._products = np.zeros((coordinates, coordinates))

    def add(self, points: NDArray[np.float32], classes: NDArray[np.int32]) -> None:
        wide = points.astype(np.float64)
        np.add.at(self._counts, classes, 1)
        np.add.at(self._sums, classes, wide)
        self._products += wide.T @ wide

    def discriminants(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Directions [coordinates, classes] and offsets, which give the log-odds of normal classes of one covariance.

        That is drawn towards a sphere, the more so the fewer the rows, and a class's mean towards the centre.
        """
        rows, size = self._counts.sum(), len(self._products)
        means = self._sums / (self._counts[:, None] + 1)
        within = (self._products - means.T @ self._sums) / max(rows, 1)
        shrinkage = max(_LEAST_SHRINKAGE, size / (size + rows))
        directions = np.linalg.solve((1 - shrinkage) * within + shrinkage * np.eye(size) / size, means.T)
        return directions, np.log(self._counts + 1) - (means.T * directions).sum(axis=0) / 2
