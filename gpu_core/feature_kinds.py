"""What the reader's findings mean for training: sentences are text features, and yes and no are booleans.

A column that has a role, that an option names, or that `init_model` reads is left as that makes it.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from gpu_core.data.columns import FeatureChoice, choose_features
from gpu_core.data.raw_values import read_numbers
from gpu_core.data.roles import Roles
from gpu_core.data.table import LazyTable, Rows, Table, kind_of
from gpu_core.errors import InvalidInput
from gpu_core.model.model import Model
from gpu_core.options.parsing import parse_options
from gpu_core.options.schema import Options

_NAMING_OPTIONS = ("cat_features", "text_features", "embedding_features", "ignored_features")


class ReadTable(NamedTuple):
    """A table, and what the reader found in its columns of strings."""

    table: Table
    texts: Collection[str]
    yes_no: Collection[str]


def with_feature_kinds(
    learn: ReadTable, eval_set: ReadTable | None, roles: Roles, params: Mapping[str, Any], init_model: Model | None
) -> tuple[Table, Table | None, Mapping[str, Any]]:
    """The tables as training reads them, and the options with any further `text_features`."""
    eval_table = eval_set.table if eval_set else None
    if not (learn.texts or learn.yes_no or (eval_set and eval_set.yes_no)):
        return learn.table, eval_table, params
    try:
        # Only these: other options may suit a column only once it has its kind.
        options = parse_options(params)[0]
        naming = Options(**{name: getattr(options, name) for name in _NAMING_OPTIONS})
        features = choose_features(learn.table.schema, roles, naming)
    except InvalidInput:
        return learn.table, eval_table, params  # Planning refuses them, and names these problems among the others.
    continued = {column.name: column.kind for column in (init_model.columns if init_model else ())}
    free = _unnamed_categories(features) - continued.keys()
    if texts := sorted(free.intersection(learn.texts)):
        params = {**params, "text_features": [*naming.text_features, *texts]}
    numeric = {column.name for column in features.columns if column.kind == "numeric"}
    numeric |= {name for name, kind in continued.items() if kind == "numeric"} | free.intersection(learn.yes_no)
    table = _as_numbers(learn, numeric)
    numeric = {
        name for name in numeric & set(table.schema.names) if kind_of(table.schema.field(name).type) == "numeric"
    }
    return table, eval_set and _as_numbers(eval_set, numeric, learn.yes_no), params


def _unnamed_categories(features: FeatureChoice) -> set[str]:
    return {column.name for column in features.columns if column.kind == "categorical"} - set(features.categorical)


def _as_numbers(read: ReadTable, numeric: set[str], also: Collection[str] = ()) -> Table:
    names = numeric & {*read.yes_no, *also}
    return _AsNumbers(read.table, names) if names else read.table


class _AsNumbers(LazyTable):
    def __init__(self, table: Table, names: Collection[str]) -> None:
        self._table, self._names = table, names
        self.num_rows = table.num_rows
        self.schema = pa.schema(
            field.with_type(pa.float64()) if field.name in names else field for field in table.schema
        )

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        table = self._table
        column = table.column_run(name, start, stop) if isinstance(table, LazyTable) else table.column(name)[start:stop]
        if name not in self._names:
            return column
        return pa.chunked_array([pa.array(read_numbers(Rows(pa.table({name: column})), name), from_pandas=True)])
