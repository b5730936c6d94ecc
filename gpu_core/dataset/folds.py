"""Folds for cross-validation: by time if the rows are ordered, else by group, else evenly within each class.

Copies of a row share a fold. The folds of Ordered boosting are another matter: see `score_layout`.
"""

from typing import NamedTuple

import numpy as np

from gpu_core.arrays import Longs
from gpu_core.dataset.holdout import RowSplit
from gpu_core.dataset.identities import Copies
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import encode_target
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.labels import Labels
from gpu_core.randomness import shuffled
from gpu_core.tables.rows import Rows


class Fold(NamedTuple):
    """Fold `number` out of `of`."""

    number: int  # from 0
    of: int


def split_fold(
    rows: Rows, fold: Fold, roles: Roles, labels: Labels | None, copies: Copies, *, has_time: bool, seed: int
) -> RowSplit:
    """Split the rows into a fold's learn and eval rows. By time, a fold learns only from earlier rows.

    The rows are in order of time, with their groups gathered.
    """
    units = copies.units(rows)
    count, by_time = int(units.max()) + 1, has_time or roles.time_column is not None
    if count < fold.of + by_time:
        counted = f"{count} rows" if roles.group_id is None else f"{count} groups"
        raise InvalidInput(Problem(f"{counted} are too few for {fold.of} folds{' by time' * by_time}."))
    classes = None if labels is None else encode_target(rows.column(roles.targets[0]), labels).astype(np.int64)
    if by_time:
        folds = units * (fold.of + 1) // count - 1  # The first block is only learned from.
        learned = folds < fold.number
    else:
        if classes is None or roles.group_id is not None:
            strata = np.bincount(units)
        else:
            strata = classes[np.unique(units, return_index=True)[1]]
        folds = _stratified_folds(strata, fold.of, seed)[units]
        learned = folds != fold.number
    warnings: tuple[str, ...] = ()
    if labels is not None and classes is not None:
        unlearned = np.setdiff1d(classes[folds == fold.number], classes[learned])
        if names := [labels.classes[number] for number in unlearned]:
            warnings = (f"Fold {fold.number} is scored on the classes {names!r:.300}, but has no row to learn them.",)
    return RowSplit(rows.take(np.flatnonzero(learned)), rows.take(np.flatnonzero(folds == fold.number)), warnings)


def _stratified_folds(strata: Longs, folds: int, seed: int) -> Longs:
    """Give units to the folds in turn and at random, a stratum at a time: a class, or for groups a size."""
    order = shuffled(len(strata), seed)
    fold_of = np.empty(len(strata), np.int64)
    fold_of[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % folds
    return fold_of
