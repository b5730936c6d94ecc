"""Checks on the values of the target and the other columns with a role, made before anything is trained."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpu_core.data.cells import LARGEST, as_floats, blanks, cell_problems
from gpu_core.data.groups import group_problems
from gpu_core.data.roles import Roles
from gpu_core.data.table import InputColumn, Rows, kind_of
from gpu_core.data.task import Task, count_labels, describe_counts, encode_target
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.losses import read_loss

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
    for name in (name for name in roles.targets if kind_of(rows.table.schema.field(name).type) == "numeric"):
        target = as_floats(rows.column(name))
        if task and (domain := read_loss(task.loss).domain):
            low, high = domain[0], min(domain[1], LARGEST)
            bad, rule = (target < low) | (target > high), f"{task.loss} needs a target from {low:g} to {high:g}"
        else:
            bad, rule = np.abs(target) > LARGEST, f"a target must be {_BOUNDED}"
        yield from cell_problems(rows, name, bad, rule, where)
    if roles.weight is not None:
        weight = as_floats(rows.column(roles.weight))
        bad = ~((weight >= 0) & (weight <= LARGEST))
        yield from cell_problems(rows, roles.weight, bad, f"a weight must be 0 or more, {_BOUNDED}", where)
    yield from group_problems(rows, roles, where)
    for name in roles.baseline:
        bad = ~(np.abs(as_floats(rows.column(name))) <= LARGEST)
        yield from cell_problems(rows, name, bad, f"a baseline must be {_BOUNDED}", where)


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


def zero_weight_problems(rows: Rows, weight: str, part: str) -> Iterator[Problem]:
    if not as_floats(rows.column(weight)).any():
        yield Problem(f"Every {part} row has a weight of zero in {weight!r}.", field="weight", column=weight)


def forbidden_nan_problems(rows: Rows, features: Sequence[InputColumn], where: str = "") -> Iterator[Problem]:
    for name in (feature.name for feature in features if feature.kind != "categorical"):
        yield from cell_problems(rows, name, blanks(rows.column(name)), "nan_mode is Forbidden", where)
