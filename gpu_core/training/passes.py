"""Training in several passes, which the caller's callbacks and snapshot see as one run.

The default is two: one chooses the tree count on validation rows, and a refit learns every row.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from gpu_core.backends.profile import combined
from gpu_core.boosting.history import History, IterationRecord
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.dataset.dataset import Dataset
from gpu_core.objectives.metrics import read_metric
from gpu_core.trained_model import Model
from gpu_core.training.callbacks import Callback, TrainingResult
from gpu_core.training.diagnosis import result_warnings
from gpu_core.training.plan import UNSTOPPED, Plan, plan_random_holdout, plan_refit
from gpu_core.trees.grower import TreeUpdate

_NOT_REFITTED = (
    "Training was stopped early, so the model is that of the first pass, which has not learned the validation rows. "
    "Let it finish, or set auto_iterations to false."
)


def train_and_refit(plan: Plan, passes: "Passes") -> TrainingResult:
    """Choose the tree count, then learn every row. If a callback stops that, the first pass's model is kept."""
    validated = plan.validated()
    first, tree_count = passes.choose_tree_count(validated, later=len(plan.learn) / len(validated.learn))
    kept = first
    if not passes.must_stop:
        last = passes.run(plan_refit(validated, tree_count))
        kept = first if passes.must_stop else last
    model = replace(kept.model, metrics=kept.model.metrics | {"eval": {}})
    return passes.result(model, has_every_row=kept is not first)


class Passes(Snapshot, Callback):
    """Runs a plan's passes, and joins their records and trees.

    `run_pass` must train with this object as its snapshot and its only callback.
    """

    def __init__(
        self,
        plan: Plan,
        callbacks: Sequence[Callback],
        snapshot: Snapshot | None,
        run_pass: Callable[[Plan], TrainingResult],
    ) -> None:
        super().__init__()
        self.must_stop = False
        self.validated: TrainingResult | None = None  # the pass whose validation scores calibrate the model
        self._plan, self._callbacks, self._snapshot, self._run_pass = plan, callbacks, snapshot, run_pass
        self._saved_records = snapshot.records.copy() if snapshot else []
        self._saved_updates = snapshot.copy().updates() if snapshot else iter(())
        self._results: list[TrainingResult] = []
        self._warnings: Sequence[str] = ()
        self._all_records: list[IterationRecord] = []
        self._first_tree = self._own_trees = 0
        self._first_second = self._later = 0.0
        self._is_validated = self._last_record_waits = False

    def choose_tree_count(self, plan: Plan, later: float) -> tuple[TrainingResult, int]:
        """Train a validated pass. Returns it, and the tree count that does best on rows which it has not learned."""
        other = plan_random_holdout(plan) if plan.options.auto_iterations else None
        first = self.run(plan, later + (other is not None), is_validated=True)
        counts = [first.history.kept_tree_count]
        if other and not self.must_stop:
            counts.append(self.run(other, later, is_validated=True).history.kept_tree_count)
        return first, max(counts)

    def run(self, plan: Plan, later: float = 0, *, is_validated: bool = False) -> TrainingResult:
        """Train the next pass. Those that follow are expected to take `later` times as long.

        The saved trees are this pass's own up to where its run would have ended.
        """
        options, records = plan.options, self._all_records
        self._first_tree, self._first_second = len(records), records[-1].elapsed_seconds if records else 0.0
        self._own_trees, self._later, self._is_validated = options.iterations, later, is_validated
        history = History(options, read_metric(options.eval_metric).larger_is_better)
        for iteration, record in enumerate(self._saved_records[self._first_tree :][: options.iterations]):
            self._keep_record(record)
            elapsed = record.elapsed_seconds - self._first_second
            history.restore(replace(record, iteration=iteration, elapsed_seconds=elapsed))
            if history.overfitted:
                break
        self.records = history.records
        self._results.append(self._run_pass(plan))
        if len(self._results) == 1:  # It has any validation rows.
            self._warnings = result_warnings(plan, self._results[0])
        if is_validated and self.validated is None:
            self.validated = self._results[-1]
        return self._results[-1]

    def result(self, model: Model, *, has_every_row: bool) -> TrainingResult:
        """The result of all the passes. The last tree's record gets the model's metrics, and is reported only now."""
        self._all_records[-1] = replace(self._all_records[-1], **model.metrics)
        if self._last_record_waits:
            self._report_last_record()
        history = History(self._plan.options.model_copy(update=UNSTOPPED), larger_is_better=False)
        history.records = self._all_records
        is_short = any(each.stop_reason == "early_stopping" for each in self._results)
        profiles = [each.profile for each in self._results if each.profile]
        warnings = (*self._results[-1].warnings, *self._warnings)
        if self.must_stop and not has_every_row:
            warnings += (_NOT_REFITTED,)
        return replace(
            self._results[-1],
            model=model,
            history=history,
            stop_reason="callback" if self.must_stop else "early_stopping" if is_short else "iterations",
            eval_scores=None,
            warnings=warnings,
            profile=combined(profiles) if profiles else None,
        )

    def bind(self, data: Dataset, context: str = "") -> None:
        """Bind for the first pass alone: it reads every learn row, and with any recipe it decides the others."""
        if self._snapshot is not None and self._first_tree == 0:
            recipe = self._plan.recipe
            choices = [recipe.members, recipe.deeper, *recipe.crossable] if recipe else []
            self._snapshot.bind(data, json.dumps(choices, sort_keys=True))

    def updates(self) -> Iterator[TreeUpdate]:
        return islice(self._saved_updates, len(self.records))

    def add(self, update: TreeUpdate, record: IterationRecord) -> None:
        """Add a pass's tree to the whole run, with its number and times counted from the first pass's start."""
        record = replace(
            record,
            iteration=self._first_tree + record.iteration,
            elapsed_seconds=self._first_second + record.elapsed_seconds,
            remaining_seconds=record.remaining_seconds
            + self._later * (record.elapsed_seconds + record.remaining_seconds),
        )
        self._keep_record(record)
        if self._snapshot is not None:
            self._snapshot.add(update, record)

    def after_replayed_tree(self) -> None:
        for callback in self._callbacks:
            callback.after_replayed_tree()

    def after_iteration(self, record: IterationRecord) -> bool:
        self._last_record_waits = not self._later and record.iteration == self._own_trees - 1
        self.must_stop = not self._last_record_waits and self._report_last_record()
        return self.must_stop

    def _report_last_record(self) -> bool:
        """Call the caller's callbacks. Returns whether any of them asks to stop."""
        stops = [callback.after_iteration(self._all_records[-1]) for callback in self._callbacks]
        return any(stops)

    def _keep_record(self, record: IterationRecord) -> None:
        """Add a record to the history. Only the snapshot keeps validation metrics, lest they pass for eval metrics."""
        self._all_records.append(replace(record, eval={}) if self._is_validated else record)
