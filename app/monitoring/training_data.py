"""Labelled traffic as a schedule's source: each labelled row is appended to a dataset once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.errors import Conflict
from app.datasets import creation
from app.datasets import service as datasets
from app.datasets.tables import Dataset
from app.monitoring import labels, log, monitors
from app.monitoring.tables import TakenLabels
from boostyard.pipeline.datasets.stored import StoredTable, open_dataset
from boostyard.pipeline.models.outputs import as_text
from gpu_core.api.planning import Roles, role_column_problems, value_hashes, value_rules
from gpu_core.api.scoring import booleans_as_digits
from gpu_core.api.tables import Conversion, Mask, Rows, SettableType, Spellings, blanks, kind_of, match_names
from gpu_core.errors import InvalidInput, Problem

_PREFIX = "traffic:"
_MOST_SHAPES = 50


def model_name(source: str) -> str | None:
    """The name whose traffic a schedule's source stands for, or None if it is one of the operator's."""
    return source.removeprefix(_PREFIX) if source.startswith(_PREFIX) else None


def append_labelled(context: Context, name: str, dataset_name: str, roles: Roles) -> Dataset:
    """Append the rows that have been labelled since the last time, and return the dataset's latest version.

    A column that a request did not send is missing in its rows. Rows that a job with these `roles` would
    refuse are left out, since once stored they would fail every later job.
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
        rows = _as_in_dataset(log.joined(tables), stored, warnings := list[str]())
        is_kept = np.ones(len(rows), np.bool_)
        for column, bad, rule in _job_rules(rows, stored, roles):
            if count := int((bad & is_kept).sum()):
                warnings.append(f"{count:,} labelled rows were left out, since their {column!r} is unusable: {rule}.")
                is_kept &= ~bad
            if not is_kept.any():
                message = f"No newly labelled row of {name} is left with a usable {column!r}: {rule}."
                raise InvalidInput(Problem(message, column=column))
    rows = rows.filter(is_kept)

    def note_taken(session: Session) -> None:
        current = session.get(TakenLabels, (monitor.id, dataset_name), with_for_update=True)
        if monitors.find(session, name).id != monitor.id or (current.label_rounds if current else 0) != after:
            raise Conflict(f"The labelled traffic of {name} was taken by another run, or deleted, meanwhile.")
        last_round = max(file.last_round for file in files)
        session.merge(TakenLabels(monitor_id=monitor.id, dataset=dataset_name, label_rounds=last_round))

    return creation.append_rows(context, dataset_name, replace(log.opened(rows), warnings=warnings), note_taken)


def _job_rules(rows: pa.Table, dataset: StoredTable, roles: Roles) -> Iterator[tuple[str, Mask, str]]:
    """Each rule that a job has for a column's cells, with the rows that would break it if they were appended."""
    types = dict(zip(dataset.schema.names, dataset.schema.types, strict=True))
    if problems := list(role_column_problems(types, roles)):
        raise InvalidInput(*problems)
    joined = {}  # with the stored rows first, since they settle the weights of their groups
    for role, name in roles.columns():
        new, kind = rows[name], kind_of(types[name])
        yield name, blanks(new), f"every row needs a value for the job's {role}"
        if new.type == pa.string() and kind in ("numeric", "datetime"):
            new = _read(name, new, kind, dataset.spellings())[0]
        if role == "group_id":  # Its two parts may differ in type.
            joined[name] = np.concatenate([value_hashes(part, [name]) for part in (dataset, pa.table({name: new}))])
        elif kind == "numeric":
            joined[name] = np.concatenate([part.cast(pa.float64(), safe=False) for part in (dataset.column(name), new)])
    numeric_targets = tuple(name for name in roles.targets if name in joined)
    for name, bad, rule in value_rules(Rows(pa.table(joined)), replace(roles, target=numeric_targets), None):
        yield name, bad[dataset.num_rows :], rule


def _as_in_dataset(rows: pa.Table, dataset: StoredTable, warnings: list[str]) -> pa.Table:
    """The dataset's columns, in its types and words wherever that changes no value."""
    found, columns = match_names(dataset.schema.names, rows.column_names), {}
    spellings = dataset.spellings()
    for name, kind in zip(dataset.schema.names, dataset.schema.types, strict=True):
        columns[name] = values = rows[found[name]] if name in found else pa.chunked_array([pa.nulls(len(rows), kind)])
        if name in spellings.yes_no_columns and kind == pa.string():  # A model reads it as 1 and 0.
            words = pa.chunked_array([dataset.column(name).unique()])
            digits = booleans_as_digits(as_text(values))
            columns[name] = pc.coalesce(words.take(pc.index_in(digits, booleans_as_digits(words))), as_text(values))
            continue
        if (wanted := kind_of(kind)) in ("numeric", "datetime") and kind_of(values.type) != wanted:
            values = _readable(name, as_text(values), wanted, spellings, warnings)
        if pa.string() not in (values.type, kind):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                if (cast := values.cast(kind)).cast(values.type) == values:
                    values = cast
        columns[name] = values
    return pa.table(columns)


def _readable(
    name: str, cells: pa.ChunkedArray, wanted: SettableType, spellings: Spellings, warnings: list[str]
) -> pa.ChunkedArray:
    """Logged text in a form that a dataset's column of numbers or dates takes. What cannot be read is missing.

    No model has checked these cells, and each request may spell them in its own way. Were one to fail the append, it
    would fail every later run too.
    """
    with suppress(InvalidInput):
        return pc.if_else(blanks(_read(name, cells, wanted, spellings)[0]), None, cells)  # as for "NA"
    # Cells of one shape, such as 0,0 or 0.0.0, are spelled alike.
    shapes = pc.replace_substring_regex(pc.replace_substring_regex(cells, r"\d+", "0"), r"\pL+", "a")
    parts = []
    for shape in shapes.drop_null().unique()[:_MOST_SHAPES]:
        with suppress(InvalidInput):
            part, doubts = _read(name, pc.if_else(pc.equal(shapes, shape), cells, None), wanted, Spellings())
            parts += [part] if part.null_count < len(part) else []
            warnings += doubts
    widest = pa.float64() if wanted == "numeric" else pa.timestamp("us")
    kind = parts[0].type if len({part.type for part in parts}) == 1 else widest
    values = pc.coalesce(pa.chunked_array([pa.nulls(len(cells), kind)]), *(p.cast(kind, safe=False) for p in parts))
    if unread := values.null_count - cells.null_count:
        warnings.append(f"In {unread:,} labelled rows {name!r} is missing, since what was sent is not {wanted}.")
    return values


def _read(
    name: str, texts: pa.ChunkedArray, wanted: SettableType, spellings: Spellings
) -> tuple[pa.ChunkedArray, list[str]]:
    """A column of text as numbers or dates, and warnings."""
    conversion = Conversion(log.opened(pa.table({name: texts})), {name: wanted}, spellings)
    [(_, typed)] = conversion.batches(len(texts))
    return typed[name], conversion.warnings()
