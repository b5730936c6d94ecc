"""A version's rows followed by a file's. Columns match by name, and keep their types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from app.columns.kinds import STRINGS, type_of, wide_enough
from app.context import Context
from app.datasets.ingest import Settled, TypedFile, write_typed
from app.datasets.schemas import Column
from app.datasets.stored import StoredTable, TableWriter, open_dataset, row_groups
from app.datasets.summaries import summarize
from app.datasets.tables import Dataset
from app.reading.options import SettableType
from app.reading.table import OpenTable
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest

_ADVICE = "To change the columns or their types, upload the whole table without `append`."
_CELLS_AT_ONCE = 1 << 20


def append_rows(
    context: Context, last: Dataset, table: OpenTable, path: Path, chosen: Mapping[str, SettableType]
) -> TypedFile:
    problems = _unmatched_columns([column["name"] for column in last.columns], table.names)
    with context.storage.scratch() as scratch, open_dataset(context.storage, last.id) as earlier:
        try:
            added = write_typed(table, scratch, chosen, Settled(last.types, last.spellings), context.settings)
        except InvalidInput as error:
            raise InvalidInput(*problems, *error.problems) from None
        with pq.ParquetFile(scratch) as file:
            later = StoredTable(file)
            blank_before = {column["name"] for column in last.columns if column["missing"] == last.rows}
            summary = summarize(added, last.vector_lengths)
            blank_now = {column.name for column in summary.columns if column.missing == later.num_rows}
            problems += [problem for problem in summary.uneven if problem.column in last.vector_lengths]
            problems += _other_strings(last.types, summary.columns)
            schema = _joint_schema(earlier.schema, later.schema, (blank_before, blank_now), problems)
            with TableWriter(path, context.settings, added.spellings, added.texts) as writer:
                size = _CELLS_AT_ONCE // max(len(schema) + sum(last.vector_lengths.values()), 16) + 1
                parts = ((earlier, blank_before), (later, blank_now))
                batches = (_fitted(batch, schema, blank) for part, blank in parts for batch in part.to_batches(size))
                for group in row_groups(batches):
                    writer.add(group)
    reasons = {column["name"]: column.get("reason") for column in last.columns if column["name"] not in blank_before}
    return replace(added, path=path, reasons={**added.reasons, **reasons}, format=None)


def _unmatched_columns(wanted: Sequence[str], given: Sequence[str]) -> list[Problem]:
    shared = set(wanted) & set(given)
    missing, extra = ([name for name in names if name not in shared] for names in (wanted, given))
    return [Problem(f"The file lacks the dataset's column {name!r}. {_ADVICE}", column=name) for name in missing] + [
        Problem(f"The dataset has no column {name!r}.{suggest(name, missing) or f' {_ADVICE}'}", column=name)
        for name in extra
    ]


def _other_strings(types: Mapping[str, SettableType], added: Sequence[Column]) -> list[Problem]:
    """Text and categories are stored alike, so only their types tell them apart."""
    return [
        Problem(f"Column {new.name!r} is {types[new.name]} in the dataset, not {new.type}. {_ADVICE}", column=new.name)
        for new in added
        if {types.get(new.name), new.type} == set(STRINGS)
    ]


def _joint_schema(
    old: pa.Schema, new: pa.Schema, blanks: tuple[set[str], set[str]], problems: list[Problem]
) -> pa.Schema:
    """A part with no values takes the other's type."""
    kinds, added = {}, dict(zip(new.names, new.types, strict=True))
    for name, before in zip(old.names, old.types, strict=True):
        now = added.get(name, before)
        if name in blanks[0] or name in blanks[1]:
            kinds[name] = before if name in blanks[1] else now
        elif _holds(before) == _holds(now):
            try:
                kinds[name] = wide_enough(before, now)
            except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
                problems.append(_inexact(name, error))
        else:
            message = f"Column {name!r} holds {_holds(before)} in the dataset, but {_holds(now)} in the file."
            problems.append(Problem(f"{message} {_ADVICE}", column=name))
    if problems:
        raise InvalidInput(*problems)
    return pa.schema(kinds)


def _fitted(batch: pa.RecordBatch, schema: pa.Schema, blank: set[str]) -> pa.RecordBatch:
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        try:
            columns.append(pa.nulls(len(batch), kind) if name in blank else batch[name].cast(kind))
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InvalidInput(_inexact(name, error)) from error
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _inexact(name: str, error: Exception) -> Problem:
    message = f"Column {name!r} cannot hold both the dataset's values and the file's exactly ({error})."
    return Problem(message, column=name)


def _holds(kind: pa.DataType) -> str:
    # Booleans are numeric, but widening them to numbers would rename a target's classes.
    if pa.types.is_boolean(kind):
        return "true and false"
    return {"numeric": "numbers", "categorical": "categories", "datetime": "dates", "embedding": "lists"}[type_of(kind)]
