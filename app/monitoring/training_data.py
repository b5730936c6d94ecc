"""Labelled traffic as a schedule's source: each labelled row is appended to a dataset once."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.errors import Conflict
from app.datasets import creation
from app.datasets import service as datasets
from app.datasets.stored import open_dataset
from app.datasets.tables import Dataset
from app.monitoring import labels, log, monitors
from app.monitoring.tables import TakenLabels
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
        rows = _as_in_dataset(log.joined(tables), stored.schema)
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


def _as_in_dataset(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The dataset's columns. Whole numbers, booleans and dates get their types back, where that changes no value."""
    found, columns = match_names(schema.names, rows.column_names), {}
    for field in schema:
        columns[field.name] = values = (
            rows[found[field.name]] if field.name in found else pa.nulls(len(rows), field.type)
        )
        if values.type != pa.string() and field.type != pa.string():
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                if (cast := values.cast(field.type)).cast(values.type) == values:
                    columns[field.name] = cast
    return pa.table(columns)
