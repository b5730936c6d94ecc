"""Trains a recipe's members one after another, and makes each a stage of one model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_core.dataset.groups import read_groups
from gpu_core.explain.metrics import scored_by
from gpu_core.model.ensemble import Stage, score_rows
from gpu_core.objectives.metrics import read_metric
from gpu_core.options.automatic import refit_tree_count
from gpu_core.tables.rows import Rows
from gpu_core.trained_model import Model
from gpu_core.training.callbacks import TrainingResult
from gpu_core.training.passes import Passes
from gpu_core.training.plan import UNSTOPPED, Plan
from gpu_core.training.preset_recipe import Member, Recipe
from gpu_core.training.reading import read_targets

_Trained = tuple[Member, TrainingResult]

_CROSSED_COLUMNS = 5


def train_members(plan: Plan, passes: Passes) -> TrainingResult:
    """Train each member, and average them into one model.

    If a callback stops it, the finished members are averaged, or else the first pass is kept as far as it got.
    """
    assert plan.recipe is not None
    recipe, trained, spare = plan.recipe, list[_Trained](), None
    if plan.validation is None:
        waiting = list(recipe.members)
    else:
        first_plan = _with(plan.validated(), recipe.members[0])
        later = len(recipe.members) - (not plan.options.auto_iterations) + bool(recipe.crossable)
        first, tree_count = passes.choose_tree_count(first_plan, later)
        spare = recipe.members[0], first
        if plan.options.auto_iterations:
            waiting = _choose_members(plan, recipe, passes, first, tree_count)
        else:
            trained, waiting = [spare], recipe.followers(tree_count, plan.options.iterations)
    while waiting and not passes.must_stop:
        member = waiting.pop(0)
        member_plan = _with(replace(plan, recipe=None, validation=None), {**UNSTOPPED, **member})
        result = passes.run(member_plan, later=len(waiting))
        spare = spare or (member, result)
        if result.history.kept_tree_count == member_plan.options.iterations:
            trained.append((member, result))
    assert spare is not None
    has_every_row = bool(trained) or not (plan.validation and plan.options.auto_iterations)
    trained = trained or [spare]

    last = trained[-1][1]
    shares = [_scaled(result.model.stages[-1], 1 / len(trained)) for _, result in trained]
    model = replace(last.model, stages=[*last.model.stages[:-1], *shares], params=plan.params)
    names = last.history.records[0]
    eval_scores = None if plan.eval is None else score_rows(model, plan.eval)
    on_learn = _metrics(names.learn, plan, model, plan.learn, score_rows(model, plan.learn))
    on_eval = (
        {} if plan.eval is None or eval_scores is None else _metrics(names.eval, plan, model, plan.eval, eval_scores)
    )
    whole = passes.result(replace(model, metrics={"learn": on_learn, "eval": on_eval}), has_every_row=has_every_row)
    curves = {side: [getattr(record, side) for record in whole.history.records] for side in ("learn", "eval")}
    members = [{**member, "iterations": result.history.kept_tree_count} for member, result in trained]
    model = replace(whole.model, history={**curves, "best_iteration": None, "members": members})
    return replace(whole, model=model, eval_scores=eval_scores)


def _choose_members(plan: Plan, recipe: Recipe, passes: Passes, plain: TrainingResult, tree_count: int) -> list[Member]:
    """Give each member a tree count, and crosses to as many as the validation rows bear out.

    A second pass tries crosses of the columns that mattered most to the `plain` one. The blend of the two passes that
    scores best gives the share of members with crosses.
    """
    members = [{**member, "iterations": refit_tree_count(plan.options, tree_count)} for member in recipe.members]
    columns = [name for name, share in plain.model.importance().items() if share and name in recipe.crossable]
    if len(columns) < 2 or passes.must_stop:
        return list(members)
    crosses = {"crossed_columns": tuple(sorted(columns[:_CROSSED_COLUMNS]))}
    judged = _with(plan.validated(), {**recipe.members[-1], **crosses})
    crossed = passes.run(judged, later=len(members), is_validated=True)
    assert judged.eval is not None
    assert plain.eval_scores is not None
    assert crossed.eval_scores is not None

    gain, name = crossed.eval_scores - plain.eval_scores, plan.options.eval_metric
    blends = [plain.eval_scores + gain * (count / len(members)) for count in range(len(members) + 1)]
    values = [_metrics([name], judged, plain.model, judged.eval, blend)[name] or 0.0 for blend in blends]
    count = values.index(max(values) if read_metric(name).larger_is_better else min(values))
    passes.validated = replace(plain, eval_scores=blends[count])
    # In ordered rows, the first count may come from a second holdout, which crosses did not get.
    own_count = crossed.history.kept_tree_count if plan.roles.time_column is None else tree_count
    changes = crosses | {"iterations": refit_tree_count(plan.options, own_count)}
    return [member | changes if number >= len(members) - count else member for number, member in enumerate(members)]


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
