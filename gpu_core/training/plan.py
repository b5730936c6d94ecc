"""Everything that can be settled before training: features, labels, the holdout and the resolved options.

Planning is also the whole check on a submitted job, so it reads only the columns that it needs.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from gpu_core.dataset.checks import (
    eval_target_problems,
    forbidden_nan_problems,
    has_unit_target,
    labelled_rows,
    metric_domain_problems,
    ranking_data_problems,
    ranking_role_problems,
    role_problems,
    value_problems,
    zero_weight_problems,
)
from gpu_core.dataset.folds import Fold, split_fold
from gpu_core.dataset.groups import gathered, read_pairs
from gpu_core.dataset.holdout import RowSplit, SplitRules, hold_out, in_order
from gpu_core.dataset.identities import Copies
from gpu_core.dataset.rare_classes import rare_class_warnings
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import Task, encode_targets, find_task
from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.vectors import with_vector_length
from gpu_core.model.calibration import Calibration
from gpu_core.objectives.groups import Pairs
from gpu_core.objectives.labels import Labels
from gpu_core.objectives.losses import read_loss
from gpu_core.options.automatic import refit_tree_count
from gpu_core.options.parsing import parse_options
from gpu_core.options.resolution import DataFacts, resolve_options
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import SYNONYMS, Options
from gpu_core.tables.rows import InputColumn, Mask, Rows, Table
from gpu_core.trained_model import Model
from gpu_core.training.calibration_checks import calibration_problems, calibration_warnings
from gpu_core.training.continuation import (
    check_continued_columns,
    continued_options,
    continued_task,
    dropped_constraint_warnings,
)
from gpu_core.training.feature_columns import (
    FeatureColumns,
    check_eval_columns,
    choose_features,
    forbidding_nan,
    monotone_problems,
)
from gpu_core.training.preset_recipe import Member, Preset, Recipe, shared_options, write_recipe
from gpu_core.training.validation import validation_split
from gpu_core.trees.factory import find_grower

UNSTOPPED = {"auto_iterations": False, "use_best_model": False, "od_type": None}  # for a pass of a given tree count

_IN_EVAL_SET = " in the eval set"
# Other options are checked against these. With one of them refused, going on would report problems that are not there.
_DECIDING_OPTIONS = frozenset(
    {"loss_function", "ignored_features", "bootstrap_type", "leaf_estimation_iterations", "od_type", "od_pval"}
)


@dataclass(frozen=True)
class Plan:
    """A checked training request: which rows and columns are learned from, and with which options."""

    roles: Roles
    options: ResolvedOptions
    columns: tuple[InputColumn, ...]  # the features, sorted by name
    labels: Labels | None
    dimensions: int
    learn: Rows
    eval: Rows | None
    warnings: tuple[str, ...]
    init_model: Model | None = None  # the new trees are added to it
    pairs: Pairs | None = None  # by the numbers of their rows in the learn rows' table
    recipe: Recipe | None = None  # with preset best, whose members have `options` in common
    validation: RowSplit | None = None  # of the learn rows, if they choose the tree count and not the eval rows
    calibration: Calibration | None = None  # of a refit: its first pass's, since it has no rows left to measure on

    @property
    def params(self) -> dict[str, Any]:
        """The options that apply, as JSON. Passed back with the same preset, they train the same model."""
        params = self.options.as_params()
        if self.recipe is None:
            return params
        if self.options.auto_iterations and not self.recipe.crossable:
            params.setdefault("crossed_columns", [])
        return {name: value for name, value in params.items() if name not in self.recipe.varied}

    @property
    def has_holdout(self) -> bool:
        """Whether the eval rows were taken from the training table."""
        return self.eval is not None and self.eval.table is self.learn.table

    @property
    def rows(self) -> Rows:
        """The learn rows and any holdout, in the table's order."""
        held = [self.eval.numbers()] if self.eval is not None and self.has_holdout else []
        return Rows(self.learn.table, np.sort(np.concatenate([self.learn.numbers(), *held])))

    @property
    def most_trees(self) -> int:
        """The most trees that training grows, in all its passes."""
        iterations = self.options.iterations
        trees = self.recipe.most_trees(iterations) if self.recipe else iterations
        if self.validation is None or not self.options.auto_iterations:
            return trees
        return trees + iterations * (1 + (self.roles.time_column is not None))

    def validated(self) -> "Plan":
        """The pass that chooses the tree count: it has the validation rows as its holdout."""
        assert self.validation is not None
        return replace(self, learn=self.validation.learn, eval=self.validation.eval, recipe=None, validation=None)


