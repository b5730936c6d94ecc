"""Each group's targets in the order of its scores, and the running totals that rank metrics take along them."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import kernel

Floats = NDArray[np.float64]
Starts = NDArray[np.int64]

_RUN = 16


@kernel
def rank_targets(target: Floats, score: Floats, starts: Starts) -> Floats:
    """The highest score comes first. Of rows that tie the worst comes first, so that a constant model gains nothing."""
    targets, scores = target.copy(), score.copy()
    spare_targets, spare_scores = np.empty(len(target)), np.empty(len(target))
    for group in range(len(starts) - 1):
        low, high = starts[group], starts[group + 1]
        for i in range(low, high):  # insertion sorts short runs
            y, s, place, run_start = targets[i], scores[i], i, i - (i - low) % _RUN
            while place > run_start and _before(y, s, targets[place - 1], scores[place - 1]):
                targets[place], scores[place] = targets[place - 1], scores[place - 1]
                place -= 1
            targets[place], scores[place] = y, s
        width = _RUN
        while width < high - low:  # and merging joins them
            for first in range(low, high - width, 2 * width):
                middle, end = first + width, min(first + 2 * width, high)
                for i in range(first, middle):
                    spare_targets[i], spare_scores[i] = targets[i], scores[i]
                left, right = first, middle
                while left < middle:
                    place = left + right - middle
                    if right < end and _before(targets[right], scores[right], spare_targets[left], spare_scores[left]):
                        targets[place], scores[place] = targets[right], scores[right]
                        right += 1
                    else:
                        targets[place], scores[place] = spare_targets[left], spare_scores[left]
                        left += 1
            width *= 2
    return targets


@kernel
def _before(target: float, score: float, other_target: float, other_score: float) -> bool:
    return score > other_score or (score == other_score and target < other_target)


@kernel
def products_before(factors: Floats, starts: Starts) -> Floats:
    """For each row, the product of the factors of the rows before it in its group."""
    products = np.empty(len(factors))
    for group in range(len(starts) - 1):
        product = 1.0
        for i in range(starts[group], starts[group + 1]):
            products[i] = product
            product *= factors[i]
    return products
