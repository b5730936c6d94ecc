"""Takes the rows that choose the tree count from the learn rows."""

from gpu_core.data.checks import zero_weight_problems
from gpu_core.data.copies import Copies
from gpu_core.data.folds import Fold, split_fold
from gpu_core.data.group_checks import ranking_data_problems
from gpu_core.data.groups import Pairs
from gpu_core.data.holdout import RowSplit
from gpu_core.data.roles import Roles
from gpu_core.data.table import Rows
from gpu_core.data.task import Task, encode_targets
from gpu_core.errors import InvalidInput
from gpu_core.objectives.losses import read_loss
from gpu_core.options.parsing import option_problem
from gpu_core.options.schema import Options

_FEWEST_ROWS = 250  # With fewer, the count would be chosen by chance.
_PLENTY_OF_ROWS = 50_000
_JUDGING = ("use_best_model", "early_stopping_rounds", "od_type", "od_pval", "od_wait")


def validation_split(
    rows: Rows, roles: Roles, task: Task, options: Options, pairs: Pairs | None, copies: Copies
) -> RowSplit | None:
    """The last of some folds, so groups stay whole and the latest rows are taken. None if they could judge nothing."""
    asked = [name for name in _JUDGING if name in options.model_fields_set and getattr(options, name)]
    if not asked and (options.use_best_model is False or len(rows) < _FEWEST_ROWS):
        return None
    split = _last_fold(rows, roles, task, options, pairs, copies)
    if split is None and asked:
        message = f"With preset best, {asked[0]} judges validation rows, and the rows are too few or too alike."
        raise InvalidInput(option_problem(asked[0], message))
    return split


def _last_fold(
    rows: Rows, roles: Roles, task: Task, options: Options, pairs: Pairs | None, copies: Copies
) -> RowSplit | None:
    folds = 10 if len(rows) >= _PLENTY_OF_ROWS else 5
    last, has_time = Fold(folds - 1, folds), bool(options.has_time)
    try:
        split = split_fold(rows, last, roles, task.labels, copies, has_time=has_time, seed=options.random_seed)
    except InvalidInput:  # too few rows or groups
        return None
    assert split.eval is not None
    return split if all(_can_teach(part, roles, task, pairs) for part in (split.learn, split.eval)) else None


def _can_teach(rows: Rows, roles: Roles, task: Task, pairs: Pairs | None) -> bool:
    weights = (name for name in (roles.weight, roles.group_weight) if name is not None)
    if any(any(zero_weight_problems(rows, name, "validation")) for name in weights):
        return False
    if any(ranking_data_problems(read_loss(task.loss), rows, roles, pairs)):
        return False
    targets = encode_targets(rows, roles, task.labels)
    return pairs is not None or bool((targets != targets[:, :1]).any())
