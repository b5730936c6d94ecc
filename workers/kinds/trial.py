"""A study's job that makes no model and reports a score: a cross-validation fold, a tuning trial or a check of one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from boostyard.pipeline.jobs.stored import store_eval_predictions
from boostyard.pipeline.training.job import Training
from boostyard.pipeline.training.messages import Success
from gpu_core import Callback, IterationRecord
from gpu_core.api.options import read_metric
from gpu_core.api.training import Jackknife


def train_fold(job: Training) -> Success:
    """Train on the other folds, and store the predictions for this one."""
    result = job.run_first_pass()
    assert job.plan.eval is not None and result.eval_scores is not None
    store_eval_predictions(job.storage, job.assignment.result_folder, result.model, job.plan.eval, result.eval_scores)
    return job.success(result)


def train_trial(job: Training) -> Success:
    """Train for a score, and stop early if it lags behind the study's best trials."""
    assert job.assignment.study_spec
    pruner = _Pruner(job.assignment.study_spec.bars, job.plan.options.eval_metric)
    result = job.run_first_pass(pruner)
    return job.success(result, pruned=pruner.has_pruned)


def train_check(job: Training) -> Success:
    """Train for a score, and take it again without each block of eval rows, to compare it with another check's."""
    result = job.run_first_pass()
    success = job.success(result)
    assert result.eval_scores is not None and success.findings
    [scores] = Jackknife(job.plan).measure([np.atleast_2d(result.eval_scores.T)])
    if np.isnan(scores).any():  # The metric hangs on a few rows, as AUC does on the only positive.
        return success
    return replace(success, findings=success.findings | {"without_block": scores[1:].tolist()})


class _Pruner(Callback):
    """Stops a trial whose best score is below the bar. Cancelling it would cost the worker its warm process."""

    def __init__(self, bars: Mapping[int, float], metric: str) -> None:
        self.has_pruned = False
        self._bars = bars
        self._metric = metric
        self._sign = 1 if read_metric(metric).larger_is_better else -1
        self._best: float | None = None

    def after_iteration(self, record: IterationRecord) -> bool:
        if (score := record.eval.get(self._metric)) is not None:
            self._best = self._sign * score if self._best is None else max(self._best, self._sign * score)
        bar = self._bars.get(record.iteration + 1)
        self.has_pruned = bar is not None and self._best is not None and self._best < self._sign * bar
        return self.has_pruned
