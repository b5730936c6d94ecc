"""Labels: receiving them, matching them to logged rows, and reading the labelled rows.

A label belongs to the last row with its id that was served before the label came. A later label for that row replaces
it. Matching waits a few seconds, until every API process has stored what it served.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.core import audit, removals
from app.core.context import Context
from app.core.errors import Conflict
from app.models.cache import ModelCache
from app.monitoring import log, monitors
from app.monitoring.quality import Labelled
from app.monitoring.recorder import FLUSH_SECONDS
from app.monitoring.schemas import LabelsRead, LabelsRequest
from app.monitoring.tables import LabelUpload, LogFile, Monitor
from boostyard.pipeline.models.outputs import as_text
from boostyard.pipeline.names import new_id
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.validation import parse_json
from gpu_core import Model
from gpu_core.api.scoring import CategoryColumn, read_labelled, require_target
from gpu_core.api.tables import (
    Conversion,
    OpenTable,
    ReadOptions,
    SettableType,
    absent_column,
    match_names,
    open_in_memory,
    open_table,
)
from gpu_core.errors import InvalidInput, Problem

MATCH_DELAY = timedelta(seconds=FLUSH_SECONDS + 1)

_ID, _BEFORE, _UPLOAD, _LABEL, _FILE = (log.OWN + name for name in ("id", "before", "upload", "label", "file"))
_BATCH_ROWS = 1 << 16


def receive(
    context: Context, source: Path | IO[bytes], name: str, reading: ReadOptions, served_before: datetime | None
) -> LabelsRead:
    """Check and store the labels of a table's file or of a JSON body, to be matched soon."""
    with context.database.read() as session:
        id_column = monitors.find(session, name).id_column
        model_id = monitors.newest(session, name).id
    if id_column is None:
        raise Conflict(
            f"Labels find their rows by an id, and {name} has none. Set its monitor's `log` and `id_column`."
        )
    labels, warnings = _read(context, source, reading, id_column, context.shared(ModelCache).get(model_id))
    with context.database.write() as session:
        moment = datetime.now(UTC)  # By the clock that times the rows.
        upload = LabelUpload(id=new_id("lbl"), created_at=moment, id_column=id_column, labels=len(labels))
        upload.monitor_id = monitors.locked(session, name).id
        upload.served_before = min(moment, served_before or moment)
        removals.begin_writing(session, upload.key)
    with context.storage.writing(upload.key) as path:
        pq.write_table(labels, path)
    with context.database.write() as session:
        monitor = monitors.locked(session, name)
        if monitor.id != upload.monitor_id:
            raise Conflict(f"The log of {name} was deleted meanwhile.")
        removals.keep(session, upload.key)
        session.add(upload)
        monitor.check_by(moment + MATCH_DELAY)
        audit.record(session, "labels.added", monitor.id, name)
    return LabelsRead(id=upload.id, labels=upload.labels, matched=None, unmatched=None, warnings=warnings)


def with_matches(context: Context, received: LabelsRead) -> LabelsRead:
    """The reply to an upload, with how many of its labels have found a row by now."""
    with context.database.read() as session:
        upload = session.get(LabelUpload, received.id)
    if upload is None or upload.matched is None:
        return received
    warnings = list(received.warnings)
    if not upload.matched:
        warnings.append(
            f"No logged row from before {upload.served_before:%Y-%m-%d %H:%M:%S} UTC has any of these ids. The log "
            f"must be on while rows are served, and requests must send {upload.id_column!r}."
        )
    counts = {"matched": upload.matched, "unmatched": upload.labels - upload.matched}
    return received.model_copy(update={**counts, "warnings": warnings})


