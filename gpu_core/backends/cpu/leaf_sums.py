"""The kernel of `contracts.leaves` that sums the loss and its derivatives by leaf, for the solves of `leaf_steps`."""

import numpy as np

from gpu_core.arrays import Flags, Floats, Leaves, Longs
from gpu_core.backends.constants import LossKind
from gpu_core.backends.contracts.leaves import LeafScales
from gpu_core.backends.cpu.losses import evaluate_tile, load_tile
from gpu_core.backends.cpu.primitives import TILE, clear, i64, share, u64
from gpu_core.exact import to_fixed
from gpu_core.jit import parallel_kernel, row_function, subroutine

# Rows are sorted by leaf in blocks, so that reading them in that order stays within the second-level cache.
_SORTED_ROWS = 8192

# The raw scores [K, rows], the targets [T, rows] and the weights.
_Rows = tuple[Floats, Floats, Floats]


@parallel_kernel
def sort_by_leaf(part: int, parts: int, leaves: Leaves, spans: Longs, leaf_count: int, order: Leaves) -> None:
    """Sort each block of the spans' rows by leaf, into `order` [spans, 2, rows].

    The first of the two has the rows, numbered within their block. The second has, where a leaf starts, where it ends.
    """
    ends = np.empty(leaf_count, np.int64)
    for span in range(len(spans)):
        low, high = _own_rows(spans, span, part, parts)
        for start in range(low, high, _SORTED_ROWS):
            block = leaves[spans[span, 2] + start : spans[span, 2] + min(start + _SORTED_ROWS, high)]
            rows, run_ends, total = order[span, 0, start:], order[span, 1, start:], 0
            clear(ends)
            for i in range(len(block)):
                ends[block[i]] += 1
            for leaf in range(leaf_count):
                if ends[leaf]:
                    run_ends[total] = total + ends[leaf]
                ends[leaf], total = total, total + ends[leaf]
            for i in range(len(block)):
                at = ends[block[i]]
                ends[block[i]], rows[u64(at)] = at + 1, i


@parallel_kernel
def sum_leaves(
    part: int,
    parts: int,
    loss: int,
    parameters: Floats,
    source: _Rows,
    leaves: Leaves,
    spans: Longs,
    order: Leaves,
    values: Floats,
    active: Flags,
    scales: LeafScales,
    sums: Longs,
) -> None:
    """Fill `sums` [threads, spans, leaves, terms].

    With the `order` of `sort_by_leaf`, a leaf's rows are summed as vectors, and those of a settled leaf are not read.
    Without it there must be one output, every leaf must be active, and each row is added to its leaf.
    """
    clear(sums[part].reshape(-1))
    dimensions = len(source[0])
    raw, gradient, hessian = np.empty((dimensions, TILE)), np.empty((dimensions, TILE)), np.empty((dimensions, TILE))
    y, w, cost = np.empty((len(source[1]), TILE)), np.empty(TILE), np.empty(TILE)
    runs, fixed = np.empty((TILE, 2), np.int64), np.empty((2, TILE), np.int64)
    for span in range(len(spans)):
        low, high = _own_rows(spans, span, part, parts)
        for start in range(low, high, _SORTED_ROWS):
            block = leaves[spans[span, 2] + start : spans[span, 2] + min(start + _SORTED_ROWS, high)]
            entry, row, own = spans[span, 0] + start, spans[span, 1] + start, values[span]
            position = end = leaf = 0
            while position < len(block):
                count = run_count = 0
                if not len(order):
                    count = min(TILE, len(block) - position)
                    _load(source, entry + position, row + position, block[position:][:count], own, (raw, y, w))
                    position += count
                while len(order) and position < len(block) and count < TILE:
                    if position == end:
                        leaf, end = i64(block[order[span, 0, start + end]]), i64(order[span, 1, start + end])
                    if not active[span, leaf]:
                        position = end
                        continue
                    size = min(end - position, TILE - count)
                    rows = order[span, 0, start + position : start + position + size]
                    _gather(source, u64(entry), u64(row), rows, own, u64(leaf), (raw, y, w), u64(count))
                    position, count = position + size, count + size
                    runs[run_count, 0], runs[run_count, 1] = leaf, count
                    run_count += 1
                evaluate_tile(loss, parameters, y, raw, count, scales.loss != 0.0, cost, gradient, hessian)
                if len(order):
                    _add_runs(loss, runs[:run_count], w, cost, gradient, hessian, scales, sums[part, span])
                else:
                    _scatter(
                        block[position - count : position], w, cost, gradient, hessian, scales, fixed, sums[part, span]
                    )


@row_function
def _own_rows(spans: Longs, span: int, part: int, parts: int) -> tuple[int, int]:
    """A thread's range of a span's rows. If equal spans go round, it takes whole ones, whose leaves have more rows."""
    if len(spans) % parts == 0 and spans[0, 3] == spans[len(spans) - 1, 3]:
        return 0, spans[span, 3] if span % parts == part else 0
    return share(spans[span, 3], part, parts)


