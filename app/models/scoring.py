"""Predicting and explaining: from a request's rows to a finished reply."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa

from app.core.context import Context
from app.core.errors import ServiceError
from app.core.storage.scratch import spool
from app.core.validation import parse_json
from app.models.answers import Attribution, Prediction
from app.models.cache import ModelCache
from app.models.outputs import WRITERS
from app.models.request_rows import open_rows
from app.models.schemas import PredictRequest
from gpu_core import Model
from gpu_core.api.scoring import DriftCheck
from gpu_core.api.tables import OpenTable, ReadOptions, absent_column
from gpu_core.errors import InvalidInput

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
    """A request, but for its rows and its model."""

    wanted: Wanted
    reading: ReadOptions
    dataset_refusal: ServiceError | None  # The answer to a body that names a dataset, if the caller may read none.
    loaded: Model | None = None  # The API's copy of the model, for a process that cannot read it from the storage.


@dataclass(frozen=True)
class Reply:
    file: IO[bytes]  # The caller closes it.
    model_id: str
    warnings: list[str]


def score_json(context: Context, body: IO[bytes], model_id: str, request: Scoring) -> Reply:
    return score(context, parse_json(PredictRequest, body.read()), model_id, request)


def score(context: Context, source: PredictRequest | Path, model_id: str, request: Scoring) -> Reply:
    if request.dataset_refusal and isinstance(source, PredictRequest) and source.dataset is not None:
        raise request.dataset_refusal
    if request.loaded:
        context.shared(ModelCache).add(model_id, request.loaded)
    model = context.shared(ModelCache).get(model_id)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(spool())
        with open_rows(context, model, source, request.reading, request.wanted.keep) as (table, kept):
            warnings = write_scores(model, model_id, table, request.wanted, file, kept)
        on_failure.pop_all()
    return Reply(file, model_id, warnings)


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
