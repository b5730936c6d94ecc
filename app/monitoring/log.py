"""The log of served rows: what a row holds, and the Parquet files that keep them.

Numbers, dates and categories that the model reads are logged as it read them. Other columns, and integers that a float
would round, are logged as they were sent.
"""

import hashlib
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.core import removals
from app.core.context import Context
from app.core.database import now
from app.monitoring.tables import LogFile, LogKind, Vector
from boostyard.pipeline.jobs.stored import per_row
from boostyard.pipeline.models.outputs import as_text
from boostyard.pipeline.models.scoring import SentRows, cell_text
from boostyard.pipeline.names import new_id
from boostyard.pipeline.storage import Storage
from gpu_core import Model
from gpu_core.api.scoring import CategoryColumn, Inputs
from gpu_core.api.tables import OpenTable, composed, match_names, normalize, trimmed

OWN = "boostyard_"  # The start of the names of the columns that the log adds.
ROW, TIME, VERSION, RAW, PREDICTION, ROUND = (OWN + n for n in ("row", "time", "version", "raw", "prediction", "round"))
MOMENT = pa.timestamp("us", "UTC")

FILE_BYTES = 32 << 20  # Rows are gathered until they take so much memory.
_MOST_OTHER_COLUMNS = 200  # Requests may each name columns of their own.
_FILES_TO_MERGE = 16


def logged_rows(
    model: Model, inputs: Inputs, raw: Vector, sent: SentRows, seconds: Vector, id_column: str | None
) -> pa.Table:
    """The rows as the log keeps them, but for their version. `seconds` has the time of each."""
    columns: dict[str, pa.Array | pa.ChunkedArray] = {}
    for name, numbers in inputs.numbers.items():
        if model.reader.types[name] == "datetime":
            columns[name] = _moments(numbers).cast(pa.timestamp("us"))
        elif not _may_be_rounded(numbers):
            columns[name] = pa.array(numbers, from_pandas=True)
    for name, column in inputs.categories.items():
        if name in inputs.hashes:
            continue  # An imported model tells spellings apart, so the column is logged as it was sent.
        columns[name] = (
            pa.array([text or None for text in column], pa.string()) if isinstance(column, list) else _encoded(column)
        )
    needed = dict.fromkeys([*model.reader.types, *filter(None, (id_column, model.group_id))])
    for name, key in _sent_keys(sent, needed).items():
        if name not in columns and not name.startswith(OWN):
            columns[name] = _sent_column(sent, key)
    keys = secrets.randbits(62) + np.arange(inputs.row_count)
    return pa.table(
        columns | {ROW: keys, TIME: _moments(seconds), RAW: per_row(raw), PREDICTION: predictions(model, raw)}
    )


def _may_be_rounded(numbers: Vector) -> bool:
    """Whether any may have been sent as an integer that a float cannot hold, as long ids are."""
    sizes = np.abs(numbers)
    return bool(((sizes >= 2.0**53) & (sizes <= 2.0**64)).any())


def _sent_keys(sent: SentRows, needed: Collection[str]) -> dict[str, str]:
    """By its name in the log, what the rows call each column to log: the needed ones, and the commonest others."""
    uses = Counter(sent.column_names if isinstance(sent, pa.Table) else chain.from_iterable(sent))
    keys = {composed(key): key for key, _ in uses.most_common()}
    chosen = {ours: keys.pop(theirs) for ours, theirs in match_names(needed, list(keys)).items()}
    return chosen | dict(islice(keys.items(), _MOST_OTHER_COLUMNS))


def predictions(model: Model, raw: Vector) -> pa.Array:
    if (values := model.outputs(raw)[0]).dtype != object:
        return per_row(values)
    # The labels are text, or integers that no integer type holds.
    return pa.array(map(str, model.classes or ()), pa.string()).take(model.predicted_classes(raw))


def _encoded(column: CategoryColumn) -> pa.Array:
    """The column as a dictionary, which Parquet writes without looking at each row's text."""
    is_blank = pc.equal(column.texts, "").to_numpy(zero_copy_only=False)
    mask = is_blank[column.positions] if is_blank.any() else None
    return pa.DictionaryArray.from_arrays(pa.array(column.positions, mask=mask), column.texts.cast(pa.string()))


def _sent_column(sent: SentRows, key: str) -> pa.Array | pa.ChunkedArray:
    if isinstance(sent, pa.Table):
        return normalize(sent[key])
    return pa.array([cell_text(row.get(key)) for row in sent], pa.string())


def _moments(seconds: Vector) -> pa.Array:
    return pa.array(np.round(seconds * 1e6), from_pandas=True).cast(pa.int64(), safe=False).cast(MOMENT)


def as_numbers(column: pa.ChunkedArray) -> Vector:
    """A column of numbers as [rows], or one of equally long lists as [rows, length]."""
    values = column.combine_chunks()
    is_flat = pa.types.is_floating(values.type)
    return np.array(values if is_flat else np.reshape(values.flatten(), (len(values), -1)))


