"""A radial basis function network on an embedding. It is local, as nearest neighbours are, but keeps no row.

K-means, which sees no label, finds centroids of several rows each. Ridge regression then scores each class from a
vector's similarities to them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.table import InputColumn
from gpu_core.data.vectors import Vectors
from gpu_core.estimators.interface import Estimator, EstimatorTarget, Outputs, class_width, margins
from gpu_core.estimators.moments import Moments, scores_along, without_lone_classes
from gpu_core.estimators.projection import SAMPLED_ROWS, Projection, evenly, principal_axes, project
from gpu_core.jit import kernel

Floats = NDArray[np.float32]

SMALLEST_CLUSTER = 5
_RBF_COORDINATES = 64
_KMEANS_ROUNDS = 10
_BANDWIDTH = 8.0  # In median squared distances from a row to its centroid.
_PENALTY = 0.005  # In the squared distance of a typical row's similarities from their mean.
_RBF_GROWTH = 1.2
_BATCH_ROWS = 4096


@dataclass(frozen=True, eq=False)
class RBF(Estimator[Vectors]):
    """Each class's lead in a least-squares fit of the classes to the similarities."""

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
    centroids: Floats  # [coordinates, centroids]
    mean_similarities: NDArray[np.float64]
    penalty: NDArray[np.float64]
    weights: NDArray[np.float64]
    offsets: NDArray[np.float64]

    @classmethod
    def fit(cls, column: InputColumn, learn: Vectors, target: EstimatorTarget, size: int) -> Self | None:
        learn = without_lone_classes(learn, target)
        if len(rows := np.flatnonzero(learn.present)) < SMALLEST_CLUSTER:
            return None
        centre, axes = principal_axes(learn, _RBF_COORDINATES)
        sample = project(learn.values[evenly(rows, SAMPLED_ROWS)], centre, axes)
        centroids = _cluster(sample, size)
        radius = (_BANDWIDTH * max(float(np.median(_squared_distances(sample, centroids).min(axis=1))), 1e-6)) ** 0.5
        axes, centroids = axes / radius, centroids / radius
        sampled = _similarities(sample / radius, centroids)
        mean = sampled.mean(axis=0, dtype=np.float64)
        penalty = _PENALTY * max(float(sampled.var(axis=0).sum()), 1e-6)
        moments = Moments(len(mean), target.class_count)
        for batch in np.array_split(rows, len(rows) // _BATCH_ROWS + 1):
            points = project(learn.values[batch], centre, axes)
            moments.add(_similarities(points, centroids) - mean, target.classes[batch])
        return cls(column, centre, axes, centroids, mean, np.array(penalty), *moments.ridge(penalty))

    @property
    def width(self) -> int:
        return class_width(len(self.offsets))

    def compute(self, cells: Vectors) -> Outputs:
        batches = np.array_split(Projection(self.centre, self.axes).of(cells), len(cells) // _BATCH_ROWS + 1)
        scores = [
            project(_similarities(each, self.centroids), self.mean_similarities, self.weights) for each in batches
        ]
        return np.where(cells.present, margins(np.concatenate(scores) + self.offsets), np.nan)

    def along(self, learn: Vectors, target: EstimatorTarget, orders: NDArray[np.uint32]) -> Iterator[Outputs]:
        points = Projection(self.centre, self.axes).of(learn)
        return scores_along(
            lambda rows: _similarities(points[rows], self.centroids) - self.mean_similarities,
            lambda moments: moments.ridge(float(self.penalty)),
            learn.present,
            target,
            orders,
            _RBF_GROWTH,
        )

    def is_sound(self) -> bool:
        return len(self.centre) == self.column.length and len(self.offsets) > 1


def _cluster(points: Floats, most: int) -> Floats:
    """K-means' centroids, [coordinates, centroids]. Each is the mean of `SMALLEST_CLUSTER` points or more."""
    centroids = points[evenly(np.arange(len(points)), min(most, len(points) // SMALLEST_CLUSTER))].T.copy()
    for done in count(1):
        nearest = _squared_distances(points, centroids).argmin(axis=1)
        sizes = np.bincount(nearest)
        # The bar rises by rounds, so that a small cluster can first take over the points of smaller ones.
        kept = sizes >= min(done, SMALLEST_CLUSTER)
        centroids = np.array([np.bincount(nearest, axis)[kept] / sizes[kept] for axis in points.T], np.float32)
        if done >= _KMEANS_ROUNDS and kept.all():
            break
    return centroids


def _similarities(points: Floats, centroids: Floats) -> Floats:
    """The rational quadratic kernel. Unlike the Gaussian it needs no `exp`, whose bits differ between machines."""
    nearness: Floats = np.reciprocal(_squared_distances(points, centroids) + np.float32(1))
    return nearness * nearness


@kernel
def _squared_distances(points: Floats, centroids: Floats) -> Floats:
    """[points, centroids], from points [points, coordinates] and centroids [coordinates, centroids]."""
    distances = np.zeros((len(points), centroids.shape[1]), np.float32)
    for row in range(len(points)):
        sums = distances[row]
        for axis in range(len(centroids)):
            own, others = points[row, axis], centroids[axis]
            for centroid in range(len(sums)):
                sums[centroid] += (others[centroid] - own) * (others[centroid] - own)
    return distances