def _read(
    context: Context, source: Path | IO[bytes], reading: ReadOptions, id_column: str, model: Model
) -> tuple[pa.Table, list[str]]:
    """The ids and the targets of the rows that have both, and warnings."""
    require_target(model)
    types: dict[str, SettableType] = dict.fromkeys(model.targets, "categorical" if model.classes else "numeric")
    types[id_column] = "categorical"
    with _opened(context, source, reading, types) as table:
        if absent := [name for name in types if name not in match_names(types, table.names)]:
            raise InvalidInput(*(absent_column(name, table.names, "labels need") for name in absent))
        conversion = Conversion(table, types, model.spellings)
        typed = pa.concat_tables([typed for _, typed in conversion.batches(_BATCH_ROWS)])
    targets = {name: _texts(typed[name]) if model.classes else typed[name].cast(pa.float64()) for name in model.targets}
    labels = pa.table({_ID: _ids(typed[id_column]), **targets})
    found = read_labelled(replace(model, group_id=None), labels)
    if len(labels) and not len(found.rows) and model.classes:
        known = f"The model's labels are {', '.join(map(repr, model.classes)):.300}."
        raise InvalidInput(Problem(" ".join((*found.warnings, known)), column=model.targets[0]))
    found.require_rows(model)
    warnings, has_label = [*conversion.warnings(), *found.warnings], np.zeros(len(labels), np.bool_)
    has_label[found.rows] = True
    if model.classes and model.dimensions > 1:  # A third label of a binary classifier is a mistake, not a new class.
        has_label = labels[model.targets[0]].is_valid().to_numpy()
        if has_label.sum() > len(found.rows):
            warnings.append("Labels of a new class are left out only of the metrics. A schedule will train on them.")
    if without := labels[_ID].null_count:
        warnings.append(f"The id {id_column!r} is blank in {without} of {len(labels)} rows, which are left out.")
    labels = labels.filter(has_label & labels[_ID].is_valid().to_numpy())
    # Matching pairs each label with each row that has its id, so repeated ids would multiply.
    last = pa.table({_ID: labels[_ID], _LABEL: np.arange(len(labels))}).group_by(_ID).aggregate([(_LABEL, "max")])
    if repeated := len(labels) - len(last):
        warnings.append(f"{repeated} of {len(labels)} labels are replaced by a later one with the same {id_column!r}.")
    return labels.take(np.sort(last[f"{_LABEL}_max"])), warnings


@contextmanager
def _opened(
    context: Context, source: Path | IO[bytes], reading: ReadOptions, types: dict[str, SettableType]
) -> Iterator[OpenTable]:
    if isinstance(source, Path):
        with open_table(source, reading, context.settings, scratch=context.storage.scratch, expected=types) as table:
            yield table
    else:
        yield open_in_memory(parse_json(LabelsRequest, source.read()).rows, reading, types, only_expected=False)


def _texts(column: pa.ChunkedArray) -> pa.Array:
    """The cells as categories are told apart, so that 7, 7.0 and "7" are one id. A blank is null."""
    categories = CategoryColumn.of(as_text(column) if pa.types.is_nested(column.type) else column)
    texts = categories.texts.cast(pa.string())
    return pc.if_else(pc.equal(texts, ""), None, texts).take(categories.positions)


def _ids(column: pa.ChunkedArray) -> pa.Array:
    """The cells as ids. A letter with an accent is the same whether it came as one code point or as two."""
    return pc.utf8_normalize(_texts(column), "NFD")


def match(context: Context, monitor: Monitor, uploads: Sequence[LabelUpload]) -> tuple[list[LogFile], list[int]]:
    """Write the logged rows that these uploads label. Returns the files, and how many labels of each found a row.

    The uploads have one id column, and are in the order in which they came.
    """
    storage = context.storage
    labels = log.joined([_stored_labels(storage, upload, number) for number, upload in enumerate(uploads)])
    labels = labels.append_column(_LABEL, [np.arange(len(labels))])
    with context.database.read() as session:
        files, labelled = (log.files_of(session, monitor.id, kind) for kind in ("served", "labelled"))
    places = _last_rows(storage, files, labels, uploads[0].id_column)
    matched = np.bincount(labels[_UPLOAD].take(places[_LABEL]), minlength=len(uploads)).tolist()
    targets, written = labels.drop_columns([_ID, _BEFORE, _UPLOAD, _LABEL]), []
    for number in pc.unique(places[_FILE]).to_pylist():
        own, file = _last_of(places.filter(pc.field(_FILE) == number), log.ROW, _LABEL), files[number]
        earlier = [each for each in labelled if each.version == file.version and each.overlaps(file)]
        if added := _changed(storage, earlier, targets.take(own[_LABEL]).append_column(log.ROW, own[log.ROW])):
            rows = log.read(storage, file)
            rows = rows.take(pc.index_in(added[log.ROW], rows[log.ROW]))
            # A label replaces any target that the request sent.
            columns = {name: table[name] for table in (rows, added) for name in table.column_names}
            columns[log.ROUND] = np.full(len(rows), monitor.label_rounds + 1)
            written.append(log.write(context, monitor.id, "labelled", file.version, file.outputs, pa.table(columns)))
    return written, matched


def _changed(storage: Storage, files: Sequence[LogFile], labels: pa.Table) -> pa.Table:
    """Those of these rows' labels that the files do not have already, so that sending all again stores nothing."""
    wanted = {log.TIME, log.ROUND, *labels.column_names}
    for known in labelled_rows(storage, files, wanted.intersection):
        if all(field in known.schema for field in labels.schema):
            labels = labels.join(known.select(labels.column_names), labels.column_names, join_type="left anti")
    return labels


