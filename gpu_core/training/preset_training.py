"""Trains a recipe's members one after another, and makes each a stage of one model."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.profile import combined
from gpu_core.boosting.history import History, IterationRecord, TimeEstimator
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.dataset.dataset import Dataset
from gpu_core.dataset.groups import read_groups
from gpu_core.explain.metrics import scored_by
from gpu_core.model.ensemble import Stage, score_rows
from gpu_core.objectives.metrics import read_metric
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.tables.rows import Rows
from gpu_core.trained_model import Model
from gpu_core.training.callbacks import Callback, TrainingResult
from gpu_core.training.plan import Plan
from gpu_core.training.preset_recipe import Member, Recipe
from gpu_core.training.reading import read_targets
from gpu_core.trees.grower import TreeUpdate

_NO_EARLY_STOPPING = {"use_best_model": False, "od_type": None}


def train_members(
    plan: Plan,
    callbacks: Sequence[Callback],
    snapshot: Snapshot | None,
    run: Callable[[Plan, "MemberRuns"], TrainingResult],
) -> TrainingResult:
    """Train each member with `run`, and average them into one model.

    If a callback stops it, the finished members are averaged, or else the first is kept as far as it got.
    """
    recipe = plan.recipe
    assert recipe is not None
    for callback in callbacks:
        callback.on_start(plan)
    runs, waiting = MemberRuns(recipe, callbacks, snapshot), list(recipe.members)
    results: list[TrainingResult] = []
    kept: list[tuple[Member, Stage]] = []
    while waiting and not runs.must_stop:
        member = waiting.pop(0)
        options = plan.options.model_copy(update={**_NO_EARLY_STOPPING, **member})
        member_plan = replace(plan, options=options, recipe=None)
        if validation := None if results else recipe.validation:
            options = plan.options.model_copy(update=member)
            member_plan = replace(member_plan, options=options, learn=validation.learn, eval=validation.eval)
        runs.begin(member_plan.options, replace(recipe, members=tuple(waiting)).most_trees(plan.options.iterations))
        results.append(run(member_plan, runs))
        stage = results[-1].model.stages[-1]
        if not kept or len(stage.trees) == member_plan.options.iterations:
            kept.append(({**member, "iterations": len(stage.trees)}, stage))
        if validation:
            waiting = recipe.followers(len(stage.trees), plan.options.iterations)

    shares = [_scaled(stage, 1 / len(kept)) for _, stage in kept]
    last = results[len(kept) - 1]
    model = replace(last.model, stages=[*last.model.stages[:-1], *shares], params=plan.params)
    names = last.history.records[0]
    eval_scores = None if plan.eval is None else score_rows(model, plan.eval)
    on_learn = _metrics(names.learn, plan, model, plan.learn, score_rows(model, plan.learn))
    on_eval = (
        {} if plan.eval is None or eval_scores is None else _metrics(names.eval, plan, model, plan.eval, eval_scores)
    )
    runs.finish(on_learn, on_eval)

    history = History(plan.options.model_copy(update=_NO_EARLY_STOPPING), larger_is_better=False)
    history.records = runs.all_records
    is_short = len(history.records) < plan.most_trees
    curves = {side: [getattr(record, side) for record in history.records] for side in ("learn", "eval")}
    return replace(
        last,
        model=replace(
            model,
            history={**curves, "best_iteration": None, "members": [member for member, _ in kept]},
            metrics={"learn": on_learn, "eval": on_eval},
        ),
        history=history,
        stop_reason="callback" if runs.must_stop else "early_stopping" if is_short else "iterations",
        eval_scores=eval_scores,
        profile=combined([each.profile for each in results if each.profile]) if last.profile else None,
    )


def _scaled(stage: Stage, share: float) -> Stage:
    trees = [replace(tree, leaf_values=tree.leaf_values * share) for tree in stage.trees]
    return replace(stage, trees=trees, bias=stage.bias * share)


def _metrics(
    names: Iterable[str], plan: Plan, model: Model, rows: Rows, raw: NDArray[np.float64]
) -> dict[str, float | None]:
    targets = read_targets(plan, rows)
    scored = scored_by(model, targets.target, raw, targets.metric_weight)
    if plan.roles.group_id is not None:
        scored = scored.in_groups(read_groups(rows, plan.roles, plan.pairs if rows.table is plan.learn.table else None))
    return {name: read_metric(name).compute(scored) for name in names}


class MemberRuns(Snapshot, Callback):
    """Joins the members' runs into one, for the caller's callbacks and snapshot.

    Each member's run takes it as its snapshot and its only callback, after `begin`.
    """

    def __init__(self, recipe: Recipe, callbacks: Sequence[Callback], snapshot: Snapshot | None) -> None:
        super().__init__()
        self.all_records: list[IterationRecord] = []
        self.must_stop = False
        self._recipe, self._callbacks, self._snapshot = recipe, callbacks, snapshot
        self._saved_records = snapshot.records.copy() if snapshot else []
        self._saved_updates = snapshot.copy().updates() if snapshot else iter(())
        self._first_tree = self._own_trees = self._later_trees = 0
        self._first_second = 0.0
        self._time = TimeEstimator()  # over all members, whose trees differ in cost
        self._last_record_waits = False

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
        """Give the last tree's record the metrics of the average, and report it if it has waited for them."""
        self.all_records[-1] = replace(self.all_records[-1], learn=learn, eval=eval)
        if self._last_record_waits:
            self._report_last_record()

    def bind(self, data: Dataset, context: str = "") -> None:
        """Bind for the first member alone: it reads every learn row, and with the recipe it decides the others."""
        if self._snapshot is not None and self._first_tree == 0:
            self._snapshot.bind(data, json.dumps([self._recipe.members, self._recipe.deeper], sort_keys=True))

    def updates(self) -> Iterator[TreeUpdate]:
        return islice(self._saved_updates, len(self.records))

    def add(self, update: TreeUpdate, record: IterationRecord) -> None:
        """Add a member's tree to the whole run, with its number and times counted from the first member's start."""
        iteration, elapsed = self._first_tree + record.iteration, self._first_second + record.elapsed_seconds
        self._time.add(elapsed - (self.all_records[-1].elapsed_seconds if self.all_records else 0.0))
        remaining = record.remaining_seconds + (self._time.seconds_left(self._later_trees) if self._later_trees else 0)
        record = replace(record, iteration=iteration, elapsed_seconds=elapsed, remaining_seconds=remaining)
        self._keep_record(record)
        if self._snapshot is not None:
            self._snapshot.add(update, record)

    def after_replayed_tree(self) -> None:
        for callback in self._callbacks:
            callback.after_replayed_tree()

    def after_iteration(self, record: IterationRecord) -> bool:
        self._last_record_waits = self._later_trees == 0 and record.iteration == self._own_trees - 1
        self.must_stop = not self._last_record_waits and self._report_last_record()
        return self.must_stop

    def _report_last_record(self) -> bool:
        """Call the caller's callbacks. Returns whether any of them asks to stop."""
        stops = [callback.after_iteration(self.all_records[-1]) for callback in self._callbacks]
        return any(stops)

    def _keep_record(self, record: IterationRecord) -> None:
        """Add a record to the history. Only the snapshot keeps validation metrics, lest they pass for eval metrics."""
        is_validated = self._first_tree == 0 and self._recipe.validation is not None
        self.all_records.append(replace(record, eval={}) if is_validated else record)
