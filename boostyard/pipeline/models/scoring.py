"""Predicting or explaining a table a batch at a time, and writing the reply."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from boostyard.pipeline.models.outputs import WRITERS, ExplainedBatch, Kept, PredictedBatch
from gpu_core import Model
from gpu_core.api.scoring import DriftCheck, Inputs
from gpu_core.api.tables import (
    VECTOR,
    OpenTable,
    absent_column,
    composed,
    is_vector,
)
from gpu_core.errors import InvalidInput, Problem

_BATCH_NUMBERS = 1 << 20
_LONGEST_BATCH = 1 << 16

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


class Batch(NamedTuple):
    kept: Kept
    inputs: Inputs
    sent: SentRows
    is_plain: bool = False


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
    kept = None if records is None else pa.table({name: as_sent(records, name) for name in reply_options.keep})
    if kept is None and (absent := [name for name in reply_options.keep if name not in table.types]):
        raise InvalidInput(*(absent_column(name, table.names, "`keep` names") for name in absent))
    warnings = list[str]()

    def batches() -> Iterator[Batch]:
        start = 0
        for rows, inputs in model.reader.batches(table, batch_rows(model, reply_options), warnings):
            copied = rows if kept is None else kept.slice(start, len(rows))
            sent = rows if records is None else records[start : start + len(rows)]
            yield Batch({name: copied[name] for name in reply_options.keep}, inputs, sent)
            start += len(rows)

    return write_batches(model, model_id, batches(), warnings, reply_options, file, observer)


def batch_rows(model: Model, reply_options: ReplyOptions) -> int:
    columns, dimensions = len(model.columns), model.dimensions
    numbers_per_row = columns * dimensions if reply_options.explain else columns + dimensions
    numbers_per_row += sum(column.length for column in model.columns)
    return min(_BATCH_NUMBERS // numbers_per_row + 1, _LONGEST_BATCH)


def check_options(model: Model, reply_options: ReplyOptions) -> list[str]:
    """The warnings that go with such a reply. Raises `InvalidInput` if the model cannot give it."""
    doubts = [] if reply_options.explain else model.check_probabilities(reply_options.corrected)
    return doubts if reply_options.interval is None else doubts + model.check_interval(reply_options.interval)


def write_batches(
    model: Model,
    model_id: str,
    batches: Iterable[Batch],
    warnings: list[str],
    reply_options: ReplyOptions,
    file: IO[bytes],
    observer: Observer | None,
) -> list[str]:
    """Write the reply. `warnings` is the reader's list, which is complete once `batches` ends."""
    drift, interval, corrected = DriftCheck(model), reply_options.interval, reply_options.corrected
    doubts = check_options(model, reply_options)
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


def as_sent(records: Sequence[Mapping[str, Any]], name: str) -> pa.Array:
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
