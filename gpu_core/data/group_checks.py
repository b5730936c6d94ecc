"""Whether groups, pairs and the loss go together."""

from collections.abc import Iterator

from gpu_core.data.cells import as_floats
from gpu_core.data.groups import Pairs, read_groups
from gpu_core.data.roles import Roles
from gpu_core.data.table import Rows
from gpu_core.errors import Problem
from gpu_core.objectives.loss import Loss
from gpu_core.objectives.ranking import GroupLoss, PairLogit


def ranking_role_problems(loss: Loss, roles: Roles, has_pairs: bool) -> Iterator[Problem]:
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
    """The gathered learn rows must have something to rank."""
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
    target = as_floats(rows.column(roles.targets[0]))
    return bool(target.min() >= 0 and target.max() <= 1)
