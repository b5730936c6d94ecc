"""Linear maps of vectors. Finding one uses LAPACK; applying one does not, so a model scores alike everywhere."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.vectors import Vectors
from gpu_core.jit import kernel

SAMPLED_ROWS = 20_000
_FARTHEST = 1e15  # Squares of this still add up in float32.


class Projection(NamedTuple):
    centre: NDArray[np.float64]  # [length]
    axes: NDArray[np.float64]  # [length, coordinates]

    def of(self, vectors: Vectors) -> NDArray[np.float32]:
        """[rows, coordinates]"""
        return project(vectors.values, self.centre, self.axes)


def principal_axes(learn: Vectors, most: int) -> Projection:
    """The directions in which the vectors vary most, scaled so that the mean squared distance from the centre is 1."""
    sample = learn.values[evenly(np.flatnonzero(learn.present), SAMPLED_ROWS)].astype(np.float64)
    centre = sample.mean(axis=0)
    sample -= centre
    if len(sample) < len(centre):  # Then the rows span all that there is, and their product is the smaller.
        _, spreads, rotation = np.linalg.svd(sample, full_matrices=False)
        variances, axes = spreads**2, rotation.T
    else:
        variances, axes = (each[..., ::-1] for each in np.linalg.eigh(sample.T @ sample))
    return Projection(centre, np.ascontiguousarray(axes[:, :most] / (np.sqrt(variances.sum() / len(sample)) or 1.0)))


def evenly(rows: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


@kernel
def project(values: NDArray[np.float32], centre: NDArray[np.float64], axes: NDArray[np.float64]) -> NDArray[np.float32]:
    """`(values - centre) @ axes`, added up in one order."""
    projected, sums = np.empty((len(values), axes.shape[1]), np.float32), np.empty(axes.shape[1])
    for row in range(len(values)):
        sums[:] = 0.0
        for component in range(len(centre)):
            centred = values[row, component] - centre[component]
            for axis in range(len(sums)):
                sums[axis] += centred * axes[component, axis]
        for axis in range(len(sums)):
            projected[row, axis] = min(max(sums[axis], -_FARTHEST), _FARTHEST)
    return projected
