"""Predicting and explaining: from a request's rows to a finished reply."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa

from app.context import Context
from app.models import service
from app.models.answers import Attribution, Prediction
from app.models.outputs import WRITERS, spool
from app.models.request_rows import Source, open_rows
from gpu_core.errors import InvalidInput
from gpu_core.model.drift import DriftCheck
from gpu_core.model.model import Model
from gpu_core.tables.conversion import absent_column
from gpu_core.tables.options import ReadOptions
from gpu_core.tables.table import OpenTable

_BATCH_NUMBERS = 1 << 20
_LONGEST_BATCH = 1 << 16


@dataclass(frozen=True)
class Wanted:
    """What a reply is to hold, and in which form."""

    media_type: str
    keep: Sequence[str]
    explain: bool = False
    raw: bool = False


@dataclass(frozen=True)
class Scoring:
    """A request. Its model is resolved once, so that no reply mixes two, however the alias moves meanwhile."""

    reference: str
    source: Source
    wanted: Wanted
    reading: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class Reply:
    file: IO[bytes]  # The caller closes it.
    model_id: str
    warnings: list[str]


def score(context: Context, request: Scoring) -> Reply:
    version, model = service.load(context, request.reference)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(spool())
        with open_rows(context, model, request.source, request.reading, request.wanted.keep) as (table, kept):
            warnings = write_scores(model, version.id, table, request.wanted, file, kept)
        on_failure.pop_all()
    return Reply(file, version.id, warnings)


def write_scores(
    model: Model, model_id: str, table: OpenTable, wanted: Wanted, file: IO[bytes], kept: pa.Table | None = None
) -> list[str]:
    """Score a batch at a time, and give the warnings. The columns to keep come from `kept`, or else from the table."""
    columns, dimensions = len(model.columns), model.dimensions
    numbers_per_row = columns * dimensions if wanted.explain else columns + dimensions
    numbers_per_row += sum(column.length for column in model.columns)
    size = min(_BATCH_NUMBERS // numbers_per_row + 1, _LONGEST_BATCH)
    if kept is None and (absent := [name for name in wanted.keep if name not in table.types]):
        raise InvalidInput(*(absent_column(name, table.names, "`keep` names") for name in absent))
    drift, warnings, start = DriftCheck(model), list[str](), 0
    with ExitStack() as cleanup:
        writer = WRITERS[wanted.media_type](file, cleanup)
        for rows, inputs in model.reader.batches(table, size, warnings):
            copied = rows if kept is None else kept.slice(start, len(rows))
            answer = Attribution(model, inputs) if wanted.explain else Prediction(model, inputs, with_raw=wanted.raw)
            writer.add({name: copied[name] for name in wanted.keep}, answer)
            drift.add(inputs)
            start += len(rows)
        return writer.finish(model_id, warnings + drift.warnings())