def outputs_digest(model: Model) -> str:
    """The same for models whose raw scores stand for the same, so that either can read the other's."""
    meaning = (model.output, model.targets, model.classes, model.quantiles)
    return hashlib.sha256(repr(meaning).encode()).hexdigest()[:16]


def joint_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The columns of all these. One that has several types is text."""
    types, uses, widest = defaultdict[str, set[pa.DataType]](set), Counter[str](), 0
    for schema in schemas:
        uses.update(schema.names)
        widest = max(widest, len(schema))
        for field in schema:
            types[field.name].add(field.type)
    kept = dict(uses.most_common(widest + _MOST_OTHER_COLUMNS))
    return pa.schema(
        (name, kinds.pop() if len(kinds) == 1 else pa.string()) for name, kinds in types.items() if name in kept
    )


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows with the columns of a `joint_schema`."""
    present = dict(zip(rows.column_names, rows.columns, strict=True))

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if (values := present.get(field.name)) is None:
            return pa.nulls(len(rows), field.type)
        return values if values.type == field.type else as_text(values)

    return rows if rows.schema == schema else pa.table(list(map(column, schema)), schema)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    schema = joint_schema(table.schema for table in tables)
    return pa.concat_tables([conformed(table, schema) for table in tables])


def opened(rows: pa.Table) -> OpenTable:
    """The rows as a file's reader would give them, with their text still to be typed."""
    texts = frozenset(field.name for field in rows.schema if field.type == pa.string())
    columns = [trimmed(rows[name].combine_chunks()) if name in texts else rows[name] for name in rows.column_names]
    return replace(OpenTable.of(pa.table(columns, rows.column_names)), text_columns=texts)


def write(context: Context, monitor_id: str, kind: LogKind, version: int, outputs: str, rows: pa.Table) -> LogFile:
    """Store rows of one version and day. The file stays only if its row is then given to `keep`."""
    times = pc.min_max(rows[TIME]).as_py()
    last_round = pc.max(rows[ROUND]).as_py() if kind == "labelled" else 0
    file = LogFile(id=new_id("log"), monitor_id=monitor_id, kind=kind, version=version, outputs=outputs)
    file.first_at, file.last_at, file.last_round = times["min"], times["max"], last_round
    file.rows, file.size = len(rows), rows.nbytes
    with context.database.write() as session:
        file.created_at = now(session)
        removals.begin_writing(session, file.key)
    with context.storage.writing(file.key) as path:
        texts = [field.name for field in rows.schema if field.type == pa.string() or pa.types.is_dictionary(field.type)]
        # With no Arrow schema in the file, a dictionary is read back as plain text.
        pq.write_table(rows, path, use_dictionary=texts, write_statistics=False, store_schema=False)
    return file


def keep(session: Session, files: Iterable[LogFile]) -> None:
    for file in files:
        removals.keep(session, file.key)
        session.add(file)


def discard(session: Session, files: Iterable[LogFile]) -> None:
    for file in files:
        removals.add(session, file.key)
        session.delete(session.get_one(LogFile, file.id))


def files_of(session: Session, monitor_id: str, kind: LogKind, *conditions: ColumnElement[bool]) -> list[LogFile]:
    """A monitor's files, in the order of their latest rows."""
    chosen = select(LogFile).filter_by(monitor_id=monitor_id, kind=kind).where(*conditions)
    return list(session.scalars(chosen.order_by(LogFile.last_at, LogFile.id)))


def schema_of(storage: Storage, file: LogFile) -> pa.Schema:
    with storage.open_for_arrow(file.key) as source:
        return pq.read_schema(source)


def read(storage: Storage, file: LogFile, columns: Callable[[list[str]], Collection[str]] = list) -> pa.Table:
    """A file's rows. `columns` chooses among the names that it has."""
    with storage.open_for_arrow(file.key) as source, pq.ParquetFile(source) as parquet:
        wanted = list(columns(parquet.schema_arrow.names))
        return parquet.read(wanted).select(wanted)  # Parquet takes a dot in a name for a path, and may give more.


def by_version_and_day(files: Iterable[LogFile]) -> list[list[LogFile]]:
    groups = defaultdict[tuple[date, int], list[LogFile]](list)
    for file in files:
        groups[file.last_at.date(), file.version].append(file)
    return list(groups.values())


def files_to_merge(files: Iterable[LogFile], moment: datetime) -> Iterator[list[LogFile]]:
    """Sets of these small files that should each be one.

    Within a day only those of a like size are merged, so a row is written a few times, and not at every merge.
    """
    for group in by_version_and_day(files):
        is_over = group[0].last_at.date() < (moment - timedelta(hours=1)).date()
        tiers = defaultdict[int, list[LogFile]](list)
        for file in group:
            tiers[0 if is_over else file.rows.bit_length() // 4].append(file)
        for tier in tiers.values():
            if len(tier) >= (2 if is_over else _FILES_TO_MERGE):
                yield tier[: int(np.searchsorted(np.cumsum([file.size for file in tier]), FILE_BYTES)) + 1]
