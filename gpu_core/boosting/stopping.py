"""Overfitting detectors. They decide how many trees a model has, so they avoid the C library's exp and erf."""

from collections.abc import Sequence
from math import pi, sqrt

import numpy as np

from gpu_core.exact import exact_exp
from gpu_core.options.resolved import ResolvedOptions

_DECAY = 0.99
# _DECAY to the powers 1999 down to 0, by multiplication alone.
_DISCOUNTS = np.cumprod([1.0] + [_DECAY] * 1999)[::-1]
_TINY = 1e-10


class OverfittingDetector:
    """Follows the eval metric, signed so that larger is better, and says when to stop."""

    def __init__(self, options: ResolvedOptions) -> None:
        self._options = options
        self._scores: list[float] = []
        self._best = 0
        self._expected_rise = 0.0

    def add(self, score: float) -> bool:
        """Take the next score; True means that training has overfitted."""
        options, scores = self._options, self._scores
        scores.append(score)
        if score > scores[self._best]:
            self._best = len(scores) - 1
        if options.od_type == "IncToDec":
            recent = np.array(scores[-len(_DISCOUNTS) :])
            rise = float((_DISCOUNTS[-len(recent) :] * (score - recent)).max())
            self._expected_rise = max(_DECAY * self._expected_rise, rise)
        if options.od_type is None or len(scores) - 1 - self._best < options.od_wait:
            return False
        if options.od_type == "Iter":
            return True
        if options.od_type == "Wilcoxon":
            return _signed_rank_p_value(scores[self._best :]) < options.od_pval
        fall = scores[self._best] - score
        return exact_exp(-0.5 / max(self._expected_rise / max(fall, _TINY), _TINY)) < options.od_pval


def _signed_rank_p_value(scores: Sequence[float]) -> float:
    """Wilcoxon's two-sided test that the steps between scores have no drift, in its normal approximation."""
    steps = np.diff(scores)
    steps = steps[steps != 0]
    n = len(steps)
    if n == 0:
        return 1.0
    _, groups, ties = np.unique(np.abs(steps), return_inverse=True, return_counts=True)
    # Tied steps share their mean rank. Twice that is an integer, so the sums are exact.
    doubled_ranks = (2 * np.cumsum(ties) - ties + 1)[groups]
    signed_sum = int(doubled_ranks[steps > 0].sum()) - n * (n + 1) // 2
    return _normal_tails(abs(signed_sum) / sqrt(int((doubled_ranks * doubled_ranks).sum()) / 4))


def _normal_tails(z: float) -> float:
    """P(|Z| > z) to about 1e-14, from the series of the normal integral whose terms are all positive."""
    if z > 8:
        return 0.0
    total, term = 0.0, z
    for odd in range(3, 300, 2):
        total += term
        term *= z * z / odd
    return 1 - total * exact_exp(-z * z / 2) * sqrt(2 / pi)
