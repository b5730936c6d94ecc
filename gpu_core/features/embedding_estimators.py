"""The default feature estimators of embeddings, LDA and RBF. Unlike `neighbours.KNN`, they store no learn row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Singles
from gpu_core.features.estimator import EstimatorTarget, FeatureEstimator, Outputs, class_width, margins
from gpu_core.features.vectors import SAMPLED_ROWS, Projection, Vectors, principal_axes, project, spaced_sample
from gpu_core.jit import kernel
from gpu_core.tables.rows import InputColumn

Points = NDArray[np.floating[Any]]  # [rows, coordinates], centred
LinearModel = tuple[NDArray[np.float64], NDArray[np.float64]]  # weights [coordinates, classes], and offsets

# Along a permutation, a linear model is fitted again each time that the rows have grown by this factor.
_LDA_GROWTH = 1.1
_RBF_GROWTH = 1.2

_LDA_COORDINATES = 256
_LDA_LEAST_SHRINKAGE = 0.02

_RBF_COORDINATES = 64
_RBF_BANDWIDTH = 8.0  # In median squared distances from a row to its centroid.
_RBF_PENALTY = 0.005  # In the squared distance of a typical row's similarities from their mean.
_RBF_BATCH_ROWS = 4096
_KMEANS_ROUNDS = 10
_SMALLEST_CLUSTER = 5


@dataclass(frozen=True, eq=False)
class LDA(FeatureEstimator[Vectors]):
    """Linear discriminant analysis: each class's margin by its discriminant.

    Unlike eigenvectors, the discriminants keep their meaning as rows are added.
    """

    name = "LDA"
    reads = "embedding"
    layout: ClassVar = {"centre": ("f8", "d"), "directions": ("f8", "dk"), "offsets": ("f8", "k")}

    centre: NDArray[np.float64]
    directions: NDArray[np.float64]
    offsets: NDArray[np.float64]

    @classmethod
    def fit(cls, column: InputColumn, learn: Vectors, target: EstimatorTarget, size: int) -> Self | None:
        learn = _without_lone_classes(learn, target)
        if not learn.present.any():
            return None
        projection = principal_axes(learn, _LDA_COORDINATES)
        moments = _Moments(projection.axes.shape[1], target.class_count)
        moments.add(projection.apply(learn)[learn.present], target.classes[learn.present])
        directions, offsets = moments.discriminants()
        return cls(column, projection.centre, projection.axes @ directions, offsets)

    @property
    def width(self) -> int:
        return class_width(len(self.offsets))

    def compute(self, values: Vectors) -> Outputs:
        scores = Projection(self.centre, self.directions).apply(values) + self.offsets
        return np.where(values.present, margins(scores), np.nan)

    def compute_ordered(
        self, learn: Vectors, target: EstimatorTarget, permutations: NDArray[np.uint32]
    ) -> Iterator[Outputs]:
        points = principal_axes(learn, _LDA_COORDINATES).apply(learn)
        return _ordered_margins(
            points.__getitem__, _Moments.discriminants, learn.present, target, permutations, _LDA_GROWTH
        )

    def is_consistent(self) -> bool:
        return len(self.centre) == self.column.length and len(self.offsets) > 1


@dataclass(frozen=True, eq=False)
class RBF(FeatureEstimator[Vectors]):
    """A radial basis function network: each class's margin by a vector's similarities to centroids.

    It is local, as nearest neighbours are, but keeps no row. K-means, which sees no label, finds centroids of several
    rows each. Ridge regression then scores each class from the similarities.
    """

    name = "RBF"
    reads = "embedding"
    layout: ClassVar = {
        "centre": ("f8", "d"),
        "axes": ("f8", "dc"),
        "centroids": ("f4", "cm"),
        "mean_similarities": ("f8", "m"),
        "penalty": ("f8", ""),
        "weights": ("f8", "mk"),
        "offsets": ("f8", "k"),
    }

    centre: NDArray[np.float64]
    axes: NDArray[np.float64]  # scaled so that the bandwidth is 1
    centroids: Singles  # [coordinates, centroids]
    mean_similarities: NDArray[np.float64]
    penalty: NDArray[np.float64]
    weights: NDArray[np.float64]
    offsets: NDArray[np.float64]

    @classmethod
    def fit(cls, column: InputColumn, learn: Vectors, target: EstimatorTarget, size: int) -> Self | None:
        learn = _without_lone_classes(learn, target)
        if len(rows := np.flatnonzero(learn.present)) < _SMALLEST_CLUSTER:
            return None
        centre, axes = principal_axes(learn, _RBF_COORDINATES)
        sample = project(learn.values[spaced_sample(rows, SAMPLED_ROWS)], centre, axes)
        centroids = _cluster(sample, size)
        radius = (
            _RBF_BANDWIDTH * max(float(np.median(_squared_distances(sample, centroids).min(axis=1))), 1e-6)
        ) ** 0.5
        axes, centroids = axes / radius, centroids / radius
        sampled = _similarities(sample / radius, centroids)
        mean = sampled.mean(axis=0, dtype=np.float64)
        penalty = _RBF_PENALTY * max(float(sampled.var(axis=0).sum()), 1e-6)
        moments = _Moments(len(mean), target.class_count)
        for batch in np.array_split(rows, len(rows) // _RBF_BATCH_ROWS + 1):
            points = project(learn.values[batch], centre, axes)
            moments.add(_similarities(points, centroids) - mean, target.classes[batch])
        return cls(column, centre, axes, centroids, mean, np.array(penalty), *moments.ridge(penalty))

    @property
    def width(self) -> int:
        return class_width(len(self.offsets))

    def compute(self, values: Vectors) -> Outputs:
        batches = np.array_split(Projection(self.centre, self.axes).apply(values), len(values) // _RBF_BATCH_ROWS + 1)
        scores = [
            project(_similarities(each, self.centroids), self.mean_similarities, self.weights) for each in batches
        ]
        return np.where(values.present, margins(np.concatenate(scores) + self.offsets), np.nan)

    def compute_ordered(
        self, learn: Vectors, target: EstimatorTarget, permutations: NDArray[np.uint32]
    ) -> Iterator[Outputs]:
        points = Projection(self.centre, self.axes).apply(learn)
        return _ordered_margins(
            lambda rows: _similarities(points[rows], self.centroids) - self.mean_similarities,
            lambda moments: moments.ridge(float(self.penalty)),
            learn.present,
            target,
            permutations,
            _RBF_GROWTH,
        )

    def is_consistent(self) -> bool:
        return len(self.centre) == self.column.length and len(self.offsets) > 1


class _Moments:
    """The sums that a linear model is solved from: each class's count and sum of points, and the cross products."""

    def __init__(self, coordinates: int, class_count: int) -> None:
        self._counts = np.zeros(class_count)
        self._sums = np.zeros((class_count, coordinates))
        self._products = np.zeros((coordinates, coordinates))

    def add(self, points: Points, classes: NDArray[np.int32]) -> None:
        wide = points.astype(np.float64, copy=False)
        np.add.at(self._counts, classes, 1)
        np.add.at(self._sums, classes, wide)
        self._products += wide.T @ wide

    def discriminants(self) -> LinearModel:
        """The linear discriminants: the log-odds of normal classes that share one covariance.

        The covariance is shrunk towards a sphere, the more so the fewer the rows, and a class's mean towards the
        centre.
        """
        rows, size = self._counts.sum(), len(self._products)
        means = self._sums / (self._counts[:, None] + 1)
        within = (self._products - means.T @ self._sums) / max(rows, 1)
        shrinkage = max(_LDA_LEAST_SHRINKAGE, size / (size + rows))
        directions = np.linalg.solve((1 - shrinkage) * within + shrinkage * np.eye(size) / size, means.T)
        return directions, np.log(self._counts + 1) - (means.T * directions).sum(axis=0) / 2

    def ridge(self, penalty: float) -> LinearModel:
        """Ridge regression of each class's indicator, starting from the class's share of the rows."""
        shares = self._counts / max(self._counts.sum(), 1)
        residuals = self._sums.T - np.outer(self._sums.sum(axis=0), shares)
        return np.linalg.solve(self._products + penalty * np.eye(len(residuals)), residuals), shares


