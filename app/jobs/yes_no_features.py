"""A job's tables, in which a feature of yes and no is the number that true and false would be."""

from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa

from app.datasets.stored import StoredTable
from app.jobs.text_features import naming_options
from gpu_core.data.columns import choose_features
from gpu_core.data.raw_values import read_numbers
from gpu_core.data.roles import Roles
from gpu_core.data.table import LazyTable, Rows, Table, kind_of
from gpu_core.errors import InvalidInput
from gpu_core.model.model import Model


def with_yes_no_features(
    table: StoredTable, eval_set: StoredTable | None, roles: Roles, params: Mapping[str, Any], init_model: Model | None
) -> tuple[Table, Table | None]:
    """A column that an option names keeps its text, and one that `init_model` reads is read as it was."""
    in_table, in_eval_set = (set(part.spellings().yes_no_columns if part else ()) for part in (table, eval_set))
    if not in_table and not in_eval_set:
        return table, eval_set
    try:
        features = choose_features(table.schema, roles, naming_options(params))
    except InvalidInput:
        return table, eval_set  # Planning refuses the job, and names these problems among the others.
    is_number = {
        column.name: column.kind != "text" and column.name not in features.categorical for column in features.columns
    }
    is_number |= {column.name: column.kind == "numeric" for column in (init_model.columns if init_model else ())}
    names = {name for name in in_table if is_number.get(name)}
    numeric = {name for name in in_eval_set & set(table.schema.names) if _is_numeric(table, name)}
    return _AsNumbers(table, names), eval_set and _AsNumbers(eval_set, names | set(filter(is_number.get, numeric)))


def _is_numeric(table: Table, name: str) -> bool:
    return kind_of(table.schema.field(name).type) == "numeric"


class _AsNumbers(LazyTable):
    def __init__(self, table: StoredTable, names: Collection[str]) -> None:
        self._table, self._names = table, names
        self.num_rows = table.num_rows
        self.schema = pa.schema(
            field.with_type(pa.float64()) if field.name in names else field for field in table.schema
        )

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        column = self._table.column_run(name, start, stop)
        if name not in self._names:
            return column
        return pa.chunked_array([pa.array(read_numbers(Rows(pa.table({name: column})), name), from_pandas=True)])
