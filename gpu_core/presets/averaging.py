"""Trains a recipe's members one after another, and makes each a stage of one model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpu_core.boosting.callbacks import Callback
from gpu_core.boosting.history import History
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.data.groups import read_groups
from gpu_core.data.table import Rows
from gpu_core.data.targets import read_targets
from gpu_core.explain.measures import scored_by
from gpu_core.model.blocks import score_rows
from gpu_core.model.model import Model, Stage
from gpu_core.objectives.metrics import read_metric
from gpu_core.plan import Plan
from gpu_core.presets.recipe import Member
from gpu_core.presets.relay import MemberRuns
from gpu_core.profile import combined

if TYPE_CHECKING:
    from gpu_core.training import TrainingResult

_UNSTOPPED = {"use_best_model": False, "od_type": None}


def train_members(
    plan: Plan,
    callbacks: Sequence[Callback],
    snapshot: Snapshot | None,
    run: Callable[[Plan, MemberRuns], TrainingResult],
) -> TrainingResult:
    """If a callback stops it, the finished members are averaged, or else the first is kept as far as it got."""
    recipe = plan.recipe
    assert recipe is not None
    for callback in callbacks:
        callback.on_start(plan)
    runs, waiting = MemberRuns(recipe, callbacks, snapshot), list(recipe.members)
    results: list[TrainingResult] = []
    kept: list[tuple[Member, Stage]] = []
    while waiting and not runs.must_stop:
        member = waiting.pop(0)
        own = replace(plan, options=plan.options.model_copy(update={**_UNSTOPPED, **member}), recipe=None)
        if validation := None if results else recipe.validation:
            options = plan.options.model_copy(update=member)
            own = replace(own, options=options, learn=validation.learn, eval=validation.eval)
        runs.begin(own.options, replace(recipe, members=tuple(waiting)).most_trees(plan.options.iterations))
        results.append(run(own, runs))
        stage = results[-1].model.stages[-1]
        if not kept or len(stage.trees) == own.options.iterations:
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

    history = History(plan.options.model_copy(update=_UNSTOPPED), larger_is_better=False)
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
