"""Trains a recipe's members one after another, and makes each a stage of one model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_core.dataset.groups import read_groups
from gpu_core.explain.metrics import scored_by
from gpu_core.model.ensemble import Stage, score_rows
from gpu_core.objectives.metrics import read_metric
from gpu_core.tables.rows import Rows
from gpu_core.trained_model import Model
from gpu_core.training.callbacks import TrainingResult
from gpu_core.training.passes import Passes
from gpu_core.training.plan import UNSTOPPED, Plan
from gpu_core.training.preset_recipe import Member, Recipe
from gpu_core.training.reading import read_targets

_Trained = tuple[Member, TrainingResult]


def train_members(plan: Plan, passes: Passes) -> TrainingResult:
    """Train each member, and average them into one model.

    If a callback stops it, the finished members are averaged, or else the first is kept as far as it got.
    """
    assert plan.recipe is not None
    trained, waiting = _validate(plan, plan.recipe, passes) if plan.validation else ([], list(plan.recipe.members))
    while waiting and not passes.must_stop:
        member = waiting.pop(0)
        member_plan = _with(replace(plan, recipe=None, validation=None), {**UNSTOPPED, **member})
        result = passes.run(member_plan, later=len(waiting))
        if not trained or result.history.kept_tree_count == member_plan.options.iterations:
            trained.append((member, result))

    last = trained[-1][1]
    shares = [_scaled(result.model.stages[-1], 1 / len(trained)) for _, result in trained]
    model = replace(last.model, stages=[*last.model.stages[:-1], *shares], params=plan.params)
    names = last.history.records[0]
    eval_scores = None if plan.eval is None else score_rows(model, plan.eval)
    on_learn = _metrics(names.learn, plan, model, plan.learn, score_rows(model, plan.learn))
    on_eval = (
        {} if plan.eval is None or eval_scores is None else _metrics(names.eval, plan, model, plan.eval, eval_scores)
    )
    whole = passes.result(replace(model, metrics={"learn": on_learn, "eval": on_eval}))
    curves = {side: [getattr(record, side) for record in whole.history.records] for side in ("learn", "eval")}
    members = [{**member, "iterations": result.history.kept_tree_count} for member, result in trained]
    model = replace(whole.model, history={**curves, "best_iteration": None, "members": members})
    return replace(whole, model=model, eval_scores=eval_scores)


def _validate(plan: Plan, recipe: Recipe, passes: Passes) -> tuple[list[_Trained], list[Member]]:
    """Train what the validation rows judge. Returns the members that are kept, and those that are still to train."""
    member = recipe.members[0]
    first, tree_count = passes.choose_tree_count(_with(plan.validated(), member), later=len(recipe.members) - 1)
    return [(member, first)], recipe.followers(tree_count, plan.options.iterations)


def _with(plan: Plan, member: Member) -> Plan:
    return replace(plan, options=plan.options.model_copy(update=member))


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
