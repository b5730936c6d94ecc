"""What every kind of job is given to train with."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.messages import Assignment, Busy, Send, Success
from boostyard.pipeline.training.snapshots import SnapshotKeeper
from gpu_core import Callback, IterationRecord, TrainingResult
from gpu_core.api.planning import Plan
from gpu_core.api.tables import Mask
from gpu_core.api.training import Backend, Cluster, run_training


@dataclass(frozen=True)
class Training:
    """A job that has been planned, with its device or its cluster open."""

    assignment: Assignment
    request: JobCreate
    plan: Plan  # of the first pass
    compared: Mask | None  # The rows that a schedule's comparison model leaves out.
    storage: Storage
    backend: Backend
    cluster: Cluster | None
    send: Send
    keeper: SnapshotKeeper | None

    def time_limit(self, refit_share: float) -> float:
        """The first pass's seconds, if the later passes together take `refit_share` times as long."""
        return (self.request.time_limit_seconds or math.inf) / (1 + refit_share)

    def run_first_pass(self, *callbacks: Callback, refit_share: float = 0.0) -> TrainingResult:
        """Train the plan from its last snapshot, within the time limit, and report each tree."""
        limit = self.time_limit(refit_share)
        return self.run(self.plan, [_Reporter(self.send, refit_share, limit), TimeLimit(limit), *callbacks])

    def run(self, plan: Plan, callbacks: Sequence[Callback], earlier: Sequence[IterationRecord] = ()) -> TrainingResult:
        """Train one pass. `earlier` has the last record of each pass before it."""
        if self.keeper:
            return self.keeper.run(plan, callbacks, self.backend, self.cluster, earlier)
        return run_training(plan, callbacks, self.backend, self.cluster)

    def success(
        self, first: TrainingResult, model_details: dict[str, Any] | None = None, *, pruned: bool = False
    ) -> Success:
        """The job's outcome, from the result of its first pass."""
        stop_reason: str = first.stop_reason
        if stop_reason == "callback":
            stop_reason = "pruned" if pruned else "time_limit"
        findings = None
        if self.assignment.study_spec:
            score = first.model.metrics["eval"].get(self.plan.options.eval_metric)
            findings = {"score": score, "tree_count": first.history.kept_tree_count}
        profile = asdict(first.profile) if first.profile else None
        best_iteration = first.history.best_iteration
        return Success(model_details, first.device, best_iteration, stop_reason, first.warnings, profile, findings)


class TimeLimit(Callback):
    """Stops training after so many seconds. Elapsed time carries on from a snapshot, so this holds across attempts."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last_iteration = 0

    def on_start(self, plan: Plan) -> None:
        self._last_iteration = plan.most_trees - 1

    def after_iteration(self, record: IterationRecord) -> bool:
        return record.elapsed_seconds >= self._seconds and record.iteration < self._last_iteration


class _Reporter(Callback):
    """Sends each tree's record to the supervisor, with the later passes added to its time left."""

    def __init__(self, send: Send, refit_share: float, limit: float) -> None:
        self._send = send
        self._refit_share = refit_share
        self._limit = limit
        self._warm_up_seconds = 0.0
        self._last_iteration = 0

    def on_start(self, plan: Plan) -> None:
        self._last_iteration = plan.most_trees - 1

    def after_iteration(self, record: IterationRecord) -> None:
        if record.iteration == 0:  # A refit finds its kernels loaded.
            self._warm_up_seconds = record.elapsed_seconds
        remaining = min(record.remaining_seconds, max(self._limit - record.elapsed_seconds, 0.0))
        refit_seconds = self._refit_share * (record.elapsed_seconds - self._warm_up_seconds + remaining)
        if (remaining := remaining + refit_seconds) != record.remaining_seconds:
            record = replace(record, remaining_seconds=remaining)
        self._send(record)
        if record.iteration == self._last_iteration:
            self._send(Busy())  # The records go with it, and are stored while the model is built.
