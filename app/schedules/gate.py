"""The gate's second half: from the challenger's and the champion's scores on the same rows, a decision."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.schedules.intervals import Floats, Gain, Scorer, gain, measure
from app.schedules.request import Promotion
from app.schedules.schemas import Scores
from gpu_core.api.options import read_metric

# Rows of one day or place err together, so an interval from rows alone is too narrow to reject on by itself.
_TOLERANCE = 0.03  # of the champion's error
_FAR_FEWER = 0.5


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
            "needed. Add rows, raise the job's `eval_fraction`, or name trusted rows in `promotion.dataset`.",
        )
    measured = partial(measure, weight=weight, units=comparison.groups)
    challenger, constant = measured(comparison.challenger), measured(comparison.constant)
    champion = measured(comparison.champion) if comparison.champion else None
    if challenger is None or constant is None or (comparison.champion and champion is None):
        return decision(
            False,
            f"{metric} is undefined on the {len(weight)} rows to judge on, as it is when all or nearly all of them "
            "have the same target. Check the labels, or choose another `promotion.metric`.",
        )

    larger_is_better = read_metric(metric).larger_is_better
    scores.challenger_score, scores.constant_score = challenger.score, constant.score
    if champion is None:
        found = f"{metric} {challenger.score:.4g} against {constant.score:.4g} on {len(weight)} rows"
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
    promoted, conclusion = _conclude(over, error, comparison.relative_rows, rules.min_gain)
    return decision(
        promoted,
        f"The challenger's {metric} is {challenger.score:.4g} and the champion's {champion.score:.4g} on {len(weight)} "
        f"rows: a gain of {over.value:.3g} (95% interval {over.low:.3g} to {over.high:.3g}), {conclusion}.",
    )


def _conclude(over: Gain, error: float, relative_rows: float, min_gain: float | None) -> tuple[bool, str]:
    if min_gain is not None:
        promoted = over.value >= min_gain
        return promoted, f"which is {'at least' if promoted else 'less than'} `min_gain`, {min_gain:g}"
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
