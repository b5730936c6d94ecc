"""Pair weights by the nodes and bins of both rows, and the split scores solved from them.

A split sends bins above k right. Of a pair with bins low <= high, both rows go left if high <= k, they part if
low <= k < high, and otherwise both go right. So two running sums over the bins give any split's matrix.

A symmetric matrix is its lower triangle, by rows. Its last axis holds several, which are solved side by side.
"""

import math

import numpy as np
from numba import prange

from gpu_core.arrays import Bytes, Floats, Ints, Leaves, Longs
from gpu_core.backends.cpu.arrays import share, u64
from gpu_core.backends.cpu.group_terms import is_drawn
from gpu_core.exact import to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function

_LANES = 36  # room for the default 32 borders in one pass


@parallel_kernel
def bucket_pairs(
    starts: Longs,
    ranges: Longs,
    partners: Ints,
    pair_weight: Floats,
    first_row: int,
    key: np.uint64,
    kept: float,
    nodes: Leaves,
    gradient: Floats,
    bins: Bytes,
    width: int,
    bases: Longs,
    offsets: Ints,
    scale: float,
    buckets: Longs,
    parts: int,
) -> None:
    """Each thread walks all pairs for its share of the columns. `bins` is flat."""
    for part in prange(parts):
        low, high = share(len(bases), np.int64(part), parts)
        _bucket_columns(
            starts,
            ranges,
            partners,
            pair_weight,
            first_row,
            key,
            kept,
            nodes,
            gradient,
            bins,
            width,
            bases[low:high],
            offsets[low : high + 1],
            scale,
            buckets,
        )


@kernel
def _bucket_columns(
    starts: Longs,
    ranges: Longs,
    partners: Ints,
    pair_weight: Floats,
    first_row: int,
    key: np.uint64,
    kept: float,
    nodes: Leaves,
    gradient: Floats,
    bins: Bytes,
    width: int,
    bases: Longs,
    offsets: Ints,
    scale: float,
    buckets: Longs,
) -> None:
    node_count, cells, flat = len(buckets), buckets.shape[2], buckets.reshape(-1)
    for slab in range(node_count * (node_count + 1)):
        flat[2 * (slab * cells + offsets[0]) : 2 * (slab * cells + offsets[-1])] = 0
    own = np.empty(len(bases), np.int64)
    for group in range(len(starts) - 1):
        for row in range(starts[group], starts[group + 1]):
            node, pull = np.int64(nodes[row]), to_fixed(gradient[row] * scale)
            if ranges[row, 0] == ranges[row, 1] and pull == 0:
                continue
            slab = (node * (node_count + 1) + node_count) * cells
            for column in range(len(bases)):
                own[column] = offsets[column] + bins[u64(bases[column] + row * width)]
                flat[u64(2 * (slab + own[column]))] += pull
            for at in range(ranges[row, 0], ranges[row, 1]):
                if not is_drawn(key, kept, first_row + row, np.int64(partners[at])):
                    continue
                loser, c = starts[group] + partners[at], to_fixed(pair_weight[at] * scale)
                forward = (node * (node_count + 1) + nodes[loser]) * cells
                backward = (nodes[loser] * (node_count + 1) + node) * cells
                for column in range(len(bases)):
                    mine, theirs = own[column], offsets[column] + bins[u64(bases[column] + loser * width)]
                    slab = forward if mine <= theirs else backward
                    flat[u64(2 * (slab + min(mine, theirs)))] += c
                    flat[u64(2 * (slab + max(mine, theirs)) + 1)] += c


@parallel_kernel
def score_pair_splits(
    buckets: Longs, offsets: Ints, unit: float, l2: float, spread: float, scores: Floats, parts: int
) -> None:
    """The columns are dealt out to the threads in turn."""
    for part in prange(parts):
        _score_columns(buckets, offsets, unit, l2, spread, scores, np.int64(part), parts)


@kernel
def _score_columns(
    buckets: Longs, offsets: Ints, unit: float, l2: float, spread: float, scores: Floats, part: int, parts: int
) -> None:
    size = 2 * len(buckets)
    matrices, gradients, values = np.empty((_cell(size, 0), _LANES)), np.empty((size, _LANES)), np.empty((size, _LANES))
    for column in range(part, len(offsets) - 1, parts):
        start, end = np.int64(offsets[column]), np.int64(offsets[column + 1])
        for first in range(start, end, _LANES):
            lanes = min(_LANES, end - first)
            _split_buckets(buckets, start, end, first, lanes, matrices, gradients)
            factorise(matrices, size, lanes, unit, l2, spread)
            for leaf in range(size):
                for lane in range(lanes):
                    gradients[leaf, lane] *= unit
                    values[leaf, lane] = gradients[leaf, lane]
            substitute(matrices, values, lanes)
            # d'G - d'Ad / 2, with d'Ad taken from the equations that d solves.
            for lane in range(lanes):
                gain, squares, total = 0.0, 0.0, 0.0
                for leaf in range(size - 1):
                    d = values[leaf, lane]
                    gain += d * gradients[leaf, lane]
                    squares += d * d
                    total += d
                scores[first + lane] = 0.5 * (gain + (spread + l2) * squares - spread / size * (total * total))