@dataclass
class _Diagnostics:
    """Problems and warnings so far. Checking goes on for as long as it can, so that one reply names them all."""

    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Collect the problems that the block raises, and carry on."""
        try:
            yield
        except InvalidInput as error:
            self.problems += error.problems


def plan_training(
    table: Table,
    roles: Roles,
    params: Mapping[str, object],
    *,
    eval_set: Table | None = None,
    eval_fraction: float = 0.0,
    init_model: Model | None = None,
    pairs: Table | None = None,
    fold: Fold | None = None,
    preset: Preset = "default",
    split_rules: SplitRules | None = None,
) -> Plan:
    """Check a training request and settle what it leaves open. `InvalidInput` lists every problem found.

    A `fold` divides the learn rows again, and its eval rows take the place of the others.
    """
    diagnostics, rules = _Diagnostics(), split_rules or SplitRules()
    if preset not in get_args(Preset):
        diagnostics.problems.append(Problem(f"There is no preset {preset!r}. Choose default or best.", field="preset"))
    with diagnostics.collecting():
        plan = _plan(table, roles, params, eval_set, eval_fraction, init_model, pairs, fold, preset, rules, diagnostics)
    if diagnostics.problems:
        raise InvalidInput(*diagnostics.problems)
    return plan


def plan_refit(plan: Plan, tree_count: int, members: Sequence[Member] = (), left_out: Mask | None = None) -> Plan:
    """The same training on the held-out rows too, at the same learning rate. They chose `tree_count` trees.

    A preset trains again the `members` of its model, which have tree counts of their own. `left_out` marks further
    rows of the table not to train on.
    """
    assert plan.has_holdout
    changes: dict[str, Any] = {"detailed_profile": False}
    recipe = None if plan.recipe is None else Recipe(tuple(members))
    if recipe is None:
        changes |= UNSTOPPED | {"iterations": refit_tree_count(plan.options, tree_count)}
    learn, options = in_order(plan.rows.without(left_out), plan.roles), plan.options.model_copy(update=changes)
    return replace(plan, options=options, learn=learn, eval=None, recipe=recipe, validation=None)


def plan_random_holdout(plan: Plan) -> Plan | None:
    """The same training with a holdout from all times, if the plan has the latest rows choose its tree count.

    Where the world changed in those rows, they stop training after a few trees: too few for a refit to learn them.
    """
    chooses_count = plan.recipe is None and (plan.options.use_best_model or plan.options.od_type is not None)
    if plan.eval is None or not plan.has_holdout or plan.roles.time_column is None or not chooses_count:
        return None
    rows, roles = plan.rows, replace(plan.roles, time_column=None)
    copies = Copies(rows, SplitRules().hashed_columns(rows.table.schema, roles), roles)
    split = hold_out(rows, len(plan.eval) / len(rows), roles, plan.labels, copies, None)
    if split.eval is None:
        return None
    options = plan.options.model_copy(update={"detailed_profile": False})
    return replace(plan, options=options, learn=in_order(split.learn, plan.roles), eval=split.eval)


def identity_columns(plan: Plan) -> tuple[str, ...]:
    """The columns by which a model recognises its training rows: the id column if there is one, else the features."""
    id_column = plan.roles.id_column
    return tuple(column.name for column in plan.columns) if id_column is None else (id_column,)


def _plan(
    table: Table,
    roles: Roles,
    params: Mapping[str, object],
    eval_set: Table | None,
    fraction: float,
    init_model: Model | None,
    pair_table: Table | None,
    fold: Fold | None,
    preset: Preset,
    rules: SplitRules,
    diagnostics: _Diagnostics,
) -> Plan:
    """Plan in order: the options, the features, the task, the split of the rows, and then the options' defaults."""
    options, trusted = _valid_options(params, diagnostics)
    diagnostics.problems += (fraction_problems := list(_fraction_problems(fraction, eval_set)))
    if init_model is not None:
        options = continued_options(init_model, options, table.schema)
    if pair_table is not None and options.loss_function is None:
        options = options.model_copy(update={"loss_function": "PairLogit"})
    features = choose_features(table.schema, roles, options)
    options = options.model_copy(update=features.named_options)
    if init_model is not None:
        diagnostics.warnings += dropped_constraint_warnings(init_model, options)
        check_continued_columns(
            init_model, roles, features, table.schema, None if eval_set is None else eval_set.schema
        )
    if eval_set is not None:
        check_eval_columns(eval_set.schema, roles, features.columns)
    if fraction_problems or not trusted:
        raise InvalidInput  # its problems are collected already
    rows, task = _read_task(Rows(table).without(rules.left_out), roles, options, init_model, diagnostics)
    if problems := list(ranking_role_problems(read_loss(task.loss), roles, pair_table is not None)):
        raise InvalidInput(*problems)
    pairs = None
    if pair_table is not None:  # A pair may name a row that is left out, and is then left out with it.
        pairs = read_pairs(pair_table, labelled_rows(Rows(table), roles.targets)[0], roles)
    features = replace(
        features, columns=_with_embedding_lengths(features.columns, rows, eval_set, init_model, diagnostics)
    )
    copies = Copies(rows, rules.hashed_columns(table.schema, roles), roles)
    split = hold_out(rows, fraction, roles, task.labels, copies, rules.learned)
    if eval_set is not None:
        split = RowSplit(split.learn, gathered(_eval_set_rows(eval_set, roles, task, diagnostics), roles.group_id))
    diagnostics.warnings += split.warnings
    continues = init_model is not None
    diagnostics.warnings += rare_class_warnings(rows, split.eval, roles.targets[0], task.labels, continues=continues)
    if fold is not None:
        has_time, seed = bool(options.has_time), options.random_seed
        split, eval_set = split_fold(split.learn, fold, roles, task.labels, copies, has_time=has_time, seed=seed), None
        diagnostics.warnings += split.warnings
    diagnostics.problems += _split_problems(split, roles, features, options, own_eval_table=eval_set is not None)
    diagnostics.problems += ranking_data_problems(read_loss(task.loss), split.learn, roles, pairs)
    with diagnostics.collecting():
        find_grower(task.loss, options.grow_policy)
    diagnostics.problems += monotone_problems(
        options, task.loss, task.dimensions, init_model.params if init_model else None
    )
    facts = _facts(split, roles, features, task, continues=continues)
    if pairs is not None and split.eval is not None and eval_set is None:
        facts = replace(facts, eval_target_varies=True)  # the held-out pairs tell models apart, whatever the target
    validation, recipe, judged = None, None, facts
    if preset == "best" or (options.is_automatic and split.eval is None):
        validation = validation_split(split.learn, roles, task, options, pairs, copies, rules.learned)
        judged = replace(facts, has_eval=validation is not None, eval_target_varies=validation is not None)
    if preset == "best":
        resolved = shared_options(options, judged)
        recipe = write_recipe(options.model_fields_set, resolved, features.columns)
    else:
        resolved = resolve_options(options, judged)
    unlearned = validation.eval if validation and split.eval is None else split.eval
    diagnostics.problems += calibration_problems(resolved, unlearned, split.eval is None or facts.eval_target_varies)
    diagnostics.warnings += calibration_warnings(resolved, unlearned, init_model)
    if continues and validation and split.eval is None and rules.learned is None:
        diagnostics.warnings.append(
            "If `init_model` was trained on any of these rows, the validation rows among them flatter it: training "
            "may stop too soon, and intervals be too narrow. If so, give an eval set of rows that are new to it."
        )
    diagnostics.problems += metric_domain_problems(resolved, rows, roles.targets[0])
    if eval_set is not None and split.eval is not None:
        diagnostics.problems += metric_domain_problems(resolved, split.eval, roles.targets[0], _IN_EVAL_SET)
    if facts.has_eval and not facts.eval_target_varies:
        diagnostics.warnings.append(
            f"Every eval row has the same {roles.target!r}, so metrics that compare rows, such as AUC and R2, are "
            "undefined there. They are reported as null, and neither stop training nor pick the best iteration."
        )
    warnings = tuple(diagnostics.warnings)
    return Plan(
        roles,
        resolved,
        features.columns,
        task.labels,
        task.dimensions,
        split.learn,
        split.eval,
        warnings,
        init_model,
        pairs,
        recipe,
        validation,
    )


