"""Validation rows: learn rows that a first pass leaves out, to choose the tree count on them."""

import numpy as np

from gpu_core.dataset.checks import ranking_data_problems, zero_weight_problems
from gpu_core.dataset.folds import Fold, split_fold
from gpu_core.dataset.holdout import RowSplit, whole_units
from gpu_core.dataset.identities import Copies
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import Task, encode_targets
from gpu_core.errors import InvalidInput
from gpu_core.objectives.groups import Pairs
from gpu_core.objectives.losses import read_loss
from gpu_core.options.parsing import option_problem
from gpu_core.options.schema import Options
from gpu_core.tables.rows import Mask, Rows

_FEWEST_ROWS = 250  # With fewer, validation rows would choose the tree count by chance.
_PLENTY_OF_ROWS = 50_000
_VALIDATING_OPTIONS = ("use_best_model", "early_stopping_rounds", "od_type", "od_pval", "od_wait")


def validation_split(
    rows: Rows, roles: Roles, task: Task, options: Options, pairs: Pairs | None, copies: Copies, learned: Mask | None
) -> RowSplit | None:
    """Set validation rows aside from the learn rows. None if they could not choose a tree count.

    They are the last of some folds, so groups stay whole and the latest rows are taken. Rows that `init_model` has
    `learned` would flatter it, so they are never taken.
    """
    new = rows
    if learned is not None:
        new = rows.take(np.flatnonzero(~whole_units(copies.units(rows), learned[rows.numbers()])))
    asked = [name for name in _VALIDATING_OPTIONS if name in options.model_fields_set and getattr(options, name)]
    if not asked and (options.use_best_model is False or len(new) < _FEWEST_ROWS):
        return None
    split = _last_fold(new, roles, task, options, pairs, copies) if len(new) else None
    if split is None and asked:
        which = "rows" if learned is None else "rows that are new to init_model"
        message = f"Here {asked[0]} judges validation rows, and the {which} are too few or too alike."
        raise InvalidInput(option_problem(asked[0], message))
    if split is None or split.eval is None or learned is None:
        return split
    return RowSplit(rows.take(np.flatnonzero(~np.isin(rows.numbers(), split.eval.numbers()))), split.eval)


def _last_fold(
    rows: Rows, roles: Roles, task: Task, options: Options, pairs: Pairs | None, copies: Copies
) -> RowSplit | None:
    folds = 10 if len(rows) >= _PLENTY_OF_ROWS else 5
    # As for a holdout, `has_time` alone only orders the target statistics.
    last, has_time = Fold(folds - 1, folds), bool(options.has_time) and not options.is_automatic
    try:
        split = split_fold(rows, last, roles, task.labels, copies, has_time=has_time, seed=options.random_seed)
    except InvalidInput:  # too few rows or groups
        return None
    assert split.eval is not None
    return split if all(_is_informative(side, roles, task, pairs) for side in (split.learn, split.eval)) else None


def _is_informative(rows: Rows, roles: Roles, task: Task, pairs: Pairs | None) -> bool:
    """Whether the rows have some weight, and targets that differ or pairs to rank."""
    weights = (name for name in (roles.weight, roles.group_weight) if name is not None)
    if any(any(zero_weight_problems(rows, name, "validation")) for name in weights):
        return False
    if any(ranking_data_problems(read_loss(task.loss), rows, roles, pairs)):
        return False
    targets = encode_targets(rows, roles, task.labels)
    return pairs is not None or bool((targets != targets[:, :1]).any())
