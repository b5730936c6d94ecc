"""How much better one predictor is than another on the same rows, and how sure that is.

The interval is a delete-a-group jackknife: the rows are dealt into groups, and the gain is measured again with each
group left out. Both predictors lose the same rows, so the noise that they share cancels. It serves any metric, AUC
included, for a tenth of the work of a bootstrap.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# One predictor's score on the rows, given their weights. None where the metric is undefined.
Scorer = Callable[[Floats], float | None]

_GROUPS = 100
_SEED = 0
_NORMAL_QUANTILE = 1.959964  # of 97.5%


@dataclass(frozen=True)
class Measurement:
    score: float
    without_each_group: Floats


@dataclass(frozen=True)
class Gain:
    """Above 0 is better. `low` and `high` bound a 95% confidence interval."""

    value: float
    low: float
    high: float


def measure(scorer: Scorer, weight: Floats, units: NDArray[np.int64] | None = None) -> Measurement | None:
    """None if the metric is undefined on the rows, or would be without one group of them.

    Rows with the same number in `units`, such as a query's, are left out together.
    """
    distinct, unit = np.unique(np.arange(len(weight)) if units is None else units, return_inverse=True)
    group_count = min(_GROUPS, len(distinct))
    groups = np.random.default_rng(_SEED).permutation(len(distinct))[unit] % group_count
    scores = np.array([scorer(weight), *(scorer(weight * (groups != group)) for group in range(group_count))], float)
    return Measurement(float(scores[0]), scores[1:]) if np.isfinite(scores).all() else None


def gain(ours: Measurement, theirs: Measurement, *, larger_is_better: bool) -> Gain:
    value = ours.score - theirs.score if larger_is_better else theirs.score - ours.score
    differences = ours.without_each_group - theirs.without_each_group
    freedom = len(differences) - 1
    margin = _student_quantile(freedom) * math.sqrt(freedom * differences.var())
    return Gain(value, value - margin, value + margin)


def _student_quantile(freedom: int) -> float:
    """Fisher's expansion, which is within 0.2% from 9 degrees of freedom up."""
    z = _NORMAL_QUANTILE
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
