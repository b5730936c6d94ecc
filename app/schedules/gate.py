"""The promotion gate: a decision from the challenger's and the champion's scores on the same rows.

Its confidence interval is a delete-a-group jackknife: the rows are dealt into groups, and the gain is measured again
with each group left out. Both models lose the same rows, so the noise that they share cancels. It serves any metric,
AUC included, for a tenth of the work of a bootstrap.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.schedules.label_checks import Floats
from app.schedules.request import Promotion
from app.schedules.schemas import Scores
from gpu_core.api.options import read_metric
from gpu_core.formatting import significant

# One predictor's score on the rows, given their weights. None where the metric is undefined.
Scorer = Callable[[Floats], float | None]

_JACKKNIFE_GROUPS = 100
_SEED = 0
_NORMAL_QUANTILE = 1.959964  # of 97.5%

# Rows of one day or place err together, so an interval from rows alone is too narrow to reject on by itself.
_TOLERANCE = 0.03  # of the champion's error
_FAR_FEWER = 0.5


@dataclass(frozen=True)
class Measurement:
    score: float
    without_each_group: Floats


@dataclass(frozen=True)
class Gain:
    """How much better one model scores than another, above 0 being better, with its 95% confidence interval."""

    value: float
    low: float
    high: float


def measure(scorer: Scorer, weight: Floats, units: NDArray[np.int64] | None = None) -> Measurement | None:
    """Score the rows, and again without each jackknife group. None if the metric is undefined in any of those.

    Rows with the same number in `units`, such as a query's, are left out together.
    """
    distinct, unit = np.unique(np.arange(len(weight)) if units is None else units, return_inverse=True)
    group_count = min(_JACKKNIFE_GROUPS, len(distinct))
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
    """The 97.5% quantile of Student's t, by Fisher's expansion, within 0.2% from 9 degrees of freedom up."""
    z = _NORMAL_QUANTILE
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


@dataclass(frozen=True)
class Comparison:
    metric: str
    weight: Floats  # of the rows that neither model trained on
    challenger: Scorer
    constant: Scorer
    champion: Scorer | None
    groups: NDArray[np.int64] | None = None  # a number for each row's, if the job has a group_id
    relative_rows: float = 1.0  # how many rows the challenger learned for each that the champion did


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    scores: Scores


def decide(comparison: Comparison, rules: Promotion) -> Decision:
    metric, weight = comparison.metric, comparison.weight
    scores = Scores(metric=metric, rows=len(weight))
    decision = partial(Decision, scores=scores)
    if len(weight) < rules.min_rows:
        return decision(
            False,
            f"Too few rows to judge on: {len(weight)} that neither model trained on, where {rules.min_rows} are "
            "needed. Add rows, raise the job's `eval_fraction`, or give the schedule trusted rows.",
        )
    measured = partial(measure, weight=weight, units=comparison.groups)
    challenger, constant = measured(comparison.challenger), measured(comparison.constant)
    champion = measured(comparison.champion) if comparison.champion else None
    if challenger is None or constant is None or (comparison.champion and champion is None):
        return decision(
            False,
            f"{metric} is undefined on the {len(weight)} rows to judge on, as it is when all or nearly all of them "
            "have the same target. Check the labels, or judge by another metric.",
        )

    larger_is_better = read_metric(metric).larger_is_better
    scores.challenger_score, scores.constant_score = challenger.score, constant.score
    if champion is None:
        own, plain = (_in_unit(metric, each.score) for each in (challenger, constant))
        found = f"{metric} {own} against {plain} on {len(weight)} rows"
        if gain(challenger, constant, larger_is_better=larger_is_better).low > 0:
            reason = f"There was no champion, and the challenger clearly beats a constant prediction ({found})."
            return decision(True, reason)
        return decision(
            False,
            f"The challenger does not clearly beat a constant prediction ({found}). "
            "Check that the labels belong to their rows, and that there are enough rows to learn from.",
        )

    over = gain(challenger, champion, larger_is_better=larger_is_better)
    scores.champion_score, scores.gain, scores.gain_interval = champion.score, over.value, (over.low, over.high)
    error = abs(1 - champion.score if larger_is_better else champion.score)
    promoted, conclusion = _conclude(metric, over, error, comparison.relative_rows, rules.min_gain)
    return decision(
        promoted,
        f"The challenger's {metric} is {_in_unit(metric, challenger.score)} and the champion's "
        f"{_in_unit(metric, champion.score)} on {len(weight)} rows: a gain of {_in_unit(metric, over.value, 3)} "
        f"(95% interval {_in_unit(metric, over.low, 3)} to {_in_unit(metric, over.high, 3)}), {conclusion}.",
    )


def _in_unit(metric: str, value: float, digits: int = 4) -> str:
    """A share or a percentage is given in percent, as the dashboard shows it."""
    to_percent = {"share": 100, "percent": 1}.get(read_metric(metric).unit or "")
    return f"{significant(to_percent * value, digits)}%" if to_percent else significant(value, digits)


def _conclude(metric: str, over: Gain, error: float, relative_rows: float, min_gain: float | None) -> tuple[bool, str]:
    if min_gain is not None:
        promoted = over.value >= min_gain
        required = _in_unit(metric, min_gain)
        return promoted, f"which is {'at least' if promoted else 'less than'} the gain required, {required}"
    if over.low > 0:
        return True, "so it is clearly better"
    if relative_rows < _FAR_FEWER:
        return False, (
            f"so it is not clearly better, and it learned only {relative_rows:.0%} as many rows. Check that the "
            "dataset still has its history. If it is meant to be shorter, move the alias to this run's model by hand"
        )
    if over.high < -_TOLERANCE * error:
        return False, "so it is clearly worse"
    return True, "so it is not clearly worse, and fresher data wins"
