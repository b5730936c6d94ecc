"""Splits rows into those to learn from and those to evaluate on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.arrays import Longs
from gpu_core.dataset.groups import gathered
from gpu_core.dataset.identities import Copies, is_hashable, row_identities
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import encode_target
from gpu_core.objectives.labels import Labels
from gpu_core.tables.rows import Mask, Rows, decoded

_ALL_LEARNED = (
    "init_model was trained on every row that would be held out, so there are no eval rows. "
    "Add new rows, or give rows to evaluate on."
)


@dataclass(frozen=True, eq=False)
class SplitRules:
    """What the owner of a table knows that bears on splitting it. A mask has an entry for each of its rows."""

    identity_columns: Sequence[str] | None = None  # by default, all
    left_out: Mask | None = None  # rows that are not checked, trained on or held out
    learned: Mask | None = None  # rows that `init_model` was trained on, which are never held out

    def hashed_columns(self, schema: pa.Schema, roles: Roles) -> list[str]:
        """The columns that identify a row: the id column, or else the identity columns besides the targets.

        No training option changes them.
        """
        if roles.id_column is not None:
            return [roles.id_column]
        names = schema.names if self.identity_columns is None else self.identity_columns
        return [name for name in names if name not in roles.targets and is_hashable(schema.field(name).type)]


@dataclass(frozen=True)
class RowSplit:
    """Rows to learn from, and any to evaluate on."""

    learn: Rows
    eval: Rows | None
    warnings: tuple[str, ...] = ()


def in_order(rows: Rows, roles: Roles) -> Rows:
    """The rows sorted by any time column, with those of each group together."""
    if roles.time_column is not None:
        rows = rows.take(np.asarray(pc.sort_indices(decoded(rows.column(roles.time_column)))))
    return gathered(rows, roles.group_id)


def hold_out(
    rows: Rows, fraction: float, roles: Roles, labels: Labels | None, copies: Copies, learned: Mask | None
) -> RowSplit:
    """Hold out the latest rows if there is a time column, which also sorts them, and else choose by identity.

    An identity decides its own side, so a held-out row stays held out as the table grows. Groups stay whole, and
    copies together.
    """
    rows = in_order(rows, roles)
    if fraction == 0:
        return RowSplit(rows, None)
    units = copies.units(rows)
    held = _held_out(rows, fraction, roles, copies, units)
    if learned is not None and held.any():
        held &= ~whole_units(units, learned[rows.numbers()])
        if not held.any():
            return RowSplit(rows, None, (_ALL_LEARNED,))
    warnings = []
    if labels is not None:
        classes = encode_target(rows.column(roles.targets[0]), labels).astype(np.intp)
        unlearned = np.zeros(len(labels.classes), np.bool_)
        unlearned[classes[held]] = True
        unlearned[classes[~held]] = False
        if unlearned.any():
            held &= ~whole_units(units, unlearned[classes])
            names = [labels.classes[number] for number in np.flatnonzero(unlearned)]
            warnings.append(f"Every row of the classes {names!r:.300} fell in the holdout; they are kept for training.")
    if held.all() or not held.any():
        counted = f"{len(rows)} rows" if roles.group_id is None else f"{units[-1] + 1} groups"
        warnings.append(f"{counted} are too few to hold out {fraction:g} of them, so there are no eval rows.")
        return RowSplit(rows, None, tuple(warnings))
    return RowSplit(rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held)), tuple(warnings))


def whole_units(units: Longs, marked: Mask) -> Mask:
    """Mark every row whose unit, as `Copies.units` numbers them, has a marked row."""
    return np.isin(units, units[marked])


def _held_out(rows: Rows, fraction: float, roles: Roles, copies: Copies, units: Longs) -> Mask:
    """Mark the latest rows, or else those whose identity, or whose group's, falls in the lowest `fraction`."""
    if roles.time_column is not None:
        return np.asarray(units > units[: len(rows) - round(fraction * len(rows))].max(initial=-1))
    if roles.group_id is not None:
        firsts = np.flatnonzero(np.diff(units, prepend=-1))
        identities = row_identities(pa.table({"id": rows.take(firsts).column(roles.group_id)}), ["id"])[units]
    else:
        identities = copies.identities[copies.first_copies[rows.numbers()]]
    return identities < np.uint64(int(fraction * 2**64))
