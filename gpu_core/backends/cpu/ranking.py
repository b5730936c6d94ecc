"""The Numba kernels of `contracts.ranking`: the derivatives of ranking losses, and pairwise split scores.

A group is never divided, so sums within it are plain floating-point ones, taken in the same order on both back ends.

In the pairwise scores, a symmetric matrix is its lower triangle, by rows. Its last axis holds several matrices
("lanes"), which are solved side by side.
"""

import math

import numpy as np

from gpu_core.arrays import Bytes, Floats, Ints, Leaves, Longs
from gpu_core.backends.constants import POSITION_BITS, GroupKind
from gpu_core.backends.cpu.primitives import share, u64
from gpu_core.exact import bits_of, exact_exp, exact_log, to_fixed
from gpu_core.jit import kernel, parallel_kernel, row_function, subroutine
from gpu_core.randomness import random_uniform

_POSITION_MASK = (1 << POSITION_BITS) - 1
# Up to this size, counting the larger keys without a branch beats sorting.
_RANKED_BY_COUNTING = 512
_SPLITS_AT_ONCE = 36  # room for the default 32 borders in one pass


@parallel_kernel
def compute_group_terms(
    part: int,
    parts: int,
    kind: int,
    parameters: Floats,
    key: np.uint64,
    curvature: bool,
    starts: Longs,
    ranges: Longs,
    partners: Ints,
    pair_weight: Floats,
    largest: int,
    first_row: int,
    scores: Floats,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    runs: Longs,
    values: Floats,
    terms: Floats,
) -> None:
    """Each thread takes an equal number of the groups of each run."""
    for run in range(len(runs)):
        low, high = share(runs[run, 1] - runs[run, 0], part, parts)
        evaluate_groups(
            kind,
            parameters,
            key,
            curvature,
            starts[runs[run, 0] + low : runs[run, 0] + high + 1],
            ranges,
            partners,
            pair_weight,
            largest,
            first_row,
            scores,
            runs[run, 2],
            target,
            weight,
            leaves,
            runs[run, 3],
            values[run],
            terms,
        )


@kernel
def evaluate_groups(
    kind: int,
    parameters: Floats,
    key: np.uint64,
    curvature: bool,
    starts: Longs,
    ranges: Longs,
    partners: Ints,
    pair_weight: Floats,
    largest: int,
    first_row: int,
    scores: Floats,
    score_shift: int,
    target: Floats,
    weight: Floats,
    leaves: Leaves,
    leaf_shift: int,
    values: Floats,
    terms: Floats,
) -> None:
    """Compute the terms of one run's groups, on one thread. With empty `values`, the scores are taken as they are."""
    scratch, keys = np.empty(largest), np.empty((2, largest), np.int64)
    for group in range(len(starts) - 1):
        start, end = starts[group], starts[group + 1]
        raw, y, w = scratch[: end - start], target[start:end], weight[start:end]
        low, high = start + score_shift, end + score_shift
        cost, gradient, third = terms[0, low:high], terms[1, low:high], terms[2, low:high]
        top = -np.inf
        for i in range(len(raw)):
            value = scores[u64(low + i)]
            if len(values):
                value += values[leaves[u64(start + leaf_shift + i)]]
            raw[i] = value
            top = value if value > top else top
        if kind == GroupKind.QUERY_RMSE:
            _query_rmse(raw, y, w, cost, gradient, third)
            continue
        beta = parameters[0] if kind == GroupKind.QUERY_SOFTMAX else 1.0
        for i in range(len(raw)):
            raw[i] = exact_exp(beta * (raw[i] - top))
        if kind == GroupKind.QUERY_SOFTMAX:
            _query_softmax(raw, y, w, beta, parameters[1], curvature, cost, gradient, third)
        elif kind == GroupKind.PAIR_LOGIT:
            draw = key, parameters[0], first_row + start
            _pair_logit(raw, ranges[start:end], partners, pair_weight, draw, curvature, cost, gradient, third)
        else:
            cost[:], gradient[:], third[:] = 0.0, 0.0, 0.0
            _yeti_rank(raw, y, w[0], parameters, key, first_row + start, curvature, keys, gradient, third)


@row_function
def _query_rmse(raw: Floats, y: Floats, w: Floats, cost: Floats, gradient: Floats, third: Floats) -> None:
    """A row costs w r^2 / 2, where r is its residual less the group's mean one."""
    residuals, total = 0.0, 0.0
    for i in range(len(raw)):
        residuals += w[i] * (y[i] - raw[i])
        total += w[i]
    mean = residuals / total if total > 0.0 else 0.0
    for i in range(len(raw)):
        r = (y[i] - raw[i]) - mean
        cost[i], gradient[i], third[i] = 0.5 * w[i] * (r * r), w[i] * r, w[i]


@row_function
def _query_softmax(
    odds: Floats,
    y: Floats,
    w: Floats,
    beta: float,
    floor: float,
    curvature: bool,
    cost: Floats,
    gradient: Floats,
    third: Floats,
) -> None:
    """A row costs -w y ln p, where p is its share of the group's w * odds."""
    total, mass = 0.0, 0.0
    for i in range(len(odds)):
        total += w[i] * odds[i]
        mass += w[i] * y[i]
    inverse = 1.0 / (total if total > 1e-305 else 1e-305)
    for i in range(len(odds)):
        p, own = w[i] * odds[i] * inverse, w[i] * y[i]
        cost[i] = -own * exact_log(p if p > 1e-305 else 1e-305)
        gradient[i] = beta * (own - mass * p)
        third[i] = beta * mass * (beta * (p * (1.0 - p)) + floor) if curvature and w[i] > 0.0 else w[i]


