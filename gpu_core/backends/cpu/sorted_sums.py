"""The CPU's side of `contracts.sorted_sums`. NumPy does all but the loops within groups, so little is compiled."""

import numpy as np

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.contracts.sorted_sums import WEIGHT_LIMIT, Curve, GainKind, RankedGains, SortedSum
from gpu_core.jit import kernel

_INSERTION_RUN = 16  # rows that are sorted by insertion before merging


def sum_sorted(described: SortedSum, scores: Floats) -> int:
    """Take one sum on the rows' raw `scores` [K, rows or more]."""
    return sum_curve(described, scores) if isinstance(described, Curve) else sum_gains(described, scores[0])


def sum_rounded(terms: Floats) -> int:
    """Round terms that are not negative to integers, and add them up."""
    return int((terms + 0.5).astype(np.int64).sum())


def sum_curve(curve: Curve, scores: Floats) -> int:
    """See `Curve`. Tied rows are passed in one step, so the sort need not be stable."""
    score = np.zeros(len(curve.rows))
    for k in curve.coefficients.nonzero()[0]:
        score += curve.coefficients[k] * scores[k].take(curve.rows)
    falling = -np.fmax(score, -np.inf)
    order = falling.argsort()
    ordered, is_step = falling[order], np.ones(len(order) + 1, np.bool_)
    is_step[1:-1] = ordered[1:] != ordered[:-1]
    above = np.zeros((2, len(order) + 1), np.int64)
    curve.weights.take(order, axis=1).cumsum(axis=1, out=above[:, 1:])
    true, false = above.take(is_step.nonzero()[0], axis=1)
    if not curve.of_precision:
        return sum_rounded((false[1:] - false[:-1]).astype(np.float64) * (true[:-1] + true[1:]) / WEIGHT_LIMIT)
    hits = true * curve.units[0]
    predicted = hits + false * curve.units[1]
    precision = np.divide(hits, predicted, out=np.ones(len(hits)), where=predicted > 0)
    return sum_rounded((true[1:] - true[:-1]) * (precision[:-1] + precision[1:]))


def sum_gains(ranking: RankedGains, score: Floats) -> int:
    """See `RankedGains`."""
    starts = ranking.starts
    gains = rank_gains(ranking.gains, np.fmax(score[: starts[-1]], -np.inf), starts)
    if ranking.kind == GainKind.COUNTED:
        running = np.append(0.0, np.cumsum(gains))  # Exact, since these gains are 0 or 1.
        gains *= running[1:] - np.repeat(running[starts[:-1]], np.diff(starts))
    elif ranking.kind == GainKind.CASCADE:
        gains *= _products_before((1 - gains) * ranking.decay, starts)
    return sum_rounded(gains * ranking.place_weights)


@kernel
def rank_gains(gain: Floats, score: Floats, starts: Longs) -> Floats:
    """Each group's gains in the order of their scores, the highest first.

    Of rows that tie the worst comes first, so that a constant model gains nothing.
    """
    gains, scores = gain.copy(), score.copy()
    spare_gains, spare_scores = np.empty(len(gain)), np.empty(len(gain))
    for group in range(len(starts) - 1):
        low, high = starts[group], starts[group + 1]
        for i in range(low, high):  # insertion sorts short runs
            y, s, place, run_start = gains[i], scores[i], i, i - (i - low) % _INSERTION_RUN
            while place > run_start and _before(y, s, gains[place - 1], scores[place - 1]):
                gains[place], scores[place] = gains[place - 1], scores[place - 1]
                place -= 1
            gains[place], scores[place] = y, s
        width = _INSERTION_RUN
        while width < high - low:  # and merging joins them
            for first in range(low, high - width, 2 * width):
                middle, end = first + width, min(first + 2 * width, high)
                for i in range(first, middle):
                    spare_gains[i], spare_scores[i] = gains[i], scores[i]
                left, right = first, middle
                while left < middle:
                    place = left + right - middle
                    if right < end and _before(gains[right], scores[right], spare_gains[left], spare_scores[left]):
                        gains[place], scores[place] = gains[right], scores[right]
                        right += 1
                    else:
                        gains[place], scores[place] = spare_gains[left], spare_scores[left]
                        left += 1
            width *= 2
    return gains


@kernel
def _before(gain: float, score: float, other_gain: float, other_score: float) -> bool:
    return score > other_score or (score == other_score and gain < other_gain)


@kernel
def _products_before(factors: Floats, starts: Longs) -> Floats:
    """For each row, the product of the factors of the rows before it in its group."""
    products = np.empty(len(factors))
    for group in range(len(starts) - 1):
        product = 1.0
        for i in range(starts[group], starts[group + 1]):
            products[i] = product
            product *= factors[i]
    return products
