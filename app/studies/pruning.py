"""The scores that a trial must reach as it grows. They are set as it is made, and its trainer holds it to them."""

from collections.abc import Sequence

import numpy as np

from app.core.context import Context
from app.jobs.tables import Job
from app.studies.curves import read_curves
from app.studies.tables import Study

LEADERS = 3
_CHECKS = 10
_FEWEST_TREES = 10
_FIRST_LAG = 0.3  # of the trees so far


def bars_for(context: Context, study: Study, trial: Job, leaders: Sequence[Job]) -> dict[int, float]:
    """By tree count: the median of what the best trials had reached somewhat earlier.

    The lag allowed shrinks to none, since shallow trees start slowly and may end best. A trial with a lower learning
    rate is compared at the same product of rate and trees, and one with a higher rate must be ahead by its root.
    """
    if len(leaders) < LEADERS:  # One alone may have been lucky, and would have every other trial pruned.
        return {}
    iterations, rate = trial.resolved_params["iterations"], trial.resolved_params["learning_rate"]
    counts = np.unique(iterations * np.arange(1, _CHECKS) // _CHECKS)
    counts = counts[counts >= _FEWEST_TREES]
    reached = []
    for leader in leaders:
        best = np.fmin.accumulate(study.loss_of(1) * read_curves(context, leader, "eval")[study.metric])
        ratio = rate / leader.resolved_params["learning_rate"]
        pace = (1 - _FIRST_LAG * (1 - counts / iterations)) * min(ratio, ratio**0.5)
        reached.append(best[np.clip((counts * pace).astype(int), 1, len(best)) - 1])
    bars = zip(counts.tolist(), np.median(reached, axis=0).tolist(), strict=True)
    return {trees: study.loss_of(loss) for trees, loss in bars if np.isfinite(loss)}
