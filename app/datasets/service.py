"""Reading and deleting datasets."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import or_, select

from app import removals
from app.audit import log as audit
from app.context import Context
from app.datasets import folders
from app.datasets.distributions import SAMPLE_ROWS, distribution_of
from app.datasets.schemas import DatasetRead, Distribution, PartRead
from app.datasets.stored import open_dataset
from app.datasets.tables import Dataset
from app.errors import Conflict
from app.jobs.tables import UNFINISHED, Job
from app.names import Name
from app.paging import Page, PageRequest, newest_first
from app.schedules.holders import schedules_needing
from app.studies.holders import study_needing
from app.versions import is_exact, lock_name, resolve
from gpu_core.api.tables import without_float32
from gpu_core.errors import InvalidInput, Problem


def get(context: Context, reference: str) -> Dataset:
    with context.database.read() as session:
        return resolve(session, Dataset, reference)


def list_datasets(context: Context, page: PageRequest, name: Name | None) -> Page[DatasetRead]:
    with context.database.read() as session:
        rows, cursor = newest_first(session, Dataset, page, *([Dataset.name == name] if name else []))
    return Page(items=[DatasetRead.model_validate(row) for row in rows], next=cursor)


def read_rows(context: Context, reference: str, after: int, limit: int) -> Page[dict[str, Any]]:
    dataset = get(context, reference)
    with open_dataset(context.storage, dataset.id) as table:
        rows = table.slice(after, limit)
    items = pa.table([_printable(column) for column in rows.columns], rows.column_names).to_pylist()
    return Page(items=items, next=str(after + limit) if after + limit < dataset.rows else None)


def list_distributions(context: Context, reference: str, after: int, limit: int) -> Page[Distribution]:
    dataset = get(context, reference)
    with open_dataset(context.storage, dataset.id) as table:
        names, texts = table.schema.names[after : after + limit], table.texts()
        items = [distribution_of(name, table.sample(name, SAMPLE_ROWS), is_text=name in texts) for name in names]
    return Page(items=items, next=str(after + limit) if after + limit < len(dataset.columns) else None)


def list_parts(context: Context, reference: str, after: int, limit: int) -> Page[PartRead]:
    dataset = get(context, reference)
    with open_dataset(context.storage, dataset.id) as table:
        parts = [
            PartRead(version=version, first_row=part.start + 1, rows=part.rows, appended=part.appended)
            for part in table.parts()
            if (version := part.version or dataset.version) > after
        ]
    return Page(items=parts[:limit], next=str(parts[limit - 1].version) if len(parts) > limit else None)


def delete(context: Context, reference: str) -> None:
    with removals.deleting(context) as session:
        dataset = resolve(session, Dataset, reference)
        if not is_exact(reference):
            exact = dataset.reference
            raise InvalidInput(Problem(f"Deleting needs an id or a version, such as {exact}, not {reference!r}."))
        lock_name(session, Dataset, dataset.name)  # Or an append could borrow a folder that is about to go.
        # Deleting first waits for the lock of a submission in progress, whose job the next query then sees.
        session.delete(dataset)
        session.flush()
        reads_it = or_(
            *(column == dataset.id for column in (Job.dataset_id, Job.eval_dataset_id, Job.pairs_dataset_id))
        )
        if study_id := study_needing(session, dataset.id):
            raise Conflict(f"Study {study_id} needs dataset {reference}; wait for the study to end, or cancel it.")
        if job_id := session.scalar(select(Job.id).where(Job.status.in_(UNFINISHED), reads_it).limit(1)):
            raise Conflict(f"Job {job_id} needs dataset {reference}; wait for the job to end, or cancel it.")
        if schedules := schedules_needing(session, dataset):
            names = ", ".join(map(repr, schedules))
            raise Conflict(f"Dataset {reference} is needed by schedule {names}; change or delete that first.")
        folders.release(session, dataset)
        audit.record(session, "dataset.deleted", dataset.id, dataset.reference)


def _printable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python's dates stop at microseconds and the year 9999, and its floats would show a float32 with noise."""
    if pa.types.is_temporal(column.type):
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = column.cast(pa.timestamp(column.type.unit, "UTC"))  # As the model takes its date parts.
        return pc.replace_substring(column.cast(pa.string()), " ", "T")
    return without_float32(column)
