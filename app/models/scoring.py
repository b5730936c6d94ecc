"""Predicting and explaining: from a request's rows to a finished reply."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import pyarrow as pa

from app.context import Context
from app.datasets.row_numbers import numbering_rows_after
from app.models import service
from app.models.answers import Answer, Attribution, Prediction
from app.models.batches import Batches, Source
from app.models.file_batches import FileBatches
from app.models.inputs import read_inputs
from app.models.outputs import WRITERS, spool
from app.models.tables import ModelVersion
from gpu_core.model.drift import DriftCheck
from gpu_core.model.model import Model
from gpu_core.tables.options import ReadOptions

_BATCH_NUMBERS = 1 << 20
_LONGEST_BATCH = 1 << 16


@dataclass(frozen=True)
class Scoring:
    """A request. Its model is resolved once, so that no reply mixes two, however the alias moves meanwhile."""

    reference: str
    source: Source
    keep: Sequence[str]
    media_type: str
    reading: ReadOptions = field(default_factory=ReadOptions)  # For a file.


@dataclass(frozen=True)
class Reply:
    file: IO[bytes]  # The caller closes it.
    model_id: str
    warnings: list[str]


def predict(context: Context, request: Scoring, *, with_raw: bool) -> Reply:
    version, model = service.load(context, request.reference)
    numbers_per_row = len(model.columns) + model.dimensions
    return _score(context, request, version, model, partial(Prediction, with_raw=with_raw), numbers_per_row)


def explain(context: Context, request: Scoring) -> Reply:
    version, model = service.load(context, request.reference)
    return _score(context, request, version, model, Attribution, len(model.columns) * model.dimensions)


def _score(
    context: Context,
    request: Scoring,
    version: ModelVersion,
    model: Model,
    answer: Callable[[Model, pa.Table], Answer],
    numbers_per_row: int,
) -> Reply:
    numbers_per_row += sum(column.length for column in model.columns)
    size = min(_BATCH_NUMBERS // numbers_per_row + 1, _LONGEST_BATCH)
    files, drift, rows_before = FileBatches(model, context.storage.scratch, size), DriftCheck(model), 0
    with ExitStack() as on_failure:
        file = on_failure.enter_context(spool())
        with ExitStack() as cleanup:
            writer = WRITERS[request.media_type](file, cleanup)
            for batch in Batches(context, request.source, request.keep, request.reading, files):
                with numbering_rows_after(rows_before):
                    table = read_inputs(model, version.details["column_types"], batch)
                    writer.add({name: batch.copy(name) for name in request.keep}, answer(model, table))
                drift.add(table)
                rows_before += table.num_rows
            warnings = writer.finish(version.id, files.warnings + drift.warnings())
        on_failure.pop_all()
    return Reply(file, version.id, warnings)
