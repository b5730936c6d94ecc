"""A request's rows as an open table, and the columns that are copied from it to the reply."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.core.context import Context
from app.datasets import service as datasets
from app.datasets.stored import open_dataset
from app.models.schemas import PredictRequest
from gpu_core import Model
from gpu_core.api.tables import VECTOR, OpenTable, ReadOptions, composed, is_vector, open_in_memory, open_table
from gpu_core.errors import InvalidInput, Problem

_STORED_ROWS_AT_ONCE = 1 << 12


@contextmanager
def open_rows(
    context: Context, model: Model, source: PredictRequest | Path, reading: ReadOptions, keep: Sequence[str]
) -> Iterator[tuple[OpenTable, pa.Table | None]]:
    """The rows, and for JSON the columns to keep, which are then not among those of the rows."""
    types, storage = model.reader.types, context.storage
    if isinstance(source, Path):
        with open_table(
            source, reading, context.settings, scratch=storage.scratch, expected=types, to_score=True
        ) as rows:
            yield rows, None
    elif source.dataset is not None:
        with open_dataset(storage, datasets.get(context, source.dataset).id) as stored:
            yield stored.as_open_table(reading, _STORED_ROWS_AT_ONCE), None
    else:
        records = source.records()
        rows = open_in_memory(records, reading, types, only_expected=True)
        yield rows, pa.table({name: _as_sent(records, name) for name in keep})


def _as_sent(records: Sequence[Mapping[str, Any]], name: str) -> pa.Array:
    """A column of JSON rows, in the type that holds its values unchanged, else as text."""
    if not name.isascii():
        records = [{composed(key): value for key, value in row.items()} for row in records]
    for number, row in enumerate(records, 1):
        if name not in row:
            message = f"Row {number} has no {name!r}, which `keep` names. Send null for a missing value."
            raise InvalidInput(Problem(message, column=name, row=number))
    values = [row[name] for row in records]
    kinds = {type(value) for value in values if value is not None}
    largest = max((abs(value) for value in values if isinstance(value, int)), default=0)
    if kinds == {list} and all(is_vector(value) for value in values if value):
        return pa.array(values, VECTOR)
    if (
        kinds == {bool}
        or (kinds == {int} and largest < 2**63)
        or (kinds in ({float}, {int, float}) and largest <= 2**53)
    ):
        return pa.array(values)
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return None if value != value else json.dumps(value)