def _fraction_problems(fraction: float, eval_set: Table | None) -> Iterator[Problem]:
    if not 0 <= fraction < 1:
        yield Problem(f"eval_fraction must be at least 0 and below 1, not {fraction}.", field="eval_fraction")
    elif fraction and eval_set is not None:
        yield Problem("eval_fraction would have no effect beside an eval set. Give one of them.", field="eval_fraction")


def _valid_options(params: Mapping[str, object], diagnostics: _Diagnostics) -> tuple[Options, bool]:
    """The options that are valid by themselves, and whether enough are left to go on checking against them."""
    refused: set[str] = set()
    # A refused option may have hidden a synonym, which then gets its turn.
    while True:
        try:
            options, warnings = parse_options({name: value for name, value in params.items() if name not in refused})
        except InvalidInput as error:
            diagnostics.problems += error.problems
            refused |= {name for name in params for problem in error.problems if problem.field == f"params.{name}"}
        else:
            diagnostics.warnings += warnings
            return options, _DECIDING_OPTIONS.isdisjoint(SYNONYMS.get(name, name) for name in refused)


def _read_task(
    unchecked: Rows, roles: Roles, options: Options, init_model: Model | None, diagnostics: _Diagnostics
) -> tuple[Rows, Task]:
    """The rows that have a target, and the task that it sets."""
    rows, warnings = labelled_rows(unchecked, roles.targets)
    try:
        task = find_task(rows, roles, options.loss_function)
        if init_model is not None:
            task = continued_task(init_model, task, rows, roles)
    except InvalidInput as error:
        others = (*value_problems(rows, roles, None), *role_problems(rows, roles, None))
        raise InvalidInput(*error.problems, *others) from None
    diagnostics.problems += (*value_problems(rows, roles, task), *role_problems(rows, roles, task))
    diagnostics.warnings += (*warnings, *task.warnings)
    return rows, task


