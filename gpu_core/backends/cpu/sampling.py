"""The Numba kernels of `contracts.sampling`: the loss's derivatives, and the bootstrap sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs, Words
from gpu_core.backends.constants import (
    MAGNITUDE_BUCKETS,
    MAGNITUDE_SHIFT,
    MVS_LEAST_PROBABILITY,
    POISSON_LARGEST_COUNT,
    BootstrapKind,
    LossKind,
)
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.cpu.losses import evaluate_tile, load_tile
from gpu_core.backends.cpu.primitives import TILE, share, u64
from gpu_core.exact import bits_of, exact_exp, exact_log, to_fixed
from gpu_core.jit import parallel_kernel, subroutine
from gpu_core.randomness import random_uniform

# The row of a member of `CpuSample`.
ROW_MASK = 0xFFFFFFFF


@dataclass(frozen=True)
class CpuSample:
    """The bootstrapped rows of one tree, kept grouped by node.

    Each thread owns a stretch of `members` from the draw on, and partitions only that, so a node is one run per thread:

        members   | 0 3 | 1 2 | 4 7 | 5 6 |      thread 0 drew rows 0-3, thread 1 rows 4-7
        node        0     1     0     1
    """

    statistics: Longs  # [capacity, statistics]
    members: NDArray[np.uint64]  # [capacity]: an index into `statistics` in the high half, the row in the low
    scratch: NDArray[np.uint64]  # [threads, the longest run + 1]
    runs: Longs  # [nodes, threads, 2]: where each run starts and ends in `members`

    @property
    def parts(self) -> int:
        return len(self.scratch)


@parallel_kernel
def compute_derivatives(
    part: int,
    parts: int,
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
    """Each thread takes a run of the rows of `weight`, and counts into its own row of `magnitudes`."""
    low, high = share(len(weight), part, parts)
    dimensions = len(scores)
    raw, gradient, hessian = np.empty((dimensions, TILE)), np.empty((dimensions, TILE)), np.empty((dimensions, TILE))
    y, norm = np.empty((len(targets), TILE)), np.empty(TILE)
    for first in range(low, high, TILE):
        count = min(TILE, high - first)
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
            magnitudes[part, u64(bits_of(norm[i]) >> MAGNITUDE_SHIFT & (MAGNITUDE_BUCKETS - 1))] += 1


@parallel_kernel
def draw_sample(
    part: int,
    parts: int,
    derivatives: Floats,
    start: int,
    rows: Words,
    dimensions: int,
    sampling: Sampling,
    first_counter: int,
    statistics: Longs,
    members: NDArray[np.uint64],
    runs: Longs,
) -> None:
    """Each thread draws a stretch of `rows`, packs those it keeps at its start, and sets its pair of `runs`."""
    low, high = share(len(rows), part, parts)
    kind = sampling.kind if first_counter >= 0 else BootstrapKind.NO.value
    weights, norm = np.empty(TILE), np.empty(TILE)
    fixed = np.empty((len(derivatives), TILE), np.int64)
    places = np.empty(TILE, np.uint64)
    end = u64(start + low)
    for tile in range(low, high, TILE):
        count = min(TILE, high - tile)
        norm[:] = 0.0
        for k in range(dimensions if kind == BootstrapKind.MVS else 0):
            source = derivatives[k, start + tile :]
            for i in range(count):
                norm[i] += source[i] * source[i]
        _bootstrap_weights(
            kind, sampling.key, first_counter + tile, sampling.first, sampling.second, norm, weights[:count]
        )
        for s in range(len(derivatives)):
            source = derivatives[s, start + tile :]
            scale = sampling.gradient_scale if s < dimensions else sampling.weight_scale
            for i in range(count):
                fixed[s, i] = to_fixed(source[i] * weights[i] * scale)

        # Every row is written, and the next overwrites one that was not drawn: a branch would be mispredicted.
        tile_rows = rows[tile:]
        for i in range(count):
            members[end] = end << u64(32) | u64(tile_rows[i])
            statistics[end, 0], statistics[end, 1] = fixed[0, i], fixed[1, i]
            places[i] = end
            end += u64(weights[i] > 0.0)
        for i in range(count if len(fixed) > 2 else 0):
            for s in range(2, len(fixed)):
                statistics[places[i], s] = fixed[s, i]
    runs[part, 0], runs[part, 1] = start + low, end


@subroutine
def _bootstrap_weights(
    kind: int, key: np.uint64, counter: int, first: float, second: float, norm: Floats, weights: Floats
) -> None:
    """The table in `Sampling`, for rows with squared gradient norms `norm`."""
    if kind == BootstrapKind.NO:
        weights[:] = 1.0
        return
    for i in range(len(weights)):
        weights[i] = random_uniform(key, counter + i)
    if kind == BootstrapKind.BERNOULLI:
        for i in range(len(weights)):
            weights[i] = 1.0 if weights[i] < first else 0.0
    elif kind == BootstrapKind.BAYESIAN:
        for i in range(len(weights)):
            exponential = -exact_log(weights[i])
            weights[i] = exact_exp(first * exact_log(exponential if exponential < second else second))
    elif kind == BootstrapKind.POISSON:
        for i in range(len(weights)):
            count, mass, below = 0, second, second
            while weights[i] > below and count < POISSON_LARGEST_COUNT:
                count += 1
                mass = mass * first / count
                below += mass
            weights[i] = count
    else:
        for i in range(len(weights)):
            probability = np.sqrt(norm[i] + second) * first
            probability = probability if probability < 1.0 else 1.0
            probability = probability if probability > MVS_LEAST_PROBABILITY else MVS_LEAST_PROBABILITY
            weights[i] = 1.0 / probability if weights[i] < probability else 0.0