@row_function
def _is_drawn(key: np.uint64, kept: float, winner_row: int, loser: int) -> bool:
    return kept >= 1.0 or random_uniform(key, winner_row << POSITION_BITS | loser) < kept


@kernel
def _pair_logit(
    odds: Floats,
    ranges: Longs,
    partners: Ints,
    pair_weight: Floats,
    draw: tuple[np.uint64, float, int],
    curvature: bool,
    cost: Floats,
    gradient: Floats,
    third: Floats,
) -> None:
    """A pair costs its winner -c ln(1 - p), where p is the chance that the loser comes first.

    Consecutive pairs of one weight share a logarithm, for as long as the product of their chances is far from 0.
    """
    key, kept, first_row = draw
    for i in range(len(odds)):
        own, pull, stiffness, paid = odds[i], 0.0, 0.0, 0.0
        product, last = 1.0, 0.0
        for at in range(u64(ranges[i, 0]), u64(ranges[i, 1])):
            c = pair_weight[at] * _is_drawn(key, kept, first_row + i, np.int64(partners[at]))
            other = odds[u64(partners[at])]
            inverse = 1.0 / (own + other)
            p, q = other * inverse, own * inverse
            pull += c * p
            stiffness += c * (p * q) if curvature else c
            if c != last or product < 1e-100:
                paid -= last * exact_log(product)
                product, last = 1.0, c
            product *= q if q > 1e-200 else 1e-200
        for at in range(u64(ranges[i, 2]), u64(ranges[i, 3])):
            c = pair_weight[at] * _is_drawn(key, kept, first_row + partners[at], i)
            other = odds[u64(partners[at])]
            inverse = 1.0 / (own + other)
            p, q = own * inverse, other * inverse
            pull -= c * p
            stiffness += c * (p * q) if curvature else c
        cost[i], gradient[i], third[i] = paid - last * exact_log(product), pull, stiffness


@kernel
def _yeti_rank(
    odds: Floats,
    y: Floats,
    weight: float,
    parameters: Floats,
    key: np.uint64,
    first_row: int,
    curvature: bool,
    scratch: Longs,
    gradient: Floats,
    third: Floats,
) -> None:
    """Sort by the scores under logistic noise, several times over, and pair adjacent rows as `_pair_logit` does."""
    size, draws, discounts = len(odds), int(parameters[0]), parameters[1:]
    keys, order = scratch[0, :size], scratch[1, :size]
    varies = False
    for i in range(size):
        varies |= y[i] != y[0]
    for draw in range(draws if varies else 0):
        for i in range(size):
            u = random_uniform(key, (first_row + i) * draws + draw)
            # Positive doubles sort as their bits do. Negated, the keys put the best row first.
            keys[i] = -(bits_of(odds[i] * u / (1.0 - u)) & ~_POSITION_MASK) | i
        _sort_distinct(keys, order)
        for rank in range(min(size - 1, len(discounts))):
            upper, lower = u64(order[rank] & _POSITION_MASK), u64(order[rank + 1] & _POSITION_MASK)
            gap = y[upper] - y[lower]
            c, inverse = weight * discounts[rank] * abs(gap), 1.0 / (odds[upper] + odds[lower])
            p, q = odds[lower] * inverse, odds[upper] * inverse
            pull, stiffness = c * (p if gap > 0.0 else -q), c * (p * q) if curvature else c
            gradient[upper] += pull
            gradient[lower] -= pull
            third[upper] += stiffness
            third[lower] += stiffness


@subroutine
def _sort_distinct(keys: Longs, order: Longs) -> None:
    if len(keys) > _RANKED_BY_COUNTING:
        for i in range(len(keys)):
            order[i] = keys[i]
        order.sort()
        return
    for i in range(len(keys)):
        own, rank = keys[i], 0
        for j in range(len(keys)):
            rank += keys[j] < own
        order[u64(rank)] = own


@parallel_kernel
def bucket_pairs(
    part: int,
    parts: int,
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
    """Each thread reads all pairs for its share of the columns. `bins` is flat."""
    low, high = share(len(bases), part, parts)
    bases, offsets = bases[low:high], offsets[low : high + 1]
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
                if not _is_drawn(key, kept, first_row + row, np.int64(partners[at])):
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
    part: int, parts: int, buckets: Longs, offsets: Ints, unit: float, l2: float, spread: float, scores: Floats
) -> None:
    """The columns are dealt out to the threads in turn."""
    size = 2 * len(buckets)
    matrices, gradients, values = (
        np.empty((_cell(size, 0), _SPLITS_AT_ONCE)),
        np.empty((size, _SPLITS_AT_ONCE)),
        np.empty((size, _SPLITS_AT_ONCE)),
    )
    for column in range(part, len(offsets) - 1, parts):
        start, end = np.int64(offsets[column]), np.int64(offsets[column + 1])
        for first in range(start, end, _SPLITS_AT_ONCE):
            lanes = min(_SPLITS_AT_ONCE, end - first)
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

    A split sends bins above k right. Of a pair with bins low <= high, both rows go left if high <= k, they part if
    low <= k < high, and otherwise both go right. So two running sums over the bins give any split's matrix.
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
    """Replace the weights between leaves by the Cholesky factor of `PairRule`'s system, less its last leaf.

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
