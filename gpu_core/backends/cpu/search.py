"""The Numba kernels of `contracts.search`: scoring splits, choosing the best, and dividing the sample by it.

Oblivious trees come first, then non-symmetric ones. The histograms that they score are built in `histograms`.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Ints, Longs
from gpu_core.backends.constants import LARGEST_L2
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ScoreRule, SelectionRule
from gpu_core.backends.cpu.primitives import clear, deal_quads, passes_test, share, u64
from gpu_core.backends.cpu.sampling import ROW_MASK
from gpu_core.exact import to_double
from gpu_core.jit import kernel, parallel_kernel, row_function, subroutine
from gpu_core.randomness import LARGEST_NORMAL, random_bits, random_normal, random_uniform

_MOST_BINS = 256
# Columns are scored in bands of at most this many cells, whose running sums stay in the first-level cache.
_BAND = _MOST_BINS
# Keeps the cosine's denominator above zero.
_TINY = 1e-100


@parallel_kernel
def score_splits(
    part: int,
    parts: int,
    histograms: Longs,
    slots: Ints,
    fresh: Flags,
    offsets: Ints,
    one_hot: Flags,
    rule: ScoreRule,
    first_node: int,
    terms: Floats,
) -> None:
    """Each thread takes the columns that are dealt to it, a band at a time, and adds all nodes to them in order."""
    dimensions, statistics, step = rule.dimensions, histograms.shape[2], 2 if rule.paired else 1
    outputs = 1 if statistics > dimensions + 1 else dimensions  # that share a weight
    unit = rule.sampling.weight_scale / rule.sampling.gradient_scale / rule.sampling.gradient_scale
    # For the body and the tail, each statistic's sums on the left of each split, and then on both sides together.
    left, products = np.empty((step, statistics + 1, _BAND + 8), np.int64), np.empty((4, _BAND + 8))
    body, tail, is_empty = left[0], left[step - 1], np.empty(len(histograms), np.int64)
    clear(is_empty)
    quads, _ = deal_quads(slots, fresh, len(one_hot) // len(slots) // 4, part, parts)
    for quad in quads:
        first = 4 * quad
        while first < 4 * quad + 4:
            end = first + 1
            while end < 4 * quad + 4 and offsets[end + 1] - offsets[first] <= _BAND:
                end += 1
            start, size = u64(offsets[first]), u64(offsets[end] - offsets[first])
            for i in range(size if first_node == 0 else u64(0)):
                terms[0, start + i] = terms[1, start + i] = 0.0
            for node in range(0, len(histograms), step):
                if is_empty[node]:
                    continue
                l2 = rule.l2[(first_node + node) // 2 % len(rule.l2) if rule.paired else 0] * rule.sampling.weight_scale
                l2, weighs = min(max(l2, 1 / LARGEST_L2), LARGEST_L2), 0
                for role in range(step):
                    for s in range(0, statistics, 2):
                        _sum_left(histograms, u64(node + role), u64(s), offsets, one_hot, first, end, left, u64(role))
                for weight in range(dimensions, statistics):
                    weighs |= body[weight, _BAND]
                    for k in range(outputs):
                        _add_products(body, tail, rule.paired, u64(weight - dimensions + k), k == 0, size, products)
                    if rule.paired:
                        _add_terms(body, tail, u64(weight), products, 2, l2, unit, terms, start, size)
                    else:
                        _add_terms(body, body, u64(weight), products, 0, l2, unit, terms, start, size)
                is_empty[node] = not weighs
            first = end


@row_function
def _sum_left(
    histograms: Longs, node: int, s: int, offsets: Ints, one_hot: Flags, first: int, end: int, left: Longs, role: int
) -> None:
    """Sum statistics s and s + 1 on one side of every split of columns [first, end), and over the whole node."""
    width, sums, second = u64(histograms.shape[2]), (0, 0), s + u64(1)
    other = second if second < width else s
    for column in range(u64(first), u64(end)):
        start, size = u64(offsets[column]), u64(offsets[column + u64(1)] - offsets[column])
        at, sums = start - u64(offsets[u64(first)]), (0, 0)
        for i in range(size):
            sums = sums[0] + histograms[node, start + i, s], sums[1] + histograms[node, start + i, other]
            left[role, s, at + i], left[role, second, at + i] = sums
        for i in range(size - u64(1) if one_hot[column] else u64(0)):
            left[role, s, at + i] = histograms[node, start + i, s]
            left[role, second, at + i] = histograms[node, start + i, other]
    left[role, s, _BAND], left[role, second, _BAND] = sums


@row_function
def _add_products(body: Longs, tail: Longs, paired: bool, k: int, is_first: bool, size: int, products: Floats) -> None:
    """Add an output's part to the P of both sides, and if `paired` to their Q (see `score_splits` in the contracts)."""
    total, tail_total, squares = float(body[k, _BAND]), float(tail[k, _BAND]), u64(2 if paired else 0)
    for i in range(size):
        low, high = _sides(body[k, i], total)
        products[squares, i] = low * low if is_first else products[squares, i] + low * low
        products[squares + u64(1), i] = high * high if is_first else products[squares + u64(1), i] + high * high
    for i in range(size if paired else u64(0)):
        (low, high), (tail_low, tail_high) = _sides(body[k, i], total), _sides(tail[k, i], tail_total)
        products[0, i] = (0.0 if is_first else products[0, i]) + low * tail_low
        products[1, i] = (0.0 if is_first else products[1, i]) + high * tail_high


