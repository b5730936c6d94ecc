"""The Numba kernels of `contracts.search`: scoring splits, choosing the best, and dividing the sample by it.

Oblivious trees come first, then non-symmetric ones. The histograms that they score are built in `histograms`.
"""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from gpu_core.arrays import Bytes, Flags, Floats, Ints, Longs
from gpu_core.backends.cpu.primitives import passes_test, share, u64
from gpu_core.backends.cpu.sampling import ROW_MASK
from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel, parallel_kernel, row_function
from gpu_core.randomness import random_bits, random_normal, random_uniform

_MOST_BINS = 256
# Columns are scored in bands of about this many cells, whose running sums stay in the first-level cache.
_BAND = 256
# Keeps the cosine's denominator above zero.
_TINY = 1e-100

# The number of outputs, the units of gradients and weights, the penalty, whether it is a cosine, and the noise.
_NodeRule = tuple[int, float, float, float, bool, float]


@parallel_kernel
def score_splits(
    histograms: Longs,
    offsets: Ints,
    one_hot: Flags,
    dimensions: int,
    units: tuple[float, float],
    paired: bool,
    l2: Floats,
    first_node: int,
    terms: Floats,
    parts: int,
) -> None:
    """Each thread takes the columns that start in its share of the cells, and adds all nodes to them in order."""
    for part in prange(parts):
        low, high = share(histograms.shape[1], np.int64(part), parts)
        _score_share(histograms, offsets, one_hot, dimensions, units, paired, l2, first_node, terms, low, high)