def _ordered_margins(
    points_of: Callable[[NDArray[np.uint32]], Points],
    solve: Callable[[_Moments], LinearModel],
    present: NDArray[np.bool_],
    target: EstimatorTarget,
    permutations: NDArray[np.uint32],
    growth: float,
) -> Iterator[Outputs]:
    """For each permutation, the rows' margins under a linear model of earlier rows.

    The model is fitted again each time that those rows have grown by the factor `growth`.
    """
    for order in permutations:
        ordered, moments = order[present[order]], _Moments(points_of(order[:1]).shape[1], target.class_count)
        scores, start = np.zeros((len(present), target.class_count)), 0
        while start < len(ordered):
            rows = ordered[start : int(start * growth) + 1]
            points, (weights, offsets) = points_of(rows), solve(moments)
            scores[rows] = points @ weights + offsets
            moments.add(points, target.classes[rows])
            start += len(rows)
        yield np.where(present, margins(scores), np.nan)


def _without_lone_classes(learn: Vectors, target: EstimatorTarget) -> Vectors:
    """Mark a vector as missing if it is its class's only one, since the class's weights would give it away."""
    sizes = np.bincount(target.classes[learn.present], minlength=target.class_count)
    return Vectors(learn.values, learn.present & (sizes[target.classes] >= target.least_rows))


def _cluster(points: Singles, most: int) -> Singles:
    """K-means' centroids, [coordinates, centroids]. Each is the mean of `_SMALLEST_CLUSTER` points or more."""
    centroids = points[spaced_sample(np.arange(len(points)), min(most, len(points) // _SMALLEST_CLUSTER))].T.copy()
    for done in count(1):
        nearest = _squared_distances(points, centroids).argmin(axis=1)
        sizes = np.bincount(nearest)
        # The least size rises by rounds, so that a small cluster can first take over the points of smaller ones.
        kept = sizes >= min(done, _SMALLEST_CLUSTER)
        centroids = np.array([np.bincount(nearest, axis)[kept] / sizes[kept] for axis in points.T], np.float32)
        if done >= _KMEANS_ROUNDS and kept.all():
            break
    return centroids


def _similarities(points: Singles, centroids: Singles) -> Singles:
    """The rational quadratic kernel. Unlike the Gaussian it needs no `exp`, whose bits differ between machines."""
    nearness: Singles = np.reciprocal(_squared_distances(points, centroids) + np.float32(1))
    return nearness * nearness


@kernel
def _squared_distances(points: Singles, centroids: Singles) -> Singles:
    """[points, centroids], from points [points, coordinates] and centroids [coordinates, centroids]."""
    distances = np.zeros((len(points), centroids.shape[1]), np.float32)
    for row in range(len(points)):
        sums = distances[row]
        for axis in range(len(centroids)):
            own, others = points[row, axis], centroids[axis]
            for centroid in range(len(sums)):
                sums[centroid] += (others[centroid] - own) * (others[centroid] - own)
    return distances