@row_function
def _add_terms(
    body: Longs,
    tail: Longs,
    weight: int,
    products: Floats,
    squares: int,
    l2: float,
    unit: float,
    terms: Floats,
    start: int,
    size: int,
) -> None:
    total, tail_total = float(body[weight, _BAND]), float(tail[weight, _BAND])
    for i in range(size):
        (low, high), (tail_low, tail_high) = _sides(body[weight, i], total), _sides(tail[weight, i], tail_total)
        # Each side is multiplied by the other's denominator, so that one division serves both.
        for_low, for_high = high + l2 if low > 0.0 else 0.0, low + l2 if high > 0.0 else 0.0
        inverse = 1.0 / ((low + l2) * (high + l2))
        numerator = products[0, i] * for_low + products[1, i] * for_high
        of_low, of_high = products[squares, i] * for_low, products[squares + 1, i] * for_high
        denominator = of_low * (for_low * tail_low) + of_high * (for_high * tail_high)
        terms[0, start + i] += numerator * (inverse * unit)
        terms[1, start + i] += denominator * inverse * (inverse * unit)


@row_function
def _sides(left: int, total: float) -> tuple[float, float]:
    return to_double(left), total - to_double(left)


@kernel
def score_monotone_splits(
    histograms: Longs, offsets: Ints, directions: Ints, rule: ScoreRule, first_node: int, terms: Floats
) -> None:
    """As `score_splits` for one output, but a node whose halves go against the column's direction stays whole."""
    step, l2 = 2 if rule.paired else 1, rule.l2
    units = 1.0 / rule.sampling.gradient_scale, 1.0 / rule.sampling.weight_scale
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


