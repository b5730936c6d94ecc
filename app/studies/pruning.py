"""The scores that a trial must reach as it grows. They are set as it is made, and its trainer holds it to them."""

from collections.abc import Sequence

import numpy as np

from app.context import Context
from app.jobs.tables import Job
from app.studies.curves import read_curves
from app.studies.tables import Study

LEADERS = 3
_CHECKS = 10
_FEWEST_TREES = 10


def bars_for(context: Context, study: Study, trial: Job, leaders: Sequence[Job]) -> dict[int, float]:
    """By tree count: the median of what the best trials had reached somewhat earlier.

    The lag allowed shrinks from half the trees to none, since shallow trees start slowly and may end best.
    A trial with a lower learning rate is compared at the same product of rate and trees.
    """
    iterations, rate = trial.resolved_params["iterations"], trial.resolved_params["learning_rate"]
    counts = np.unique(iterations * np.arange(1, _CHECKS) // _CHECKS)
    counts = counts[counts >= _FEWEST_TREES]
    reached = []
    for leader in leaders:
        best = np.fmin.accumulate(study.loss_of(1) * read_curves(context, leader, "eval")[study.metric])
        pace = (1 + counts / iterations) / 2 * min(1, rate / leader.resolved_params["learning_rate"])
        reached.append(best[np.clip((counts * pace).astype(int), 1, len(best)) - 1])
    if not reached:
        return {}
    bars = zip(counts.tolist(), np.median(reached, axis=0).tolist(), strict=True)
    return {trees: study.loss_of(loss) for trees, loss in bars if np.isfinite(loss)}