@row_function
def _load(source: _Rows, entry: int, row: int, leaves: Leaves, values: Floats, tile: _Rows) -> None:
    """Copy consecutive rows into a tile, with their leaves' values added to their scores."""
    (scores, targets, weight), (raw, y, w), flat = source, tile, values.reshape(-1)
    load_tile(targets, row, len(leaves), y)
    for i in range(u64(len(leaves))):
        w[i] = weight[u64(row) + i]
    for i in range(u64(len(leaves))):
        raw[0, i] = scores[0, u64(entry) + i] + flat[leaves[i]]


@row_function
def _gather(source: _Rows, entry: int, row: int, rows: Leaves, values: Floats, leaf: int, tile: _Rows, at: int) -> None:
    """Copy one leaf's rows into a tile from `at` on, with the leaf's value added to their scores."""
    (scores, targets, weight), (raw, y, w), value = source, tile, values[leaf, 0]
    for i in range(u64(len(rows))):
        own = rows[i]
        raw[0, at + i], y[0, at + i], w[at + i] = (
            scores[0, entry + own] + value,
            targets[0, row + own],
            weight[row + own],
        )
    for k in range(u64(1), u64(len(scores))):
        value = values[leaf, k]
        for i in range(u64(len(rows))):
            raw[k, at + i] = scores[k, entry + rows[i]] + value
    for t in range(u64(1), u64(len(targets))):
        for i in range(u64(len(rows))):
            y[t, at + i] = targets[t, row + rows[i]]


@row_function
def _scatter(
    leaves: Leaves,
    w: Floats,
    cost: Floats,
    gradient: Floats,
    hessian: Floats,
    scales: LeafScales,
    fixed: Longs,
    sums: Longs,
) -> None:
    flat = sums.reshape(-1)
    for i in range(len(leaves) if scales.loss != 0.0 else 0):
        flat[u64(3) * leaves[i]] += _clamped(cost[i] * w[i] * scales.loss, scales.limit)
    for i in range(len(leaves)):
        fixed[0, i] = _clamped(gradient[0, i] * w[i] * scales.gradient, scales.limit)
        fixed[1, i] = _clamped(hessian[0, i] * w[i] * scales.hessian, scales.limit)
    for i in range(len(leaves)):  # A 128-bit add would straddle cache lines here, and stall the next.
        at = u64(3) * leaves[i]
        flat[at + u64(1)] += fixed[0, i]
        flat[at + u64(2)] += fixed[1, i]


@subroutine
def _add_runs(
    loss: int, runs: Longs, w: Floats, cost: Floats, gradient: Floats, hessian: Floats, scales: LeafScales, sums: Longs
) -> None:
    """Add a tile's terms to their leaves. `runs` has each leaf, and where its rows end.

    Under SOFTMAX `hessian` has the probabilities, and the Hessian is w (diag(p) - p p^T).
    """
    dimensions, end, one = u64(len(gradient)), u64(0), u64(1)
    coupled, factors = sums.shape[1] > 1 + 2 * len(gradient), np.empty(TILE)
    for k in range(len(gradient) if loss == LossKind.SOFTMAX and not coupled and len(runs) else 0):
        for i in range(runs[len(runs) - 1, 1]):
            hessian[k, i] *= 1.0 - hessian[k, i]
    for run in range(len(runs)):
        leaf, start, end = u64(runs[run, 0]), end, u64(runs[run, 1])
        for k in range(dimensions):
            of_cost = of_gradient = of_hessian = 0
            for i in range(start, end):
                of_cost += _clamped(cost[i] * w[i] * scales.loss, scales.limit)
                of_gradient += _clamped(gradient[k, i] * w[i] * scales.gradient, scales.limit)
                of_hessian += _clamped(hessian[k, i] * w[i] * scales.hessian, scales.limit)
            sums[leaf, 0] += of_cost if k == 0 and scales.loss != 0.0 else 0
            sums[leaf, one + k] += of_gradient
            sums[leaf, one + dimensions + k] += 0 if coupled else of_hessian
        at = one + dimensions
        for j in range(dimensions if coupled and scales.hessian != 0.0 else u64(0)):
            total = 0
            for i in range(start, end):
                factors[i] = hessian[j, i] * w[i] * scales.hessian
                total += to_fixed(factors[i] * (1.0 - hessian[j, i]))
            sums[leaf, at + j] += total
            for k in range(j):
                total = 0
                for i in range(start, end):
                    total += to_fixed(factors[i] * hessian[k, i])
                sums[leaf, at + k] -= total
            at += j + one


@row_function
def _clamped(value: float, limit: float) -> int:
    value = value if value > -limit else -limit
    return to_fixed(value if value < limit else limit)
