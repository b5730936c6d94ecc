"""Checks on the values of the target and the other columns with a role, made before anything is trained."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpu_core.dataset.groups import CellRule, group_rules, read_groups
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import Task, count_labels, describe_counts, encode_target
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.groups import Pairs
from gpu_core.objectives.loss import CLASSIFYING, Loss
from gpu_core.objectives.losses import read_loss
from gpu_core.objectives.metrics import read_metric
from gpu_core.objectives.ranking import GroupLoss, PairLogit
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.tables.rows import LARGEST, InputColumn, Rows, as_floats, blanks, cell_problems, kind_of

_BOUNDED = f"finite and at most {LARGEST:g} in size"


def labelled_rows(rows: Rows, targets: Sequence[str], where: str = "") -> tuple[Rows, tuple[str, ...]]:
    """The rows that have every target, and warnings that count the others."""
    lacking, warnings = np.zeros(len(rows), np.bool_), []
    for target in targets:
        blank = blanks(rows.column(target))
        if blank.all():
            raise InvalidInput(Problem(f"No row{where} has a value for the target {target!r}.", "target", target))
        if blank.any():
            lacking |= blank
            warnings.append(
                f"The target {target!r} is blank in {blank.sum()} of {len(blank)} rows{where}, which are left out. "
                f"The first is row {rows.numbers()[blank.argmax()] + 1}."
            )
    if lacking.all():
        raise InvalidInput(Problem(f"No row{where} has a value for every one of the targets.", "target"))
    return rows.take(np.flatnonzero(~lacking)) if warnings else rows, tuple(warnings)


def value_problems(rows: Rows, roles: Roles, task: Task | None, where: str = "") -> Iterator[Problem]:
    """What is wrong with the target, weights and baseline. `task` is None if the target could not settle one."""
    for name, bad, rule in value_rules(rows, roles, task):
        yield from cell_problems(rows, name, bad, rule, where)


def value_rules(rows: Rows, roles: Roles, task: Task | None) -> Iterator[CellRule]:
    """The rules for the target, weights, groups and baseline."""
    for name in (name for name in roles.targets if kind_of(rows.table.schema.field(name).type) == "numeric"):
        target = as_floats(rows.column(name))
        if task and (domain := read_loss(task.loss).domain):
            low, high = domain[0], min(domain[1], LARGEST)
            bad, rule = (target < low) | (target > high), f"{task.loss} needs a target from {low:g} to {high:g}"
        else:
            bad, rule = np.abs(target) > LARGEST, f"a target must be {_BOUNDED}"
        yield name, bad, rule
    if roles.weight is not None:
        weight = as_floats(rows.column(roles.weight))
        bad = ~((weight >= 0) & (weight <= LARGEST))
        yield roles.weight, bad, f"a weight must be 0 or more, {_BOUNDED}"
    yield from group_rules(rows, roles)
    for name in roles.baseline:
        bad = ~(np.abs(as_floats(rows.column(name))) <= LARGEST)
        yield name, bad, f"a baseline must be {_BOUNDED}"


def role_problems(rows: Rows, roles: Roles, task: Task | None) -> Iterator[Problem]:
    """What is wrong with the roles that only the training table fills."""
    for name, rule in ((roles.time_column, "every row needs a time"), (roles.id_column, "every row needs an id")):
        if name is not None:
            yield from cell_problems(rows, name, blanks(rows.column(name)), rule)
    if task and roles.baseline and len(roles.baseline) != task.dimensions:
        order = f", in the order {task.labels.classes!r:.300}" if task.labels and task.dimensions > 1 else ""
        message = f"The baseline needs a column for each output: {task.dimensions}, not {len(roles.baseline)}{order}."
        yield Problem(message, field="baseline")


def eval_target_problems(rows: Rows, target: str, task: Task) -> Iterator[Problem]:
    """What keeps the eval set's target from being read as the training target is."""
    column = rows.column(target)
    if task.labels is None:
        if kind_of(column.type) != "numeric":
            yield Problem(f"{task.loss} needs numbers, but {target!r} is categorical in the eval set.", column=target)
    elif len(unknown := np.flatnonzero(encode_target(column, task.labels) < 0)):
        message = (
            f"The eval set has classes that no training row has: {describe_counts(count_labels(column.take(unknown)))}."
            f" The training classes are {task.labels.classes!r:.300}."
        )
        yield Problem(message, column=target, row=int(rows.numbers()[unknown[0]]) + 1)