@kernel
def _score_share(
    histograms: Longs,
    offsets: Ints,
    one_hot: Flags,
    dimensions: int,
    units: tuple[float, float],
    paired: bool,
    l2: Floats,
    first_node: int,
    terms: Floats,
    low: int,
    high: int,
) -> None:
    step = 2 if paired else 1
    # [body or tail][gradient left, gradient right, weight left, weight right][cell]
    sides = np.empty((2, 4, _BAND + 256))
    first = 0
    while offsets[first] < low:
        first += 1
    while offsets[first] < high:
        end = first + 1
        while offsets[end] < min(high, offsets[first] + _BAND):
            end += 1
        numerator, denominator = terms[0, offsets[first] : offsets[end]], terms[1, offsets[first] : offsets[end]]
        if first_node == 0:
            numerator[:] = 0.0
            denominator[:] = 0.0
        for node in range(0, len(histograms), step):
            penalty = l2[(first_node + node) // step % len(l2)]
            for k in range(dimensions):
                weight = min(dimensions + k, histograms.shape[2] - 1)
                for role in range(step):
                    _sum_sides(histograms, node + role, k, weight, offsets, one_hot, first, end, units, sides, role)
                _add_terms(sides, step - 1, penalty, numerator, denominator)
        first = end


@row_function
def _sum_sides(
    histograms: Longs,
    node: int,
    gradient: int,
    weight: int,
    offsets: Ints,
    one_hot: Flags,
    first: int,
    end: int,
    units: tuple[float, float],
    sides: Floats,
    role: int,
) -> None:
    """The sums on both sides of every split of columns [first, end). The right is the total less the left."""
    n, g, w, r = u64(node), u64(gradient), u64(weight), u64(role)
    for column in range(first, end):
        start, size = u64(offsets[column]), u64(offsets[column + 1] - offsets[column])
        at = u64(offsets[column] - offsets[first])
        gradient_sum, weight_sum = 0, 0
        for i in range(size):
            gradient_sum += histograms[n, start + i, g]
            weight_sum += histograms[n, start + i, w]
            sides[r, 0, at + i], sides[r, 2, at + i] = gradient_sum, weight_sum
        if one_hot[column]:
            for i in range(size):
                sides[r, 0, at + i], sides[r, 2, at + i] = histograms[n, start + i, g], histograms[n, start + i, w]
        for i in range(size):
            sides[r, 1, at + i], sides[r, 3, at + i] = gradient_sum, weight_sum
    for i in range(offsets[end] - offsets[first]):
        sides[r, 1, i] = (sides[r, 1, i] - sides[r, 0, i]) * units[0]
        sides[r, 0, i] *= units[0]
        sides[r, 3, i] = (sides[r, 3, i] - sides[r, 2, i]) * units[1]
        sides[r, 2, i] *= units[1]


@row_function
def _add_terms(sides: Floats, tail: int, l2: float, numerator: Floats, denominator: Floats) -> None:
    t = u64(tail)
    for i in range(len(numerator)):
        left = sides[0, 0, i] / (sides[0, 2, i] + l2) if sides[0, 2, i] > 0.0 else 0.0
        right = sides[0, 1, i] / (sides[0, 3, i] + l2) if sides[0, 3, i] > 0.0 else 0.0
        numerator[i] += left * sides[t, 0, i] + right * sides[t, 1, i]
        denominator[i] += left * left * sides[t, 2, i] + right * right * sides[t, 3, i]


@kernel
def score_monotone_splits(
    histograms: Longs,
    offsets: Ints,
    directions: Ints,
    units: tuple[float, float],
    paired: bool,
    l2: Floats,
    first_node: int,
    terms: Floats,
) -> None:
    """As `score_splits` for one output, but a node whose halves go against the column's direction stays whole."""
    step = 2 if paired else 1
    for cell in range(terms.shape[1] if first_node == 0 else 0):
        terms[0, cell] = terms[1, cell] = 0.0
    for column in range(len(directions)):
        start, end = u64(offsets[column]), u64(offsets[column + 1])
        for node in range(0, len(histograms), step):
            body, tail = histograms[node], histograms[node + step - 1]
            penalty = l2[(first_node + node) // step % len(l2)]
            # Gradients and weights of the body, and of the tail.
            g = w = tail_g = tail_w = 0
            for cell in range(start, end):
                g, w = g + body[cell, 0], w + body[cell, 1]
                tail_g, tail_w = tail_g + tail[cell, 0], tail_w + tail[cell, 1]
            whole = _leaf_value(g * units[0], w * units[1], penalty)
            left_g = left_w = left_tail_g = left_tail_w = 0
            for cell in range(start, end):
                left_g, left_w = left_g + body[cell, 0], left_w + body[cell, 1]
                left_tail_g, left_tail_w = left_tail_g + tail[cell, 0], left_tail_w + tail[cell, 1]
                left = _leaf_value(left_g * units[0], left_w * units[1], penalty)
                right = _leaf_value((g - left_g) * units[0], (w - left_w) * units[1], penalty)
                if directions[column] * (right - left) < 0.0:
                    left = right = whole
                terms[0, cell] += left * (left_tail_g * units[0]) + right * ((tail_g - left_tail_g) * units[0])
                right_weight = (tail_w - left_tail_w) * units[1]
                terms[1, cell] += left * left * (left_tail_w * units[1]) + right * right * right_weight


@row_function
def _leaf_value(gradient: float, weight: float, l2: float) -> float:
    return gradient / (weight + l2) if weight > 0.0 else 0.0


@kernel
def choose_splits(
    terms: Floats, offsets: Ints, names: NDArray[np.uint64], cosine: bool, noise: float, key: np.uint64
) -> tuple[Floats, Ints]:
    scores, splits = np.empty(len(names)), np.zeros(len(names), np.int32)
    clean = terms[0].copy()
    for cell in range(len(clean) if cosine else 0):
        clean[cell] /= np.sqrt(terms[1, cell] + _TINY)
    for column in range(len(names)):
        column_key = random_bits(key, names[column])
        candidates = clean[offsets[column] : offsets[column + 1] - 1]
        best = scores[column] = -np.inf
        for k in range(len(candidates)):
            noisy = candidates[k] + noise * random_normal(column_key, k + 1)
            if noisy > best:
                best, splits[column] = noisy, k
        if best > -np.inf:
            scores[column] = candidates[splits[column]] + noise * random_normal(column_key, 0)
    return scores, splits


@kernel
def select_split(
    terms: Floats,
    offsets: Ints,
    names: NDArray[np.uint64],
    one_hot: Flags,
    cosine: bool,
    noise: float,
    noise_key: np.uint64,
    features: NDArray[np.uint64],
    weights: Floats,
    share: float,
    share_key: np.uint64,
    level: int,
    splits: Ints,
) -> bool:
    scores, bins = choose_splits(terms, offsets, names, cosine, noise, random_bits(noise_key, level))
    numeric = 0
    while one_hot[numeric]:
        numeric += 1
    cell = offsets[numeric + 1] - 1  # a last bin sends all rows one way
    unsplit = terms[0, cell] / np.sqrt(terms[1, cell] + 1e-100) if cosine else terms[0, cell]
    no_tables, key = np.zeros(len(names), np.int64), random_bits(share_key, level)
    score, column = best_column(scores, no_tables, np.int64(0), 0.0, weights, unsplit, features, share, key)
    bin = np.int64(bins[column])
    splits[level, 0], splits[level, 1] = column, bin if score > -np.inf else -1
    splits[level, 2], splits[level, 3] = (bin, bin) if one_hot[column] else (bin + 1, 255)
    return score > -np.inf


@kernel
def best_column(
    scores: Floats,
    table_sizes: Longs,
    most_keys: int,
    size_reg: float,
    weights: Floats,
    unsplit: float,
    features: NDArray[np.uint64],
    share: float,
    key: np.uint64,
) -> tuple[float, int]:
    """The score and number of the best column among those that `rsm` keeps. The first wins a tie.

    A CTR's score is cut by (1 + keys / most keys)^-reg.
    With `weights`, columns are compared by their weighted gains over `unsplit`.
    """
    best, winner = -np.inf, 0
    for column in range(len(scores)):
        score = scores[column]
        if table_sizes[column]:
            score *= exact_exp(-size_reg * exact_log(1.0 + table_sizes[column] / most_keys))
        if len(weights):
            if weights[column] == 0.0:
                continue
            # Noise and the size penalty can make a gain negative, and a low weight must not then favour it.
            score = (score - unsplit) * weights[column] if score > unsplit else (score - unsplit) / weights[column]
        if score > best and random_uniform(key, features[column]) < share:
            best, winner = score, column
    return best, winner


@parallel_kernel
def split_sample(
    bins: Bytes,
    lane: int,
    low: int,
    high: int,
    members: NDArray[np.uint64],
    scratch: NDArray[np.uint64],
    runs: Longs,
    node_count: int,
) -> None:
    """Each thread partitions its own runs, stably, so that rows stay in memory order."""
    for part in prange(runs.shape[1]):
        _split_runs(bins, lane, low, high, members, scratch[part], runs, node_count, np.int64(part))


@kernel
def _split_runs(
    bins: Bytes,
    lane: int,
    low: int,
    high: int,
    members: NDArray[np.uint64],
    passed: NDArray[np.uint64],
    runs: Longs,
    node_count: int,
    part: int,
) -> None:
    for node in range(node_count):
        start, end = runs[node, part, 0], runs[node, part, 1]
        run = members[start:end]
        stayed, moved = u64(0), u64(0)
        for i in range(len(run)):
            member = run[i]
            passes = u64(u64(np.int64(bins[member & u64(ROW_MASK), u64(lane)]) - low) <= u64(high - low))
            run[stayed] = member
            passed[moved] = member
            stayed += u64(1) - passes
            moved += passes
        middle = start + np.int64(stayed)
        right = members[middle:end]
        for i in range(len(right)):
            right[i] = passed[i]
        runs[node, part, 1] = middle
        runs[node + node_count, part, 0] = middle
        runs[node + node_count, part, 1] = end


@parallel_kernel
def choose_node_splits(
    histograms: Longs,
    nodes: Longs,
    offsets: Ints,
    one_hot: Flags,
    directions: Ints,
    names: NDArray[np.uint64],
    rule: _NodeRule,
    key: np.uint64,
    winners: Floats,
    parts: int,
) -> None:
    """Each thread takes an equal run of the (node, column) pairs."""
    for part in prange(parts):
        low, high = share(len(nodes) * len(names), np.int64(part), parts)
        _choose_share(histograms, nodes, offsets, one_hot, directions, names, rule, key, winners, low, high)


@kernel
def _choose_share(
    histograms: Longs,
    nodes: Longs,
    offsets: Ints,
    one_hot: Flags,
    directions: Ints,
    names: NDArray[np.uint64],
    rule: _NodeRule,
    key: np.uint64,
    winners: Floats,
    low: int,
    high: int,
) -> None:
    dimensions, gradient_unit, weight_unit, l2, cosine, noise = rule
    gradients, weights = np.empty(_MOST_BINS), np.empty(_MOST_BINS)
    # `lighter` sums the weight of a split's lighter side, and stays 0 for a split that is not allowed.
    numerator, denominator, lighter = np.empty(_MOST_BINS), np.empty(_MOST_BINS), np.empty(_MOST_BINS)
    for pair in range(low, high):
        node, column = pair // len(names), pair % len(names)
        place, start, size = u64(nodes[node, 0]), u64(offsets[column]), offsets[column + 1] - offsets[column]
        direction = float(directions[column]) if len(directions) else 0.0
        for i in range(size):
            numerator[i], denominator[i], lighter[i] = 0.0, 0.0, 0.0
        for k in range(dimensions):
            g, w = u64(k), u64(min(dimensions + k, histograms.shape[2] - 1))
            gradient_sum, weight_sum = 0, 0
            for i in range(u64(size)):
                gradient_sum += histograms[place, start + i, g]
                weight_sum += histograms[place, start + i, w]
                gradients[i], weights[i] = gradient_sum, weight_sum
            # The last bin keeps the totals, and so scores the node as it is.
            for i in range(u64(size - 1 if one_hot[column] else 0)):
                gradients[i], weights[i] = histograms[place, start + i, g], histograms[place, start + i, w]
            for i in range(size):
                left_gradient, right_gradient = (
                    gradients[i] * gradient_unit,
                    (gradient_sum - gradients[i]) * gradient_unit,
                )
                left_weight, right_weight = weights[i] * weight_unit, (weight_sum - weights[i]) * weight_unit
                left, right = _leaf_value(left_gradient, left_weight, l2), _leaf_value(right_gradient, right_weight, l2)
                numerator[i] += left * left_gradient + right * right_gradient
                denominator[i] += left * left * left_weight + right * right * right_weight
                least = left_weight if left_weight < right_weight else right_weight
                lighter[i] += 0.0 if direction * (right - left) < 0.0 else least
        for i in range(size if cosine else 0):
            numerator[i] /= np.sqrt(denominator[i] + _TINY)

        column_key = random_bits(random_bits(key, nodes[node, 1]), names[column])
        noisy = denominator
        for i in range(size - 1):
            drawn = numerator[i] + noise * random_normal(column_key, i + 1)
            noisy[i] = drawn if lighter[i] > 0.0 else -np.inf
        best, winner = -np.inf, 0
        for i in range(size - 1):
            if noisy[i] > best:
                best, winner = noisy[i], i
        score = numerator[winner] + noise * random_normal(column_key, 0) if best > -np.inf else best
        winners[node, column, 0], winners[node, column, 1] = score, winner
        winners[node, column, 2] = numerator[size - 1]


@parallel_kernel
def divide_nodes(
    tests: NDArray[np.uint64],
    nodes: Longs,
    members: NDArray[np.uint64],
    scratch: NDArray[np.uint64],
    runs: Longs,
    node_count: int,
) -> None:
    """Each thread partitions its own run of each node, stably, so that rows stay in memory order."""
    for part in prange(runs.shape[1]):
        _divide_runs(tests, nodes, members, scratch[part], runs, node_count, np.int64(part))


@kernel
def _divide_runs(
    tests: NDArray[np.uint64],
    nodes: Longs,
    members: NDArray[np.uint64],
    passed: NDArray[np.uint64],
    runs: Longs,
    node_count: int,
    part: int,
) -> None:
    for i in range(len(nodes)):
        first, stride, low, high = tests[i, 0], tests[i, 1], tests[i, 2], tests[i, 3]
        start, end = runs[nodes[i], part, 0], runs[nodes[i], part, 1]
        run = members[start:end]
        stayed, moved = u64(0), u64(0)
        for position in range(len(run)):
            member = run[position]
            passes = u64(passes_test(first, stride, low, high, member & u64(ROW_MASK)))
            run[stayed] = member
            passed[moved] = member
            stayed += u64(1) - passes
            moved += passes
        for position in range(moved):
            run[stayed + u64(position)] = passed[position]
        runs[nodes[i], part, 1] = runs[node_count + i, part, 0] = start + np.int64(stayed)
        runs[node_count + i, part, 1] = end
