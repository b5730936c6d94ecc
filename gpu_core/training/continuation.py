"""Continuing from `init_model`: what that model requires of the new data and options."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import Task, count_labels, describe_counts, encode_target
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.losses import read_loss
from gpu_core.options.schema import Options
from gpu_core.tables.rows import Rows, kind_of
from gpu_core.trained_model import Model
from gpu_core.training.feature_columns import FeatureColumns


def continued_options(model: Model, options: Options, schema: pa.Schema) -> Options:
    """Give the options the model's loss. A column that it reads as categories or as text stays so."""
    if options.loss_function not in (None, model.loss):
        raise InvalidInput(_problem(f"was trained with {model.loss}, so cannot go on with {options.loss_function}"))
    loss = options.loss_function or model.loss  # the option may carry a plug-in's object
    try:
        read_loss(loss)
    except ValueError as error:
        raise InvalidInput(_problem(f"was trained with a plug-in, and {str(error).rstrip('.')}")) from None
    update: dict[str, object] = {"loss_function": loss}
    for option, kind in (("cat_features", "categorical"), ("text_features", "text")):
        names = [column.name for column in model.columns if column.kind == kind and column.name in schema.names]
        update[option] = (*getattr(options, option), *names)
    return options.model_copy(update=update)


def dropped_constraint_warnings(model: Model, options: Options) -> list[str]:
    before, now = model.params.get("monotone_constraints") or {}, options.monotone_constraints or {}
    return [
        f"init_model is monotone in {name!r}, but the new trees are not. Repeat monotone_constraints to keep it so."
        for name, direction in before.items()
        if direction and name not in now
    ]


def check_continued_columns(
    model: Model, roles: Roles, features: FeatureColumns, schema: pa.Schema, eval_schema: pa.Schema | None
) -> None:
    """Check that the tables and roles suit the model. It needs all its columns, even those that new trees ignore."""
    problems = list(_column_problems(model, schema, "the dataset"))
    if eval_schema is not None:
        problems += _column_problems(model, eval_schema, "the eval set")
    kinds = {column.name: column.kind for column in features.columns}
    for column in model.columns:
        if kinds.get(column.name, column.kind) != column.kind and not problems:
            problems.append(_problem(f"reads {column.name!r} as {column.kind}, not {kinds[column.name]}", column.name))
    for name in (name for name in roles.targets if name in model.features):
        problems.append(_problem(f"has the target {name!r} among its features", name))
    if len(model.targets) > 1 and roles.targets != model.targets:
        problems.append(_problem(f"has the targets {list(model.targets)}, and neither they nor their order can change"))
    if roles.baseline != model.baseline:
        problems.append(_problem(f"has the baseline columns {list(model.baseline)}, and they cannot change"))
    if problems:
        raise InvalidInput(*problems)


def continued_task(model: Model, task: Task, rows: Rows, roles: Roles) -> Task:
    """Give the task the model's classes, in its order. The new rows need not have them all."""
    target, labels = rows.column(roles.targets[0]), model.labels
    if labels is None:
        return task
    if len(unknown := np.flatnonzero(encode_target(target, labels) < 0)):
        counts = describe_counts(count_labels(target.take(unknown)))
        problem = _problem(f"has the classes {labels.classes!r:.300}, and cannot learn {counts}", roles.targets[0])
        raise InvalidInput(replace(problem, row=int(rows.numbers()[unknown[0]]) + 1))
    if roles.positive_label is not None and (len(labels.classes) > 2 or labels.find(roles.positive_label) != 1):
        raise InvalidInput(_problem(f"has the positive label {model.positive_label!r}, and it cannot change"))
    return replace(task, labels=labels)


def _column_problems(model: Model, schema: pa.Schema, where: str) -> Iterator[Problem]:
    for column in model.columns:
        if column.name not in schema.names:
            yield _problem(f"needs the column {column.name!r}, which {where} lacks", column.name)
        elif column.kind in ("categorical", "text"):
            continue
        elif kind_of(held := schema.field(column.name).type) != column.kind:
            yield _problem(f"reads {column.name!r} as {column.kind}, but in {where} it holds {held}", column.name)


def _problem(predicate: str, column: str | None = None) -> Problem:
    return Problem(f"init_model {predicate}.", field="init_model", column=column)