def zero_weight_problems(rows: Rows, weight: str, side: str) -> Iterator[Problem]:
    if not as_floats(rows.column(weight)).any():
        yield Problem(f"Every {side} row has a weight of zero in {weight!r}.", field="weight", column=weight)


def forbidden_nan_problems(rows: Rows, features: Sequence[InputColumn], where: str = "") -> Iterator[Problem]:
    for name in (feature.name for feature in features if feature.kind != "categorical"):
        yield from cell_problems(rows, name, blanks(rows.column(name)), "nan_mode is Forbidden", where)


def ranking_role_problems(loss: Loss, roles: Roles, has_pairs: bool) -> Iterator[Problem]:
    """What is wrong with the combination of the loss, groups, pairs and weights."""
    if roles.group_id is None:
        needs = {loss.name: isinstance(loss, GroupLoss), "group_weight": roles.group_weight, "Pairs": has_pairs}
        for name in [name for name, needed in needs.items() if needed][:1]:
            yield Problem(f"{name} cannot be used without group_id, the column of each row's group.", "group_id")
    if has_pairs and not isinstance(loss, PairLogit):
        yield Problem(f"Pairs need the loss PairLogit or PairLogitPairwise, not {loss.name}.", "pairs_dataset")
    if has_pairs and isinstance(loss, PairLogit) and loss.max_pairs:
        yield Problem("max_pairs limits the pairs made from the target, and these are given.", "pairs_dataset")
    if roles.weight is not None and isinstance(loss, GroupLoss) and loss.of_pairs:
        yield Problem(
            f"{loss.name} weighs pairs, not rows, so weight would have no effect. Use group_weight.", "weight"
        )


def ranking_data_problems(loss: Loss, learn: Rows, roles: Roles, pairs: Pairs | None) -> Iterator[Problem]:
    """Whether the learn rows, with their groups gathered, leave a ranking loss nothing to rank."""
    if not isinstance(loss, GroupLoss):
        return
    groups = read_groups(learn, roles, pairs)
    if groups.pairs is not None:
        if not (groups.pairs.weight * groups.weight[groups.of_row[groups.pairs.winners]]).any():
            yield Problem("No pair among the training rows has a weight above 0.", "pairs_dataset")
        return
    target = as_floats(learn.column(roles.targets[0]))
    if not (target != target[groups.starts[groups.of_row]])[groups.weight[groups.of_row] > 0].any():
        message = f"No group of {roles.group_id!r} has training rows that differ in {roles.target!r}: nothing to rank."
        yield Problem(message, "group_id", roles.group_id)


def has_unit_target(rows: Rows, roles: Roles) -> bool:
    """Whether every target lies between 0 and 1."""
    target = as_floats(rows.column(roles.targets[0]))
    return bool(target.min() >= 0 and target.max() <= 1)


def metric_domain_problems(options: ResolvedOptions, rows: Rows, target: str, where: str = "") -> Iterator[Problem]:
    """The rows on whose target a metric would be undefined. Class numbers suit every metric of classes."""
    for name in dict.fromkeys((options.eval_metric, *options.custom_metric)):
        if (domain := read_metric(name).domain) and options.loss.output not in CLASSIFYING:
            values, (low, high) = as_floats(rows.column(target)), domain
            rule = f"{name} needs a target from {low:g} to {min(high, LARGEST):g}"
            yield from cell_problems(rows, target, (values < low) | (values > high), rule, where)
