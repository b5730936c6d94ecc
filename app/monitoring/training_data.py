"""Labelled traffic as a schedule's source: each labelled row is appended to a dataset once."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.errors import Conflict
from app.datasets import creation
from app.datasets import service as datasets
from app.datasets.stored import StoredTable, open_dataset
from app.datasets.tables import Dataset
from app.models.outputs import as_text
from app.monitoring import labels, log, monitors
from app.monitoring.tables import TakenLabels
from gpu_core.api.scoring import booleans_as_digits
from gpu_core.api.tables import match_names
from gpu_core.errors import InvalidInput, Problem

_PREFIX = "traffic:"


def model_name(source: str) -> str | None:
    """The name whose traffic a schedule's source stands for, or None if it is one of the operator's."""
    return source.removeprefix(_PREFIX) if source.startswith(_PREFIX) else None


def append_labelled(context: Context, name: str, dataset_name: str, required: Collection[str]) -> Dataset:
    """Append the rows that have been labelled since the last time, and return the dataset's latest version.

    A column that a request did not send is missing in its rows. If it is `required`, they are left out.
    """
    with context.database.read() as session:
        monitor = monitors.find(session, name)
        taken = session.get(TakenLabels, (monitor.id, dataset_name))
        files = log.files_of(session, monitor.id, "labelled")
    dataset, after = datasets.get(context, dataset_name), taken.label_rounds if taken else 0
    tables = [rows for rows in labels.labelled_rows(context.storage, files, after_round=after) if rows]
    if not tables:
        return dataset
    with open_dataset(context.storage, dataset.id) as stored:
        rows = _as_in_dataset(log.joined(tables), stored)
    warnings = []
    for column in filter(rows.column_names.__contains__, required):
        if rows[column].null_count == len(rows):
            raise InvalidInput(
                Problem(f"The job needs {column!r}, which no labelled row of {name} has.", column=column)
            )
        if lacking := rows[column].null_count:
            warnings.append(f"{lacking:,} labelled rows were left out, since their requests sent no {column!r}.")
            rows = rows.filter(rows[column].is_valid())

    def note_taken(session: Session) -> None:
        current = session.get(TakenLabels, (monitor.id, dataset_name), with_for_update=True)
        if monitors.find(session, name).id != monitor.id or (current.label_rounds if current else 0) != after:
            raise Conflict(f"The labelled traffic of {name} was taken by another run, or deleted, meanwhile.")
        last_round = max(file.last_round for file in files)
        session.merge(TakenLabels(monitor_id=monitor.id, dataset=dataset_name, label_rounds=last_round))

    return creation.append_rows(context, dataset_name, replace(log.opened(rows), warnings=warnings), note_taken)


def _as_in_dataset(rows: pa.Table, dataset: StoredTable) -> pa.Table:
    """The dataset's columns, in its types and words wherever that changes no value."""
    found, columns = match_names(dataset.schema.names, rows.column_names), {}
    yes_no_columns = dataset.spellings().yes_no_columns
    for name, kind in zip(dataset.schema.names, dataset.schema.types, strict=True):
        columns[name] = values = rows[found[name]] if name in found else pa.chunked_array([pa.nulls(len(rows), kind)])
        if name in yes_no_columns and kind == pa.string():  # A model reads it as 1 and 0.
            words = pa.chunked_array([dataset.column(name).unique()])
            digits = booleans_as_digits(as_text(values))
            columns[name] = pc.coalesce(words.take(pc.index_in(digits, booleans_as_digits(words))), as_text(values))
        elif pa.string() not in (values.type, kind):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                if (cast := values.cast(kind)).cast(values.type) == values:
                    columns[name] = cast
    return pa.table(columns)
