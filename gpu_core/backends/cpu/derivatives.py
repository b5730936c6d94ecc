"""The derivatives that a tree is searched with."""

import numpy as np
from numba import prange

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.constants import MAGNITUDE_BUCKETS, MAGNITUDE_SHIFT, LossKind
from gpu_core.backends.cpu.arrays import TILE, share, u64
from gpu_core.backends.cpu.losses import evaluate_tile, load_tile
from gpu_core.exact import bits_of
from gpu_core.jit import kernel, parallel_kernel


@parallel_kernel
def compute_derivatives(
    loss: int,
    parameters: Floats,
    scores: Floats,
    score_start: int,
    targets: Floats,
    row_start: int,
    weight: Floats,
    newton: float,
    derivatives: Floats,
    start: int,
    magnitudes: Longs,
) -> None:
    """Each thread takes a run of the rows of `weight`, and counts into its own zeroed row of `magnitudes`."""
    for part in prange(len(magnitudes)):
        low, high = share(len(weight), np.int64(part), len(magnitudes))
        _derive_run(
            loss,
            parameters,
            scores,
            score_start + low,
            targets,
            row_start + low,
            weight[low:high],
            newton,
            derivatives,
            start + low,
            magnitudes[part],
        )


@kernel
def _derive_run(
    loss: int,
    parameters: Floats,
    scores: Floats,
    score_start: int,
    targets: Floats,
    row_start: int,
    weight: Floats,
    newton: float,
    derivatives: Floats,
    start: int,
    magnitudes: Longs,
) -> None:
    dimensions = len(scores)
    raw, gradient, hessian = np.empty((dimensions, TILE)), np.empty((dimensions, TILE)), np.empty((dimensions, TILE))
    y, norm = np.empty((len(targets), TILE)), np.empty(TILE)
    for first in range(0, len(weight), TILE):
        count = min(TILE, len(weight) - first)
        load_tile(scores, score_start + first, count, raw)
        load_tile(targets, row_start + first, count, y)
        evaluate_tile(loss, parameters, y, raw, count, np.bool_(False), norm, gradient, hessian)
        weights = weight[first:]
        norm[:] = 0.0
        for k in range(dimensions):
            out = derivatives[k, start + first :]
            for i in range(count):
                value = gradient[k, i] * weights[i]
                out[i] = value
                norm[i] += value * value
        for k in range(len(derivatives) - dimensions):
            out = derivatives[dimensions + k, start + first :]
            for i in range(count):
                curvature = hessian[k, i] * (1.0 - hessian[k, i]) if loss == LossKind.SOFTMAX else hessian[k, i]
                out[i] = (curvature if curvature < newton else newton) * weights[i] if newton else weights[i]
        for i in range(count):
            magnitudes[u64(bits_of(norm[i]) >> MAGNITUDE_SHIFT & (MAGNITUDE_BUCKETS - 1))] += 1
