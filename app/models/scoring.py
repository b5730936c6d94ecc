"""Predicting and explaining: from a request's rows to a finished reply."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.core.context import Context
from app.core.errors import ServiceError
from app.core.storage import spool
from app.core.validation import parse_json
from app.datasets import service as datasets
from app.datasets.stored import open_dataset
from app.models.cache import ModelCache
from app.models.outputs import WRITERS, ExplainedBatch, Kept, PredictedBatch
from app.models.schemas import PredictRequest
from gpu_core import Model
from gpu_core.api.scoring import DriftCheck, Inputs
from gpu_core.api.tables import (
    VECTOR,
    OpenTable,
    ReadOptions,
    absent_column,
    composed,
    is_vector,
    open_in_memory,
    open_table,
)
from gpu_core.errors import InvalidInput, Problem

_BATCH_NUMBERS = 1 << 20
_LONGEST_BATCH = 1 << 16

_STORED_ROWS_AT_ONCE = 1 << 12

# Rows as a request had them, with the columns that the model does not read.
SentRows: TypeAlias = Sequence[Mapping[str, Any]] | pa.Table


class Observer(Protocol):
    """Is shown the rows of one request as they are predicted. It returns with the reply, from the lane as a pickle."""

    def add(self, inputs: Inputs, raw: NDArray[np.float64], sent: SentRows, *, is_plain: bool) -> None:
        """Take in a batch. A plain one is from the quick reader, and may be on the event loop."""


@dataclass(frozen=True)
class ReplyOptions:
    """What a reply is to hold, and in which form."""

    media_type: str
    keep: Sequence[str]
    explain: bool = False
    raw: bool = False
    interval: float | None = None
    corrected: bool = False


@dataclass(frozen=True)
class ScoringOptions:
    """All that a request to predict or explain says, except for its rows and its model."""

    reply_options: ReplyOptions
    reading: ReadOptions
    dataset_refusal: ServiceError | None  # The answer to a body that names a dataset, if the caller may read none.
    new_observer: Callable[[Context, str, Model], Observer] | None  # It is given the model and its id.
    loaded: Model | None = None  # The API's copy of the model, for a process that cannot read it from the storage.


@dataclass(frozen=True)
class ScoredFile:
    file: IO[bytes]  # The caller closes it.
    model_id: str
    warnings: list[str]
    observer: Observer | None


class _Batch(NamedTuple):
    kept: Kept
    inputs: Inputs
    sent: SentRows
    is_plain: bool = False


def score_json(context: Context, body: IO[bytes], model_id: str, options: ScoringOptions) -> ScoredFile:
    return score(context, parse_json(PredictRequest, body.read()), model_id, options)


def score(context: Context, source: PredictRequest | Path, model_id: str, options: ScoringOptions) -> ScoredFile:
    if options.dataset_refusal and isinstance(source, PredictRequest) and source.dataset is not None:
        raise options.dataset_refusal
    if options.loaded:
        context.shared(ModelCache).add(model_id, options.loaded)
    model = context.shared(ModelCache).get(model_id)
    records = source.records() if isinstance(source, PredictRequest) and source.dataset is None else None
    if records and (scored := score_plain(context, model, model_id, records, options)):
        context.shared(ModelCache).warm.add(model)
        return scored
    reply_options = options.reply_options
    observer = options.new_observer(context, model_id, model) if options.new_observer else None
    with open_rows(context, model, source, options.reading) as table:
        return _spooled(
            model_id,
            observer,
            lambda file: write_scores(model, model_id, table, reply_options, file, records, observer),
        )


def score_plain(
    context: Context, model: Model, model_id: str, records: list[dict[str, Any]], options: ScoringOptions
) -> ScoredFile | None:
    """Score JSON rows with the quick reader. None if they need the general one, or more than one batch."""
    reply_options = options.reply_options
    if options.reading.model_fields_set or len(records) > _batch_rows(model, reply_options):
        return None
    if not (inputs := model.reader.plain.read(records)):
        return None
    kept = {name: pa.chunked_array([_as_sent(records, name)]) for name in reply_options.keep}
    observer = options.new_observer(context, model_id, model) if options.new_observer else None
    batch = _Batch(kept, inputs, records, is_plain=True)
    return _spooled(
        model_id, observer, lambda file: _write_batches(model, model_id, [batch], [], reply_options, file, observer)
    )


def _spooled(model_id: str, observer: Observer | None, write: Callable[[IO[bytes]], list[str]]) -> ScoredFile:
    file = spool()
    try:
        return ScoredFile(file, model_id, write(file), observer)
    except BaseException:
        file.close()
        raise


def write_scores(
    model: Model,
    model_id: str,
    table: OpenTable,
    reply_options: ReplyOptions,
    file: IO[bytes],
    records: Sequence[Mapping[str, Any]] | None = None,
    observer: Observer | None = None,
) -> list[str]:
    """Score a batch at a time, and give the warnings. A table of JSON `records` has only the model's columns."""
    kept = None if records is None else pa.table({name: _as_sent(records, name) for name in reply_options.keep})
    if kept is None and (absent := [name for name in reply_options.keep if name not in table.types]):
        raise InvalidInput(*(absent_column(name, table.names, "`keep` names") for name in absent))
    warnings = list[str]()

    def batches() -> Iterator[_Batch]:
        start = 0
        for rows, inputs in model.reader.batches(table, _batch_rows(model, reply_options), warnings):
            copied = rows if kept is None else kept.slice(start, len(rows))
            sent = rows if records is None else records[start : start + len(rows)]
            yield _Batch({name: copied[name] for name in reply_options.keep}, inputs, sent)
            start += len(rows)

    return _write_batches(model, model_id, batches(), warnings, reply_options, file, observer)


