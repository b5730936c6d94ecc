"""The sums that leaf values are solved from. Every thread takes an equal run of each span."""

import numpy as np
from numba import prange

from gpu_core.arrays import Flags, Floats, Leaves, Longs, Words
from gpu_core.backends.constants import LossKind
from gpu_core.backends.cpu.arrays import TILE, share, u64
from gpu_core.backends.cpu.losses import evaluate_tile
from gpu_core.exact import to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function

_STRETCH = 128


@parallel_kernel
def sum_leaves(
    loss: int,
    parameters: Floats,
    scores: Floats,
    targets: Floats,
    weight: Floats,
    leaves: Leaves,
    spans: Longs,
    values: Floats,
    active: Flags,
    scales: tuple[float, float, float, float],
    sums: Longs,
) -> None:
    """Add into zeroed `sums` [threads, spans, leaves, terms]."""
    for part in prange(len(sums)):
        for span in range(len(spans)):
            low, high = share(spans[span, 3], np.int64(part), len(sums))
            _sum_run(
                loss,
                parameters,
                scores,
                spans[span, 0] + low,
                targets,
                spans[span, 1] + low,
                weight[spans[span, 1] + low :],
                leaves[spans[span, 2] + low : spans[span, 2] + high],
                values[span],
                active[span],
                scales,
                sums[part, span],
            )


@kernel
def _sum_run(
    loss: int,
    parameters: Floats,
    scores: Floats,
    score_start: int,
    targets: Floats,
    row_start: int,
    weight: Floats,
    leaves: Leaves,
    values: Floats,
    active: Flags,
    scales: tuple[float, float, float, float],
    sums: Longs,
) -> None:
    hints = u64(0)
    for leaf in range(len(active)):
        hints |= u64(active[leaf]) << u64(leaf & 63)
    if not hints:
        return
    dimensions = len(scores)
    raw, gradient, hessian = np.empty((dimensions, TILE)), np.empty((dimensions, TILE)), np.empty((dimensions, TILE))
    y, weights, cost = np.empty((len(targets), TILE)), np.empty(TILE), np.zeros(TILE)
    rows, tile_leaves = np.empty(TILE, np.uint32), np.empty(TILE, np.uint16)
    fixed = np.empty((3, TILE), np.int64)
    scanned, every_row = 0, dimensions == 1 and len(targets) == 1 and active.all()
    while scanned < len(leaves):
        first_scores, first_target = scores[0, score_start:], targets[0, row_start:]
        if every_row:
            # Consecutive rows are copied as vectors, where a list of them is gathered one by one.
            count = min(TILE, len(leaves) - scanned)
            for i in range(u64(count)):
                row = u64(scanned) + i
                tile_leaves[i], y[0, i], weights[i] = leaves[row], first_target[row], weight[row]
            for i in range(u64(count)):
                raw[0, i] = first_scores[u64(scanned) + i] + values[tile_leaves[i], 0]
            scanned += count
        else:
            scanned, count = _find_active(leaves, active, hints, scanned, rows)
            for i in range(count):
                listed, leaf = rows[i], leaves[rows[i]]
                tile_leaves[i], y[0, i], weights[i] = leaf, first_target[listed], weight[listed]
                raw[0, i] = first_scores[listed] + values[leaf, 0]
        for k in range(1, dimensions):
            for i in range(count):
                raw[k, i] = scores[k, u64(score_start) + rows[i]] + values[tile_leaves[i], k]
        for t in range(1, len(targets)):
            for i in range(count):
                y[t, i] = targets[t, u64(row_start) + rows[i]]
        evaluate_tile(loss, parameters, y, raw, count, scales[0] != 0.0, cost, gradient, hessian)
        if loss == LossKind.SOFTMAX:
            _add_softmax_terms(tile_leaves[:count], weights, cost, gradient, hessian, scales, sums)
            continue
        if dimensions > 1:
            _add_diagonal_terms(tile_leaves[:count], weights, cost, gradient, hessian, scales, sums)
            continue
        for i in range(count):
            fixed[0, i] = _clamped(cost[i] * weights[i] * scales[0], scales[3])
            fixed[1, i] = _clamped(gradient[0, i] * weights[i] * scales[1], scales[3])
            fixed[2, i] = _clamped(hessian[0, i] * weights[i] * scales[2], scales[3])
        for i in range(count):  # A 128-bit add would straddle cache lines here, and stall the next.
            leaf = tile_leaves[i]
            sums[leaf, 0] += fixed[0, i]
            sums[leaf, 1] += fixed[1, i]
            sums[leaf, 2] += fixed[2, i]


@row_function
def _find_active(leaves: Leaves, active: Flags, hints: np.uint64, start: int, rows: Words) -> tuple[int, int]:
    """Fill `rows` with the next rows of active leaves. Returns where the search stopped, and how many it found.

    Bit b of `hints` says that a leaf whose number ends in b is active. A few vector instructions thus pass over a
    stretch of settled rows, which after two steps is nearly every stretch.
    """
    count = u64(0)
    while start < len(leaves) and count <= u64(len(rows) - _STRETCH):
        size = u64(min(_STRETCH, len(leaves) - start))
        present = u64(0)
        for i in range(size):
            present |= u64(1) << u64(leaves[u64(start) + i] & 63)
        for i in range(size if present & hints else u64(0)):
            rows[count] = u64(start) + i
            count += u64(active[leaves[u64(start) + i]])
        start += _STRETCH
    return start, np.int64(count)  # type: ignore[return-value]


@row_function
def _clamped(value: float, limit: float) -> int:
    value = value if value > -limit else -limit
    return to_fixed(value if value < limit else limit)


@kernel
def _add_diagonal_terms(
    leaves: Leaves,
    weights: Floats,
    cost: Floats,
    gradient: Floats,
    hessian: Floats,
    scales: tuple[float, float, float, float],
    sums: Longs,
) -> None:
    dimensions = len(gradient)
    for i in range(len(leaves)):
        sums[leaves[i], 0] += _clamped(cost[i] * weights[i] * scales[0], scales[3])
    for k in range(dimensions):
        for i in range(len(leaves)):
            sums[leaves[i], u64(1 + k)] += _clamped(gradient[k, i] * weights[i] * scales[1], scales[3])
            sums[leaves[i], u64(1 + dimensions + k)] += _clamped(hessian[k, i] * weights[i] * scales[2], scales[3])


@kernel
def _add_softmax_terms(
    leaves: Leaves,
    weights: Floats,
    cost: Floats,
    gradient: Floats,
    probability: Floats,
    scales: tuple[float, float, float, float],
    sums: Longs,
) -> None:
    """The Hessian is w (diag(p) - p p^T). Its terms and the gradient's are at most w, so need no clamp."""
    dimensions = len(gradient)
    p = np.empty(dimensions)
    for i in range(len(leaves)):
        leaf = leaves[i]
        sums[leaf, 0] += _clamped(cost[i] * weights[i] * scales[0], scales[3])
        for k in range(dimensions):
            sums[leaf, 1 + k] += to_fixed(gradient[k, i] * weights[i] * scales[1])
            p[k] = probability[k, i]
        at = u64(1 + dimensions)
        for j in range(u64(dimensions if scales[2] != 0.0 else 0)):
            factor = p[j] * weights[i] * scales[2]
            for k in range(j):
                sums[leaf, at + k] -= to_fixed(factor * p[k])
            sums[leaf, at + j] += to_fixed(factor * (1.0 - p[j]))
            at += j + u64(1)
