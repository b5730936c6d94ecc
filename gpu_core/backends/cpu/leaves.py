"""The Numba kernels of `contracts.leaves`: each row's leaf, and the sums that leaf values are solved from.

In the kernels that take `spans`, every thread takes an equal run of each span. The solves are in `leaf_steps`.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Ints, Leaves, Longs, Words
from gpu_core.backends.constants import LossKind
from gpu_core.backends.cpu.losses import evaluate_tile
from gpu_core.backends.cpu.primitives import TILE, clear, in_range, load_at, passes_test, share, u64
from gpu_core.exact import to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function, subroutine

# A tree whose nodes a byte can number is swept, which vectorises. In a larger one, each row descends.
_MOST_SWEPT_SPLITS = 127
_SWEPT_ROWS = 4096
# The search for the rows of active leaves looks at this many at a time.
_SCANNED_ROWS = 128


@parallel_kernel
def mark_leaves(
    part: int, parts: int, splits: Ints, levels: Ints, first_bit: int, locations: NDArray[np.uint64], leaves: Leaves
) -> None:
    """Each split in turn looks at all rows of a tile."""
    first_row, end = share(len(leaves), part, parts)
    for start in range(first_row, end, _SWEPT_ROWS):
        tile, keep = leaves[start : min(start + _SWEPT_ROWS, end)], np.uint16((1 << first_bit) - 1)
        for i in range(len(tile)):
            tile[i] &= keep
        for position in range(len(levels)):
            column, low, high = splits[levels[position], 0], splits[levels[position], 2], splits[levels[position], 3]
            if column < 0:
                continue
            stride, bit, zero = locations[column, 1], np.uint16(1 << first_bit + position), np.uint16(0)
            first = locations[column, 0] + u64(start) * stride
            if stride == 1:
                for i in range(len(tile)):
                    tile[i] |= bit if in_range(load_at(np.uint8, first, u64(i)), low, high) else zero
            else:
                for i in range(len(tile)):
                    tile[i] |= bit if _passes_packed(first, u64(i), low, high) else zero


@row_function
def _passes_packed(first: np.uint64, row: np.uint64, low: int, high: int) -> bool:
    """Test a row's bin in a pack of CTRs. That is an aligned word a row, and vectorises only if read as such."""
    lane = first & u64(3)
    place = 1 << 8 * np.int64(lane)
    word = np.uint32(load_at(np.uint32, first - lane, row) & np.uint32(0xFF * place))
    return bool(np.uint32(word - np.uint32(low * place)) <= np.uint32((high - low) * place))


@parallel_kernel
def mark_nodes(part: int, parts: int, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: Leaves) -> None:
    low, high = share(len(leaves), part, parts)
    if len(tests) <= _MOST_SWEPT_SPLITS:
        _sweep_run(tests, children, low, leaves[low:high])
    else:
        _descend_run(tests, children, low, leaves[low:high])


