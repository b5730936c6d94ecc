"""Predicting and explaining: from a request's rows to a finished reply."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from app.core.context import Context
from app.core.errors import ServiceError
from app.datasets import service as datasets
from app.models.cache import ModelCache
from app.models.schemas import PredictRequest
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.models.scoring import (
    Batch,
    Observer,
    ReplyOptions,
    as_sent,
    batch_rows,
    write_batches,
    write_scores,
)
from boostyard.pipeline.storage import spool
from boostyard.pipeline.validation import parse_json
from gpu_core import Model
from gpu_core.api.tables import (
    OpenTable,
    ReadOptions,
    open_in_memory,
    open_table,
)

_STORED_ROWS_AT_ONCE = 1 << 12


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
    if options.reading.model_fields_set or len(records) > batch_rows(model, reply_options):
        return None
    if not (inputs := model.reader.plain.read(records)):
        return None
    kept = {name: pa.chunked_array([as_sent(records, name)]) for name in reply_options.keep}
    observer = options.new_observer(context, model_id, model) if options.new_observer else None
    batch = Batch(kept, inputs, records, is_plain=True)
    return _spooled(
        model_id, observer, lambda file: write_batches(model, model_id, [batch], [], reply_options, file, observer)
    )


def _spooled(model_id: str, observer: Observer | None, write: Callable[[IO[bytes]], list[str]]) -> ScoredFile:
    file = spool()
    try:
        return ScoredFile(file, model_id, write(file), observer)
    except BaseException:
        file.close()
        raise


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
