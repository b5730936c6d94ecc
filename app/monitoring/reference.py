"""What a version's traffic is compared with: its training rows, and the quality of its holdout.

It is worked out and stored when the version first has traffic, or before its dataset or its job is deleted.
"""

import logging
import re
from contextlib import suppress
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from sqlalchemy import ColumnElement, select
from sqlalchemy.exc import IntegrityError

from app.core.context import Context
from app.datasets.tables import Dataset
from app.jobs.tables import Job
from app.models.cache import ModelCache
from app.models.tables import ModelVersion
from app.monitoring import quality
from app.monitoring.drift import DriftTest, Training
from app.monitoring.quality import Holdout
from app.monitoring.tables import StoredReference, Vector
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.jobs.stored import attempt_folder, read_all_eval_predictions
from gpu_core import Model
from gpu_core.api.planning import labelled_rows
from gpu_core.api.scoring import Inputs
from gpu_core.api.tables import Rows, Table, kind_of

_SAMPLED_ROWS = 20_000
_FEWEST_SAMPLED_ROWS = 2000
_SAMPLED_CELLS = 4_000_000
_STRETCHES = 40
_STRETCH_ROWS = 200

_CLOCK_PARTS = ("year", "quarter", "month", "week", "day", "hour")
_ID_NAME = re.compile(r"(.* )?(id|uuid|guid)")
_CALENDAR_NAME = re.compile(r"(?!.*\bper\b)(.* )?(year|quarter|season|month|week|day|weekday|dow|hour|date|dayofweek)")

logger = logging.getLogger(__name__)


class Reference(BaseModel):
    training: Training
    holdout: Holdout


def reference_of(context: Context, version: ModelVersion) -> Reference:
    with context.database.read() as session:
        if stored := session.get(StoredReference, version.id):
            return Reference.model_validate(stored.content)
        job = session.get(Job, version.job_id) if version.job_id else None
        dataset = session.get(Dataset, version.dataset_id) if version.dataset_id else None
    cache = context.shared(ModelCache)
    model = cache.loaded(version.id) or cache.load(version.id)  # One that is not serving must not displace one that is.
    if dataset is None:
        training = Training(importance=model.importance(), always_moves=_moving_columns(model, None, in_time=False))
    else:
        with open_dataset(context.storage, dataset.id) as table:
            training = summarize_training(model, table, job.request.get("time_column") if job else None)
    predictions = None
    if job:
        with suppress(FileNotFoundError):  # It had no eval rows.
            predictions = read_all_eval_predictions(context.storage, attempt_folder(job.id, job.attempt))
    reference = Reference(training=training, holdout=quality.holdout_of(model, predictions))
    with suppress(IntegrityError), context.database.write() as session:  # Another process may have been quicker.
        session.add(StoredReference(model_id=version.id, content=reference.model_dump(mode="json")))
    return reference


def store_references(context: Context, which: ColumnElement[bool]) -> None:
    """Store the reference of each of these versions that has none.

    A failure is only logged: a damaged file or a full disk must not stop the deletion that would mend it.
    """
    with context.database.read() as session:
        lacking = ModelVersion.id.not_in(select(StoredReference.model_id))
        versions = session.scalars(select(ModelVersion).where(which, lacking)).all()
    for version in versions:
        try:
            reference_of(context, version)
        except Exception:
            logger.exception("What the traffic of %s is compared with could not be stored", version.reference)


def summarize_training(model: Model, table: Table, time_column: str | None = None) -> Training:
    """Count a sample of a model's training rows, and find how its columns move by nature.

    If the rows have times, stretches of consecutive ones show how far each column strays in the ordinary course.
    """
    names = {field.name.lower(): field.name for field in table.schema if kind_of(field.type) == "numeric"}
    dates = [field.name for field in table.schema if pa.types.is_temporal(field.type)]
    clock = [time_column] if time_column else dates[:1] or [names[part] for part in _CLOCK_PARTS if part in names]
    order = np.arange(table.num_rows)
    if clock:
        times = pa.table({name: table.column(name) for name in clock})
        order = np.asarray(pc.sort_indices(times, [(name, "ascending") for name in clock]), np.int64)
    # A row without a label was not trained on, and need not have the baseline that scoring it would take.
    order = labelled_rows(Rows(table, order), model.targets)[0].numbers()
    width = sum(column.length or 1 for column in model.columns)
    size = min(len(order), _SAMPLED_ROWS, max(_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS // width))
    places = [np.sort(np.random.default_rng(0).choice(len(order), size, replace=False))]
    if clock and size >= 5 * _STRETCH_ROWS:
        starts = np.linspace(0, len(order) - _STRETCH_ROWS, min(_STRETCHES, size // _STRETCH_ROWS), dtype=int)
        places += [start + np.arange(_STRETCH_ROWS) for start in starts]
    inputs = model.reader.read(Rows(table, order[np.concatenate(places)]))
    raw, counter = model.score(inputs), model.value_counter
    parts = [slice(*ends) for ends in pairwise(accumulate(map(len, places), initial=0))]
    sample, *stretches = (counter.count(inputs.take(part), raw[part]) for part in parts)
    moving = _moving_columns(model, inputs.take(parts[0]), in_time=bool(clock))
    training = Training(importance=model.importance(), counts=sample.tolist(), always_moves=moving)
    return DriftTest(model, training).tolerant_of(stretches) if stretches else training


def _moving_columns(model: Model, sample: Inputs | None, *, in_time: bool) -> list[str]:
    """The dates, calendar parts, ids and counters among the features. The `sample` is in the rows' order."""
    moving = []
    for column in model.columns:
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column.name)).lower()
        numbers = sample.numbers.get(column.name) if sample else None
        profile = model.profile.get(column.name)
        if (
            column.kind == "datetime"
            or _ID_NAME.fullmatch(words)
            or (_CALENDAR_NAME.fullmatch(words) and _fits_calendar(profile.bounds if profile else None))
            or (numbers is not None and _counts_up(numbers[~np.isnan(numbers)], in_time=in_time))
        ):
            moving.append(column.name)
    return moving


def _fits_calendar(bounds: tuple[float, float] | None) -> bool:
    """Whether a column's range could be that of a part of a date, or of a date written as digits."""
    low, high = bounds or (0.0, 0.0)
    return low.is_integer() and high.is_integer() and (0 <= low <= high <= 366 or low >= 1900)


def _counts_up(numbers: Vector, *, in_time: bool) -> bool:
    """Whether the numbers rise with time, or are whole and rise with the rows or never repeat."""
    if len(numbers) < _STRETCH_ROWS or numbers.min() == numbers.max():
        return False
    rises = np.mean(numbers == np.maximum.accumulate(numbers)) > 0.95 and numbers[-1] > np.median(numbers)
    is_dense = len(np.unique(numbers)) == len(numbers) and np.ptp(numbers) < len(numbers) ** 2 / 10
    return bool(rises and in_time) or (bool(rises or is_dense) and bool((numbers == np.round(numbers)).all()))
