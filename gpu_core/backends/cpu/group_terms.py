"""Each row's cost, gradient and curvature under the losses of groups. `cuda/group_terms.cu` has their twins.

A group is never divided, so sums within it are plain floating-point ones, taken in the same order on both back ends.
"""

import numpy as np
from numba import prange

from gpu_core.arrays import Floats, Ints, Leaves, Longs
from gpu_core.backends.constants import POSITION_BITS, GroupKind
from gpu_core.backends.cpu.arrays import share, u64
from gpu_core.exact import bits_of, exact_exp, exact_log
from gpu_core.jit import kernel, parallel_kernel, row_function
from gpu_core.randomness import random_uniform

_POSITION_MASK = (1 << POSITION_BITS) - 1
# Up to this size, counting the larger keys without a branch beats sorting.
_RANKED_BY_COUNTING = 512


@parallel_kernel
def compute_group_terms(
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
    parts: int,
) -> None:
    """Each thread takes an equal number of the groups of each run."""
    for part in prange(parts):
        for run in range(len(runs)):
            low, high = share(runs[run, 1] - runs[run, 0], np.int64(part), parts)
            judge_groups(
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
def judge_groups(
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
    """One run's groups, on one thread. `values` is empty if the scores are to be judged as they are."""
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
            _centred_error(raw, y, w, cost, gradient, third)
            continue
        beta = parameters[0] if kind == GroupKind.SOFTMAX else 1.0
        for i in range(len(raw)):
            raw[i] = exact_exp(beta * (raw[i] - top))
        if kind == GroupKind.SOFTMAX:
            _softmax(raw, y, w, beta, parameters[1], curvature, cost, gradient, third)
        elif kind == GroupKind.PAIRS:
            draw = key, parameters[0], first_row + start
            _pairs(raw, ranges[start:end], partners, pair_weight, draw, curvature, cost, gradient, third)
        else:
            cost[:], gradient[:], third[:] = 0.0, 0.0, 0.0
            _noisy_neighbours(raw, y, w[0], parameters, key, first_row + start, curvature, keys, gradient, third)


@row_function
def _centred_error(raw: Floats, y: Floats, w: Floats, cost: Floats, gradient: Floats, third: Floats) -> None:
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
def _softmax(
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
def is_drawn(key: np.uint64, kept: float, winner_row: int, loser: int) -> bool:
    return kept >= 1.0 or random_uniform(key, winner_row << POSITION_BITS | loser) < kept


@kernel
def _pairs(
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

    Neighbouring pairs of one weight share a logarithm, for as long as the product of their chances is far from 0.
    """
    key, kept, first_row = draw
    for i in range(len(odds)):
        own, pull, stiffness, paid = odds[i], 0.0, 0.0, 0.0
        product, last = 1.0, 0.0
        for at in range(u64(ranges[i, 0]), u64(ranges[i, 1])):
            c = pair_weight[at] * is_drawn(key, kept, first_row + i, np.int64(partners[at]))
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
            c = pair_weight[at] * is_drawn(key, kept, first_row + partners[at], i)
            other = odds[u64(partners[at])]
            inverse = 1.0 / (own + other)
            p, q = own * inverse, other * inverse
            pull -= c * p
            stiffness += c * (p * q) if curvature else c
        cost[i], gradient[i], third[i] = paid - last * exact_log(product), pull, stiffness


@kernel
def _noisy_neighbours(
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
    """Sort by the scores under logistic noise, several times over, and pair the neighbours as `_pairs` does."""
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


@row_function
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
