"""The jobs of a study that make no model. They hand back findings instead."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from app.core.storage import Storage
from app.jobs.request import StudyJobSpec
from app.jobs.stored import store_eval_predictions
from gpu_core import Callback, IterationRecord, TrainingResult
from gpu_core.api.options import read_metric
from gpu_core.api.planning import Plan
from workers.messages import Assignment, Success

Run = Callable[[Plan, Sequence[Callback]], TrainingResult]  # resumed, reported and within the time limit


def train_part(assignment: Assignment, part: StudyJobSpec, plan: Plan, storage: Storage, run: Run) -> Success:
    pruner = _Pruner(part.bars, plan.options.eval_metric)
    result = run(plan, [pruner])
    if part.role == "fold":
        assert plan.eval is not None and result.eval_scores is not None
        store_eval_predictions(storage, assignment.result_folder, result.model, plan.eval, result.eval_scores)
    stop_reason: str = result.stop_reason
    if stop_reason == "callback":
        stop_reason = "pruned" if pruner.has_pruned else "time_limit"
    profile = asdict(result.profile) if result.profile else None
    best_iteration = result.history.best_iteration
    return Success(None, result.device, best_iteration, stop_reason, result.warnings, profile, findings(plan, result))


def findings(plan: Plan, result: TrainingResult) -> dict[str, Any]:
    score = result.model.metrics["eval"].get(plan.options.eval_metric)
    return {"score": score, "tree_count": result.history.kept_tree_count}


class _Pruner(Callback):
    """Stops a trial from within, since cancelling it would cost the worker its warm process."""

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