@parallel_kernel
def choose_splits(
    part: int,
    parts: int,
    terms: Floats,
    slots: Ints,
    fresh: Flags,
    offsets: Ints,
    names: NDArray[np.uint64],
    rule: ScoreRule,
    level: int,
    winners: Floats,
) -> None:
    """Each thread takes the columns that it has scored."""
    noise, key, clean = rule.sampling.noise, random_bits(rule.sampling.noise_key, level), np.empty(_MOST_BINS)
    quads, _ = deal_quads(slots, fresh, len(names) // len(slots) // 4, part, parts)
    for quad in quads:
        for column in range(4 * quad, min(4 * quad + 4, len(winners))):
            numerator, denominator = terms[0, offsets[column] : offsets[column + 1]], terms[1, offsets[column] :]
            for k in range(len(numerator)):
                clean[k] = numerator[k] / np.sqrt(denominator[k] + _TINY) if rule.cosine else numerator[k]
            column_key, best, winner = random_bits(key, names[column]), -np.inf, 0
            for k in range(len(numerator) - 1):
                if clean[k] + noise * LARGEST_NORMAL > best:
                    noisy = clean[k] + noise * random_normal(column_key, k + 1)
                    if noisy > best:
                        best, winner = noisy, k
            winners[column, 0] = (
                clean[winner] + noise * random_normal(column_key, np.int64(0)) if best > -np.inf else best
            )
            winners[column, 1], winners[column, 2] = winner, clean[len(numerator) - 1]


@kernel
def select_split(winners: Floats, rule: SelectionRule, sampling: Sampling, splits: Ints, level: int) -> None:
    best, winner, key = -np.inf, -1, random_bits(sampling.rsm_key, level)
    for column in range(len(winners) if level == 0 or splits[level - 1, 0] >= 0 else 0):
        weight = rule.weights[column]
        if weight != 0.0:
            gain = winners[column, 0] * rule.penalties[column] - winners[column, 2]
            gain = gain * weight if gain > 0.0 else gain / weight
            if gain > best and random_uniform(key, rule.rsm_names[column]) < rule.rsm:
                best, winner = gain, column
    bin, one_hot = (np.int64(winners[winner, 1]), rule.one_hot[winner]) if winner >= 0 else (np.int64(0), False)
    splits[level, 0], splits[level, 1] = winner, bin
    splits[level, 2], splits[level, 3] = (bin, bin) if one_hot else (bin + 1, 255)


@parallel_kernel
def split_sample(
    part: int,
    parts: int,
    split: Ints,
    locations: NDArray[np.uint64],
    members: NDArray[np.uint64],
    scratch: NDArray[np.uint64],
    runs: Longs,
    node_count: int,
) -> None:
    """Each thread partitions its own runs."""
    for node in range(node_count):
        if split[0] < 0:
            runs[node + node_count, part, 0] = runs[node + node_count, part, 1] = runs[node, part, 1]
        else:
            test = locations[split[0], 0], locations[split[0], 1], u64(split[2]), u64(split[3])
            _divide_run(test, members, scratch[part], runs[node, part], runs[node + node_count, part])


@parallel_kernel
def divide_nodes(
    part: int,
    parts: int,
    tests: NDArray[np.uint64],
    nodes: Longs,
    members: NDArray[np.uint64],
    scratch: NDArray[np.uint64],
    runs: Longs,
    node_count: int,
) -> None:
    """Each thread partitions its own run of each node."""
    for i in range(len(nodes)):
        test = tests[i, 0], tests[i, 1], tests[i, 2], tests[i, 3]
        _divide_run(test, members, scratch[part], runs[nodes[i], part], runs[node_count + i, part])


@subroutine
def _divide_run(
    test: tuple[int, int, int, int], members: NDArray[np.uint64], passed: NDArray[np.uint64], old: Longs, new: Longs
) -> None:
    """Move the members that pass the test from one run to a new one, stably, so that rows stay in memory order."""
    first, stride, low, high = test
    run, moved = members[old[0] : old[1]], u64(0)
    for i in range(u64(len(run))):
        member = run[i]
        run[i - moved] = passed[moved] = member
        moved += u64(passes_test(first, stride, low, high, member & u64(ROW_MASK)))
    right = run[len(run) - np.int64(moved) :]
    for i in range(len(right)):
        right[i] = passed[i]
    new[0], new[1] = old[1] - len(right), old[1]
    old[1] = new[0]


@parallel_kernel
def choose_node_splits(
    part: int,
    parts: int,
    histograms: Longs,
    nodes: Longs,
    offsets: Ints,
    one_hot: Flags,
    directions: Ints,
    names: NDArray[np.uint64],
    rule: ScoreRule,
    winners: Floats,
) -> None:
    """Each thread takes an equal run of the (node, column) pairs."""
    low, high = share(len(nodes) * len(names), part, parts)
    dimensions, cosine, l2 = rule.dimensions, rule.cosine, rule.l2[0]
    noise, key = rule.sampling.noise, rule.sampling.noise_key
    gradient_unit, weight_unit = 1.0 / rule.sampling.gradient_scale, 1.0 / rule.sampling.weight_scale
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
