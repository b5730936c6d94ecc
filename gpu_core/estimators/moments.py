"""Linear classifiers that need only sums over rows, and so can be fitted again cheaply as rows are added."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.vectors import Vectors
from gpu_core.estimators.interface import EstimatorTarget, Outputs, margins

Points = NDArray[np.floating[Any]]  # [rows, coordinates], centred
Linear = tuple[NDArray[np.float64], NDArray[np.float64]]  # weights [coordinates, classes], and offsets

_LEAST_SHRINKAGE = 0.02


class Moments:
    """Each class's count and sum of points, and the points' cross products."""

    def __init__(self, coordinates: int, class_count: int) -> None:
        self._counts = np.zeros(class_count)
        self._sums = np.zeros((class_count, coordinates))
        self._products = np.zeros((coordinates, coordinates))

    def add(self, points: Points, classes: NDArray[np.int32]) -> None:
        wide = points.astype(np.float64, copy=False)
        np.add.at(self._counts, classes, 1)
        np.add.at(self._sums, classes, wide)
        self._products += wide.T @ wide

    def discriminants(self) -> Linear:
        """The log-odds of normal classes of one covariance.

        That is drawn towards a sphere, the more so the fewer the rows, and a class's mean towards the centre.
        """
        rows, size = self._counts.sum(), len(self._products)
        means = self._sums / (self._counts[:, None] + 1)
        within = (self._products - means.T @ self._sums) / max(rows, 1)
        shrinkage = max(_LEAST_SHRINKAGE, size / (size + rows))
        directions = np.linalg.solve((1 - shrinkage) * within + shrinkage * np.eye(size) / size, means.T)
        return directions, np.log(self._counts + 1) - (means.T * directions).sum(axis=0) / 2

    def ridge(self, penalty: float) -> Linear:
        """Ridge regression of each class's indicator, starting from the class's share of the rows."""
        shares = self._counts / max(self._counts.sum(), 1)
        residuals = self._sums.T - np.outer(self._sums.sum(axis=0), shares)
        return np.linalg.solve(self._products + penalty * np.eye(len(residuals)), residuals), shares


def scores_along(
    points_of: Callable[[NDArray[np.uint32]], Points],
    solve: Callable[[Moments], Linear],
    present: NDArray[np.bool_],
    target: EstimatorTarget,
    orders: NDArray[np.uint32],
    growth: float,
) -> Iterator[Outputs]:
    """For each order, the rows' margins under a fit to earlier rows. It is renewed each time they grow by `growth`."""
    for order in orders:
        waiting, moments = order[present[order]], Moments(points_of(order[:1]).shape[1], target.class_count)
        scores, start = np.zeros((len(present), target.class_count)), 0
        while start < len(waiting):
            rows = waiting[start : int(start * growth) + 1]
            points, (weights, offsets) = points_of(rows), solve(moments)
            scores[rows] = points @ weights + offsets
            moments.add(points, target.classes[rows])
            start += len(rows)
        yield np.where(present, margins(scores), np.nan)


def without_lone_classes(learn: Vectors, target: EstimatorTarget) -> Vectors:
    """Mark a vector as missing if it is its class's only one, since the class's weights would give it away."""
    sizes = np.bincount(target.classes[learn.present], minlength=target.class_count)
    return Vectors(learn.values, learn.present & (sizes[target.classes] >= target.least_rows))