@subroutine
def _sweep_run(tests: NDArray[np.uint64], children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
    """Each split in turn looks at all rows of a tile, and moves on those that have reached it."""
    room = np.empty(_SWEPT_ROWS, np.uint8)
    for start in range(0, len(leaves), _SWEPT_ROWS):
        tile = leaves[start : start + _SWEPT_ROWS]
        nodes = room[: len(tile)]
        nodes[:] = 0
        for split in range(len(tests)):
            stride, low, high = tests[split, 1], tests[split, 2], tests[split, 3]
            first = tests[split, 0] + u64(first_row + start) * stride
            own, false, true = np.uint8(split), np.uint8(children[split, 0]), np.uint8(children[split, 1])
            if stride == 1:
                for i in range(len(nodes)):
                    node, child = nodes[i], true if in_range(load_at(np.uint8, first, u64(i)), low, high) else false
                    nodes[i] = child if node == own else node
            else:
                for i in range(len(nodes)):
                    node, child = (
                        nodes[i],
                        true if _passes_packed(first, u64(i), np.int64(low), np.int64(high)) else false,
                    )
                    nodes[i] = child if node == own else node
        for i in range(len(tile)):
            tile[i] = nodes[i] - len(tests)


@subroutine
def _descend_run(tests: NDArray[np.uint64], children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
    """A tile of rows goes down a level at a time, so that no row waits for its own loads. Those in a leaf drop out."""
    flat, following, inner = tests.reshape(-1), children.reshape(-1), u64(len(tests))
    nodes, places = np.empty(TILE, np.uint32), np.empty(TILE, np.uint32)
    for start in range(0, len(leaves), TILE):
        tile, row = leaves[start : start + TILE], u64(first_row + start)
        count = u64(len(tile))
        for i in range(len(tile)):
            nodes[i], places[i] = 0, i
        while count:
            kept = u64(0)
            for i in range(count):
                node, place = u64(nodes[i]), u64(places[i])
                at = u64(4) * node
                passes = passes_test(flat[at], flat[at + u64(1)], flat[at + u64(2)], flat[at + u64(3)], row + place)
                node = u64(following[u64(2) * node + u64(passes)])
                nodes[kept], places[kept], tile[place] = node, place, node - inner
                kept += u64(node < inner)
            count = kept


@kernel
def gather_leaves(leaves: Leaves, rows: Words, gathered: Leaves) -> None:
    for i in range(len(rows)):
        gathered[i] = leaves[rows[i]]


@parallel_kernel
def weigh_leaves(
    part: int, parts: int, weight: Floats, leaves: Leaves, spans: Longs, scale: float, sums: Longs
) -> None:
    """Fill `sums` [threads, spans, leaves]."""
    for span in range(len(spans)):
        low, high = share(spans[span, 3], part, parts)
        weights, own, total = weight[spans[span, 1] + low :], leaves[spans[span, 2] + low :], sums[part, span]
        total[:] = 0
        for i in range(high - low):
            total[own[i]] += to_fixed(weights[i] * scale)


@parallel_kernel
def sum_leaves(
    part: int,
    parts: int,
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
    """Fill `sums` [threads, spans, leaves, terms]."""
    clear(sums[part].reshape(-1))
    for span in range(len(spans)):
        low, high = share(spans[span, 3], part, parts)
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


@subroutine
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
    fixed, flat_sums, flat_values = np.empty((3, TILE), np.int64), sums.reshape(-1), values.reshape(-1)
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
                raw[0, i] = first_scores[u64(scanned) + i] + flat_values[tile_leaves[i]]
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
        if sums.shape[1] > 1 + 2 * dimensions:
            _add_softmax_terms(tile_leaves[:count], weights, cost, gradient, hessian, scales, sums)
            continue
        for k in range(dimensions if loss == LossKind.SOFTMAX else 0):
            for i in range(count):
                hessian[k, i] *= 1.0 - hessian[k, i]
        if dimensions > 1:
            _add_diagonal_terms(tile_leaves[:count], weights, cost, gradient, hessian, scales, sums)
            continue
        for i in range(count):
            fixed[0, i] = _clamped(cost[i] * weights[i] * scales[0], scales[3])
            fixed[1, i] = _clamped(gradient[0, i] * weights[i] * scales[1], scales[3])
            fixed[2, i] = _clamped(hessian[0, i] * weights[i] * scales[2], scales[3])
        for i in range(count):  # A 128-bit add would straddle cache lines here, and stall the next.
            at = u64(3) * tile_leaves[i]
            if scales[0] != 0.0:
                flat_sums[at] += fixed[0, i]
            flat_sums[at + u64(1)] += fixed[1, i]
            flat_sums[at + u64(2)] += fixed[2, i]


@row_function
def _find_active(leaves: Leaves, active: Flags, hints: np.uint64, start: int, rows: Words) -> tuple[int, int]:
    """Fill `rows` with the next rows of active leaves. Returns where the search stopped, and how many it found.

    Bit b of `hints` says that a leaf whose number ends in b is active. A few vector instructions thus pass over a
    stretch of settled rows, which after two steps is nearly every stretch.
    """
    count = u64(0)
    while start < len(leaves) and count <= u64(len(rows) - _SCANNED_ROWS):
        size = u64(min(_SCANNED_ROWS, len(leaves) - start))
        present = u64(0)
        for i in range(size):
            present |= u64(1) << u64(leaves[u64(start) + i] & 63)
        for i in range(size if present & hints else u64(0)):
            rows[count] = u64(start) + i
            count += u64(active[leaves[u64(start) + i]])
        start += _SCANNED_ROWS
    return start, np.int64(count)  # type: ignore[return-value]


@row_function
def _clamped(value: float, limit: float) -> int:
    value = value if value > -limit else -limit
    return to_fixed(value if value < limit else limit)


@subroutine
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


@subroutine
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


@parallel_kernel
def count_residuals(
    part: int,
    parts: int,
    scores: Floats,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    spans: Longs,
    prefixes: Words,
    digit: tuple[int, int, float, bool, bool],
    counts: Longs,
) -> None:
    """Fill `counts` [threads, spans, leaves, K, 2^bits]."""
    clear(counts[part].reshape(-1))
    for span in range(len(spans)):
        low, high = share(spans[span, 3], part, parts)
        _count_run(
            scores,
            spans[span, 0] + low,
            target[spans[span, 1] + low :],
            weight[spans[span, 1] + low :],
            leaves[spans[span, 2] + low : spans[span, 2] + high],
            prefixes[span],
            digit,
            counts[part, span],
        )


@subroutine
def _count_run(
    scores: Floats,
    score_start: int,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    prefixes: Words,
    digit: tuple[int, int, float, bool, bool],
    counts: Longs,
) -> None:
    shift, bits, scale, by_residual, by_target = digit
    residuals, weights = np.empty(TILE, np.float32), np.empty(TILE, np.int64)
    words = residuals.view(np.uint32)
    for k in range(len(scores)):
        for first in range(0, len(leaves), TILE):
            count = min(TILE, len(leaves) - first)
            raw, y, w, own = scores[k, score_start + first :], target[first:], weight[first:], leaves[first:]
            for i in range(count):
                residual = y[i] - raw[i]
                residuals[i] = residual if abs(residual) > 1e-37 else 0.0  # a GPU has no subnormal singles
                size = abs(residual) if by_residual else abs(y[i]) if by_target else 1.0
                weights[i] = to_fixed(w[i] * scale / (size if size > 1.0 else 1.0))
            for i in range(count):
                key = (u64(words[i]) ^ u64(0xFFFFFFFF if words[i] >> 31 else 0x80000000)) >> u64(shift)
                # Adding 0 is cheaper than a branch that goes either way.
                matches = np.int64(key >> u64(bits) == prefixes[own[i], u64(k)])
                counts[own[i], u64(k), key & u64((1 << bits) - 1)] += weights[i] * matches