def _batch_rows(model: Model, reply_options: ReplyOptions) -> int:
    columns, dimensions = len(model.columns), model.dimensions
    numbers_per_row = columns * dimensions if reply_options.explain else columns + dimensions
    numbers_per_row += sum(column.length for column in model.columns)
    return min(_BATCH_NUMBERS // numbers_per_row + 1, _LONGEST_BATCH)


def _write_batches(
    model: Model,
    model_id: str,
    batches: Iterable[_Batch],
    warnings: list[str],
    reply_options: ReplyOptions,
    file: IO[bytes],
    observer: Observer | None,
) -> list[str]:
    """Write the reply. `warnings` is the reader's list, which is complete once `batches` ends."""
    drift, interval, corrected = DriftCheck(model), reply_options.interval, reply_options.corrected
    doubts = [] if reply_options.explain else model.check_probabilities(corrected)
    doubts += [] if interval is None else model.check_interval(interval)
    with ExitStack() as cleanup:
        writer = WRITERS[reply_options.media_type](file, cleanup)
        for kept, inputs, sent, is_plain in batches:
            drift.add(inputs)
            if reply_options.explain:
                writer.add(kept, ExplainedBatch(model, inputs))
                continue
            raw = model.score(inputs)
            writer.add(
                kept, PredictedBatch(model, raw, with_raw=reply_options.raw, interval=interval, corrected=corrected)
            )
            if observer and inputs.row_count:
                observer.add(inputs, raw, sent, is_plain=is_plain)
        return writer.finish(model_id, doubts + warnings + drift.warnings())


@contextmanager
def open_rows(
    context: Context, model: Model, source: PredictRequest | Path, reading: ReadOptions
) -> Iterator[OpenTable]:
    types, storage = model.reader.types, context.storage
    if isinstance(source, Path):
        with open_table(
            source, reading, context.settings, scratch=storage.scratch, expected=types, to_score=True
        ) as rows:
            yield rows
    elif source.dataset is not None:
        with open_dataset(storage, datasets.get(context, source.dataset).id) as stored:
            yield stored.as_open_table(reading, _STORED_ROWS_AT_ONCE)
    else:
        yield open_in_memory(source.records(), reading, types, only_expected=True, untrimmed=model.reader.hashed)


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
    return pa.array([cell_text(value) for value in values], pa.string())


def cell_text(value: object) -> str | None:
    """A value of a JSON row as text, or None if it is missing."""
    if value is None or isinstance(value, str):
        return value
    return None if value != value else json.dumps(value)