@row_function
def _cell(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@kernel
def _split_buckets(
    buckets: Longs, start: int, end: int, first: int, lanes: int, links: Floats, gradients: Floats
) -> None:
    """The weight between every two leaves, and their gradients, for the splits from cell `first` of a column.

    The right child of node j is leaf j + nodes. These sums are whole numbers, which doubles hold exactly.
    """
    nodes = len(buckets)
    links[:] = 0.0
    below = np.empty((2, end - start))
    skipped = u64(first - start)
    for a in range(nodes):
        for b in range(nodes + 1):
            cells, low, high = buckets[a, b, start:end], 0, 0
            for k in range(len(cells)):
                low += cells[k, 0]
                high += cells[k, 1]
                below[0, k], below[1, k] = low, high
            if b == nodes:
                for lane in range(u64(lanes)):
                    gradients[a, lane] = below[0, skipped + lane]
                    gradients[nodes + a, lane] = low - below[0, skipped + lane]
            elif low:
                upper, lower = max(a, b), min(a, b)
                left, right = u64(_cell(upper, lower)), u64(_cell(nodes + upper, nodes + lower))
                parted = u64(_cell(nodes + b, a))
                for lane in range(u64(lanes)):
                    links[left, lane] += below[1, skipped + lane]
                for lane in range(u64(lanes)):
                    links[parted, lane] += below[0, skipped + lane] - below[1, skipped + lane]
                for lane in range(u64(lanes)):
                    links[right, lane] += low - below[0, skipped + lane]


@kernel
def factorise(links: Floats, size: int, lanes: int, unit: float, l2: float, spread: float) -> None:
    """Replace the weights between leaves by the Cholesky factor of `groups.PairRule`'s system, less its last leaf.

    The diagonal is not read. It gets reciprocals, and 0 where the system is singular.
    """
    degrees, rest = np.zeros((size, lanes)), np.empty(lanes)
    for row in range(size):
        for column in range(row):
            at = u64(_cell(row, column))
            for lane in range(lanes):
                degrees[row, lane] += links[at, lane]
            for lane in range(lanes):
                degrees[column, lane] += links[at, lane]
    for row in range(size - 1):
        mine = u64(_cell(row, 0))
        for column in range(row + 1):
            theirs, at = u64(_cell(column, 0)), mine + u64(column)
            if column < row:
                for lane in range(lanes):
                    rest[lane] = -links[at, lane] * unit - spread / size
            else:
                for lane in range(lanes):
                    rest[lane] = degrees[row, lane] * unit + (spread - spread / size + l2)
            _subtract_products(links, mine, theirs, column, rest)
            if column < row:
                for lane in range(lanes):
                    links[at, lane] = rest[lane] * links[theirs + u64(column), lane]
            else:
                for lane in range(lanes):
                    regular = rest[lane] > (1e-9 * degrees[row, lane] + 1024.0) * unit
                    links[at, lane] = 1.0 / math.sqrt(rest[lane]) if regular else 0.0


@row_function
def _subtract_products(factor: Floats, mine: np.uint64, theirs: np.uint64, count: int, rest: Floats) -> None:
    """One product after another, but four to a pass over `rest`."""
    one, two, three = u64(1), u64(2), u64(3)
    for quad in range(count // 4):
        a, b = mine + u64(4 * quad), theirs + u64(4 * quad)
        for lane in range(len(rest)):
            value = rest[lane] - factor[a, lane] * factor[b, lane] - factor[a + one, lane] * factor[b + one, lane]
            value -= factor[a + two, lane] * factor[b + two, lane]
            rest[lane] = value - factor[a + three, lane] * factor[b + three, lane]
    for k in range(u64(count // 4 * 4), u64(count)):
        for lane in range(len(rest)):
            rest[lane] -= factor[mine + k, lane] * factor[theirs + k, lane]


@kernel
def substitute(factor: Floats, x: Floats, lanes: int) -> None:
    """Replace gradients `x` [leaves, lanes] by the values that solve the system."""
    solved, rest = len(x) - 1, np.empty(lanes)
    x[solved] = 0.0
    for step in range(2 * solved):
        forward = step < solved
        row = step if forward else 2 * solved - 1 - step
        for lane in range(lanes):
            rest[lane] = x[row, lane]
        for k in range(0 if forward else row + 1, row if forward else solved):
            at = u64(_cell(row, k) if forward else _cell(k, row))
            for lane in range(lanes):
                rest[lane] -= factor[at, lane] * x[u64(k), lane]
        for lane in range(lanes):
            x[row, lane] = rest[lane] * factor[_cell(row, row), lane]