def _stored_labels(storage: Storage, upload: LabelUpload, number: int) -> pa.Table:
    with storage.open_for_arrow(upload.key) as source, pq.ParquetFile(source) as parquet:
        labels = parquet.read()
    before = pa.repeat(pa.scalar(upload.served_before, log.MOMENT), len(labels))
    return labels.append_column(_BEFORE, before).append_column(_UPLOAD, [np.full(len(labels), number)])


def _last_rows(storage: Storage, files: Sequence[LogFile], labels: pa.Table, id_column: str) -> pa.Table:
    """For each label that has one, the last row served with its id in time: its file's number, and its own."""
    sought = labels.select([_ID, _BEFORE, _LABEL])
    schema = pa.schema({_LABEL: pa.int64(), log.TIME: log.MOMENT, log.ROW: pa.int64(), _FILE: pa.int64()})
    found = schema.empty_table()
    for number, file in reversed(list(enumerate(files))):
        # Files overlap in time, so a label is settled only once those that are left are all older than its row.
        settled = found.filter(pc.field(log.TIME) > file.last_at)[_LABEL]
        if not (sought := sought.filter(pc.invert(pc.is_in(sought[_LABEL], settled)))):
            break
        rows = log.read(storage, file, lambda names: [log.TIME, log.ROW, *match_names([id_column], names).values()])
        if rows.num_columns > 2:
            rows = pa.table(
                {_ID: _ids(rows[2]), log.TIME: rows[0], log.ROW: rows[1], _FILE: np.full(len(rows), number)}
            )
            pairs = sought.join(rows, _ID, join_type="inner").filter(pc.field(log.TIME) <= pc.field(_BEFORE))
            if pairs:
                found = _last_of(pa.concat_tables([found, pairs.select(schema.names)]), _LABEL, log.TIME, log.ROW)
    return found


def _last_of(table: pa.Table, key: str, *order: str) -> pa.Table:
    """For each value of an integer column, the row that sorts last."""
    table = table.sort_by([(name, "ascending") for name in (key, *order)])
    return table.filter(np.diff(table[key].to_numpy(), append=-1) != 0)


def labelled_rows(
    storage: Storage,
    files: Iterable[LogFile],
    columns: Callable[[list[str]], Collection[str]] = list,
    after_round: int = 0,
) -> Iterator[pa.Table]:
    """The rows of labelled files, each once with its last label: a table for each version and day.

    Rows that had a label by `after_round` are left out.
    """
    for group in log.by_version_and_day(files):
        if max(file.last_round for file in group) > after_round:
            rows = log.joined([log.read(storage, file, columns) for file in group])
            earlier = rows.filter(pc.field(log.ROUND) <= after_round)[log.ROW]
            rows = _last_of(rows.filter(pc.invert(pc.is_in(rows[log.ROW], earlier))), log.ROW, log.ROUND)
            yield rows.sort_by([(log.TIME, "ascending"), (log.ROW, "ascending")])


def columns_to_judge(model: Model, names: Sequence[str]) -> list[str]:
    """Those of a labelled file's columns that the model's metrics need."""
    return [name for name in names if name in (log.ROW, log.TIME, log.RAW, log.ROUND, model.group_id, *model.targets)]


def rows_to_judge(storage: Storage, files: Sequence[LogFile], model: Model) -> pa.Table:
    tables = list(labelled_rows(storage, files, partial(columns_to_judge, model)))
    return log.joined(tables) if tables else pa.schema({log.TIME: log.MOMENT}).empty_table()


def judged(model: Model, rows: pa.Table, warnings: list[str]) -> Labelled | None:
    """The labelled rows with their logged scores, or None if they cannot be judged. Adds to `warnings`."""
    if not rows:
        return None
    among = None
    if model.group_id in rows.column_names:  # Requests need not send it.
        if model.output == "rank":
            among = np.flatnonzero(_texts(rows[model.group_id]).is_valid())
        else:
            rows = rows.drop_columns(model.group_id)
    try:
        labelled = Labelled.of(model, rows, log.as_numbers(rows[log.RAW]), among)
    except InvalidInput as error:  # Its message may quote logged cells.
        warnings.append(f"There are no metrics, since some labelled rows lack a usable {error.problems[0].column!r}.")
        return None
    if left_out := len(rows) - len(labelled.rows):
        lack = "label that the model knows" if among is None else repr(model.group_id)
        warnings.append(f"The metrics leave out {left_out:,} labelled rows, which have no {lack}.")
    return labelled
