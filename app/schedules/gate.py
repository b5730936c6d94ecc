"""The promotion gate: from three predictors' scores on the same rows, a decision and its reason."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.schedules.intervals import Floats, Gain, Scorer, gain, measure
from app.schedules.request import Promotion
from app.schedules.schemas import Scores
from gpu_core.objectives.metrics import read_metric


@dataclass(frozen=True)
class Comparison:
    metric: str
    weight: Floats  # of the rows that neither model trained on
    challenger: Scorer
    constant: Scorer
    champion: Scorer | None
    groups: NDArray[np.int64] | None = None  # a number for each row's, if the job has a group_id


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    scores: Scores


def decide(comparison: Comparison, rules: Promotion) -> Decision:
    metric, weight = comparison.metric, comparison.weight
    scores = Scores(metric=metric, rows=len(weight))
    reject = partial(Decision, False, scores=scores)
    if len(weight) < rules.min_rows:
        return reject(
            f"Too few rows to judge on: {len(weight)} that neither model trained on, where {rules.min_rows} are "
            "needed. Add rows, raise the job's `eval_fraction`, or name trusted rows in `promotion.dataset`."
        )
    measured = partial(measure, weight=weight, units=comparison.groups)
    challenger, constant = measured(comparison.challenger), measured(comparison.constant)
    champion = measured(comparison.champion) if comparison.champion else None
    if challenger is None or constant is None or (comparison.champion and champion is None):
        return reject(
            f"{metric} is undefined on the {len(weight)} rows to judge on, as it is when all or nearly all of them "
            "have the same target. Check the labels, or choose another `promotion.metric`."
        )

    compare = partial(gain, larger_is_better=read_metric(metric).larger_is_better)
    scores.challenger_score, scores.constant_score = challenger.score, constant.score
    on_rows = f"on {len(weight)} rows"
    if champion:
        over_champion = compare(challenger, champion)
        scores.champion_score = champion.score
        scores.gain, scores.gain_interval = over_champion.value, (over_champion.low, over_champion.high)
        # Bad labels spoil the holdout too, where a model that learned them beats one that is right.
        if compare(champion, constant).high < 0:
            return reject(
                f"The data is suspect: the champion is clearly worse than a constant prediction ({metric} "
                f"{champion.score:.4g} against {constant.score:.4g} {on_rows}). Check the labels. If they are right "
                "and the world has changed, move the alias to this run's model by hand."
            )
    against_constant = f"{metric} {challenger.score:.4g} against {constant.score:.4g} {on_rows}"
    if compare(challenger, constant).low <= 0:
        return reject(
            f"The challenger does not clearly beat a constant prediction ({against_constant}). "
            "Check that the labels belong to their rows, and that there are enough rows to learn from."
        )
    if not champion:
        reason = f"There was no champion, and the challenger clearly beats a constant prediction ({against_constant})."
        return Decision(True, reason, scores)
    found = f"The challenger's {metric} is {challenger.score:.4g} and the champion's {champion.score:.4g} {on_rows}"
    promoted = over_champion.value >= rules.min_gain
    bar = f"{'at least' if promoted else 'less than'} `min_gain`, {rules.min_gain:g}"
    return Decision(promoted, f"{found}: {_in_words(over_champion)}, which is {bar}.", scores)


def _in_words(found: Gain) -> str:
    return f"a gain of {found.value:.3g} (95% interval {found.low:.3g} to {found.high:.3g})"
