"""Makes the members' runs look like one to callbacks and to the snapshot: trees and seconds count on."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from gpu_core.boosting.callbacks import Callback
from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.history import History, IterationRecord
from gpu_core.boosting.pace import TimeEstimator
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.boosting.steps import TreeUpdate
from gpu_core.objectives.metrics import read_metric
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.presets.recipe import Recipe


class MemberRuns(Snapshot, Callback):
    """Each member's run takes it as its snapshot and its only callback, after `begin`."""

    def __init__(self, recipe: Recipe, callbacks: Sequence[Callback], whole: Snapshot | None) -> None:
        super().__init__()
        self.all_records: list[IterationRecord] = []
        self.must_stop = False
        self._recipe, self._callbacks, self._whole = recipe, callbacks, whole
        self._saved_records = whole.records.copy() if whole else []
        self._saved_updates = whole.copy().updates() if whole else iter(())
        self._first_tree = self._own_trees = self._later_trees = 0
        self._first_second = 0.0
        self._time = TimeEstimator()  # over all members, whose trees differ in cost
        self._owes_record = False

    def begin(self, options: ResolvedOptions, later_trees: int) -> None:
        """Turn to the next member. The saved trees are its own up to where its run would have ended."""
        self._first_tree, self._own_trees, self._later_trees = len(self.all_records), options.iterations, later_trees
        self._first_second = self.all_records[-1].elapsed_seconds if self.all_records else 0.0
        history = History(options, read_metric(options.eval_metric).larger_is_better)
        for iteration, record in enumerate(self._saved_records[self._first_tree :][: options.iterations]):
            self._keep_record(record)
            elapsed = record.elapsed_seconds - self._first_second
            history.restore(replace(record, iteration=iteration, elapsed_seconds=elapsed))
            if history.overfitted:
                break
        self.records = history.records

    def finish(self, learn: dict[str, float | None], eval: dict[str, float | None]) -> None:
        """The last tree's record has waited for the metrics of the average."""
        self.all_records[-1] = replace(self.all_records[-1], learn=learn, eval=eval)
        if self._owes_record:
            self._tell()

    def bind(self, data: Dataset, context: str = "") -> None:
        """The first member reads every learn row, and with the recipe it decides all the others."""
        if self._whole is not None and self._first_tree == 0:
            self._whole.bind(data, json.dumps([self._recipe.members, self._recipe.deeper], sort_keys=True))

    def updates(self) -> Iterator[TreeUpdate]:
        return islice(self._saved_updates, len(self.records))

    def add(self, update: TreeUpdate, record: IterationRecord) -> None:
        iteration, elapsed = self._first_tree + record.iteration, self._first_second + record.elapsed_seconds
        self._time.add(elapsed - (self.all_records[-1].elapsed_seconds if self.all_records else 0.0))
        remaining = record.remaining_seconds + (self._time.seconds_left(self._later_trees) if self._later_trees else 0)
        record = replace(record, iteration=iteration, elapsed_seconds=elapsed, remaining_seconds=remaining)
        self._keep_record(record)
        if self._whole is not None:
            self._whole.add(update, record)

    def after_replayed_tree(self) -> None:
        for callback in self._callbacks:
            callback.after_replayed_tree()

    def after_iteration(self, record: IterationRecord) -> bool:
        self._owes_record = self._later_trees == 0 and record.iteration == self._own_trees - 1
        self.must_stop = not self._owes_record and self._tell()
        return self.must_stop

    def _tell(self) -> bool:
        wishes = [callback.after_iteration(self.all_records[-1]) for callback in self._callbacks]
        return any(wishes)

    def _keep_record(self, record: IterationRecord) -> None:
        """Only the snapshot keeps the metrics of the validation rows, lest they pass for those of the eval rows."""
        is_validated = self._first_tree == 0 and self._recipe.validation is not None
        self.all_records.append(replace(record, eval={}) if is_validated else record)
