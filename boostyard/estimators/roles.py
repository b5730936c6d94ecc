"""A pool's labels, weights, groups and baseline as columns, which is how the engine takes them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from boostyard.estimators.pool import Pool


class RoleColumns:
    """The columns that are added to the learn rows and the eval rows, under names that no feature has."""

    def __init__(self, features: Sequence[str], labels: NDArray[Any], pools: Sequence[Pool]) -> None:
        """The first of the pools has the learn rows. If any has weights, the rows of the others weigh 1."""
        learn, *others = pools
        if any((pool.group_id is None) != (learn.group_id is None) for pool in others):
            raise ValueError(f"eval_set must be (X, y{'' if learn.group_id is None else ', group_id'}).")
        if any((pool.baseline is None) != (learn.baseline is None) for pool in others):
            raise ValueError("A baseline must be given for the learn rows and every eval set. Give each in a Pool.")
        self.targets = _names("target", len(np.atleast_2d(labels.T)), features)
        self.baseline = [] if learn.baseline is None else _names("baseline", learn.get_baseline().shape[1], features)
        self.roles: dict[str, Any] = {
            role: unused_name(role, features)
            for role in ("weight", "group_id", "group_weight")
            if any(getattr(pool, role) is not None for pool in pools)
        }

    def appended(self, table: pa.Table, labels: NDArray[Any], pool: Pool) -> pa.Table:
        columns = columns_of("y", self.targets, labels)
        if self.baseline:
            columns |= columns_of("baseline", self.baseline, pool.get_baseline())
        columns |= {name: role_values(pool, role, len(table)) for role, name in self.roles.items()}
        return with_columns(table, columns)


def checked_target(y: Any, dtype: type | None) -> NDArray[Any]:
    target: NDArray[Any] = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    return target if target.ndim == 2 and target.shape[1] > 1 else np.asarray(column_or_1d(target, warn=True))


def role_values(pool: Pool, role: str, rows: int) -> NDArray[Any]:
    """The pool's weights or group ids, checked. Without them, every row has a 1."""
    if (values := getattr(pool, role)) is None:
        return np.ones(rows)
    dtype, shown = None if role == "group_id" else float, "sample_weight" if role == "weight" else role
    return np.asarray(column_or_1d(check_array(values, ensure_2d=False, dtype=dtype, input_name=shown)))


def columns_of(argument: str, names: Sequence[str], values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    columns = np.atleast_2d(values.T)
    if len(columns) != len(names):
        raise ValueError(f"{argument} has {len(columns)} columns here, but {len(names)} in the learn rows.")
    return dict(zip(names, columns, strict=True))


def with_columns(table: pa.Table, columns: dict[str, NDArray[Any]]) -> pa.Table:
    """Add the columns. They replace any of the same name, which in new rows are no features."""
    check_consistent_length(table, *columns.values())
    table = table.drop_columns([name for name in columns if name in table.column_names])
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values))
    return table


def pairs_table(pool: Pool) -> pa.Table | None:
    if pool.pairs is None:
        return None
    pairs = check_array(pool.pairs, dtype=np.int64, input_name="pairs")
    if pairs.shape[1] != 2:
        raise ValueError("Each of the pairs is two row numbers, a winner's and a loser's.")
    weight = {} if pool.pairs_weight is None else {"weight": column_or_1d(pool.pairs_weight, dtype=float)}
    return pa.table({"winner": pairs[:, 0], "loser": pairs[:, 1], **weight})


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name}_", taken) if name in taken else name


def _names(stem: str, count: int, taken: Collection[str]) -> list[str]:
    return [unused_name(stem if count == 1 else f"{stem}_{index}", taken) for index in range(count)]
