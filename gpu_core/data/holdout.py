"""Splits rows into those to learn from and those to evaluate on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.cells import decoded
from gpu_core.data.groups import gathered, group_numbers
from gpu_core.data.identities import row_identities
from gpu_core.data.labels import Labels
from gpu_core.data.roles import Roles
from gpu_core.data.table import InputColumn, Rows
from gpu_core.data.task import encode_target


@dataclass(frozen=True)
class Split:
    learn: Rows
    eval: Rows | None
    warnings: tuple[str, ...] = ()


def hold_out(
    rows: Rows, fraction: float, roles: Roles, features: Sequence[InputColumn], labels: Labels | None
) -> Split:
    """Hold out the latest rows if there is a time column, which also sorts them, and else choose by identity.

    An identity decides its own side, so a held-out row stays held out as the table grows. Groups stay whole.
    """
    if roles.time_column is not None:
        rows = rows.take(np.asarray(pc.sort_indices(decoded(rows.column(roles.time_column)))))
    rows = gathered(rows, roles.group_id)
    if fraction == 0:
        return Split(rows, None)
    units = np.arange(len(rows)) if roles.group_id is None else group_numbers(rows.column(roles.group_id))
    if roles.time_column is not None:
        held = units > np.append(-1, units)[len(rows) - round(fraction * len(rows))]
    elif roles.group_id is not None:
        firsts = np.flatnonzero(np.diff(units, prepend=-1))
        ids = pa.table({"id": rows.take(firsts).column(roles.group_id)})
        held = row_identities(ids, ["id"])[units] < np.uint64(int(fraction * 2**64))
    else:
        columns = [feature.name for feature in features] if roles.id_column is None else [roles.id_column]
        held = row_identities(rows.table, columns)[rows.numbers()] < np.uint64(int(fraction * 2**64))
    warnings = []
    if labels is not None:
        classes = encode_target(rows.column(roles.targets[0]), labels).astype(np.intp)
        unlearned = np.zeros(len(labels.classes), np.bool_)
        unlearned[classes[held]] = True
        unlearned[classes[~held]] = False
        if unlearned.any():
            held &= ~np.isin(units, units[unlearned[classes]])
            names = [labels.classes[number] for number in np.flatnonzero(unlearned)]
            warnings.append(f"Every row of the classes {names!r:.300} fell in the holdout; they are kept for training.")
    if held.all() or not held.any():
        counted = f"{len(rows)} rows" if roles.group_id is None else f"{units[-1] + 1} groups"
        warnings.append(f"{counted} are too few to hold out {fraction:g} of them, so there are no eval rows.")
        return Split(rows, None, tuple(warnings))
    return Split(rows.take(np.flatnonzero(~held)), rows.take(np.flatnonzero(held)), tuple(warnings))