def _with_embedding_lengths(
    columns: tuple[InputColumn, ...],
    rows: Rows,
    eval_set: Table | None,
    init_model: Model | None,
    diagnostics: _Diagnostics,
) -> tuple[InputColumn, ...]:
    """Check the embeddings, those that only `init_model` reads too, and give each the length of its vectors."""
    every = {column.name: column for column in (*columns, *(init_model.columns if init_model else ()))}
    for name in [name for name, column in every.items() if column.kind == "embedding"]:
        with diagnostics.collecting():
            every[name] = with_vector_length(every[name], rows)
            if eval_set is not None:
                with_vector_length(every[name], Rows(eval_set), _IN_EVAL_SET)
    return tuple(every[column.name] if column.kind == "embedding" else column for column in columns)


def _eval_set_rows(eval_set: Table, roles: Roles, task: Task, diagnostics: _Diagnostics) -> Rows:
    rows, warnings = labelled_rows(Rows(eval_set), roles.targets, _IN_EVAL_SET)
    diagnostics.warnings += warnings
    diagnostics.problems += value_problems(rows, roles, task, _IN_EVAL_SET)
    if problems := [each for name in roles.targets for each in eval_target_problems(rows, name, task)]:
        raise InvalidInput(*problems)
    return rows


def _split_problems(
    split: RowSplit, roles: Roles, features: FeatureColumns, options: Options, *, own_eval_table: bool
) -> Iterator[Problem]:
    sides = (("training", split.learn, ""), ("eval", split.eval, _IN_EVAL_SET if own_eval_table else ""))
    for side, rows, where in sides:
        for weight in (roles.weight, roles.group_weight):
            if rows is not None and weight is not None:
                yield from zero_weight_problems(rows, weight, side)
        if rows is not None:
            yield from forbidden_nan_problems(rows, forbidding_nan(options, features.columns), where)


def _facts(split: RowSplit, roles: Roles, features: FeatureColumns, task: Task, *, continues: bool) -> DataFacts:
    """What the defaults of the options depend on."""
    eval_target = None if split.eval is None else encode_targets(split.eval, roles, task.labels)
    return DataFacts(
        loss=task.loss,
        learn_count=len(split.learn),
        labels=task.labels,
        dimensions=task.dimensions,
        has_groups=roles.group_id is not None,
        unit_target=read_loss(task.loss).output == "rank" and has_unit_target(split.learn, roles),
        has_eval=eval_target is not None,
        eval_target_varies=eval_target is not None and bool((eval_target != eval_target[:, :1]).any()),
        has_baseline=bool(roles.baseline) or continues,
        categorical_columns=sum(column.kind == "categorical" for column in features.columns),
        cat_features=features.categorical,
        text_features=tuple(column.name for column in features.columns if column.kind == "text"),
        embedding_features=tuple(column.name for column in features.columns if column.kind == "embedding"),
        ignored_features=features.ignored,
        per_feature_ctr=features.own_ctrs,
    )
