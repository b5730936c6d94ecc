import hashlib
import re
import secrets
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import or_, select
from sqlalchemy.exc import IntegrityError

from app.context import Context
from app.database import now
from app.datasets.column_types import SettableType
from app.datasets.files import read_file
from app.datasets.ingest import type_table
from app.datasets.schemas import DatasetRead, UploadOptions
from app.datasets.stored import dataset_folder, open_dataset, store_dataset
from app.datasets.tables import Dataset
from app.errors import Conflict
from app.idempotency import Idempotency
from app.ids import new_id
from app.jobs.tables import UNFINISHED, Job
from app.names import Name, is_valid_name
from app.paging import Page, PageRequest, newest_first
from app.versions import find, is_exact, next_version, resolve
from gpu_core.errors import InvalidInput, Problem


def create(context: Context, upload: Path, filename: str, options: UploadOptions, key: str | None) -> Dataset:
    def request() -> object:
        with upload.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return [content, options.name or filename, options.column_types]

    idempotency = Idempotency.of(key, request)
    name = options.name or _name_after(filename)
    return idempotency.create_once(
        context.database, Dataset, lambda: _add_version(context, upload, name, options, idempotency)
    )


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


def delete(context: Context, reference: str) -> None:
    with context.database.write() as session:
        dataset = resolve(session, Dataset, reference)
        if not is_exact(reference):
            exact = f"{dataset.name}@{dataset.version}"
            raise InvalidInput(Problem(f"Deleting needs an id or a version, such as {exact}, not {reference!r}."))
        # Deleting first waits for the lock of a submission in progress, whose job the next query then sees.
        session.delete(dataset)
        session.flush()
        reads_it = or_(Job.dataset_id == dataset.id, Job.eval_dataset_id == dataset.id)
        if job_id := session.scalar(select(Job.id).where(Job.status.in_(UNFINISHED), reads_it).limit(1)):
            raise Conflict(f"Job {job_id} needs dataset {reference}; wait for the job to end, or cancel it.")
    context.storage.delete_folder(dataset_folder(dataset.id))


def _add_version(
    context: Context, upload: Path, name: str, options: UploadOptions, idempotency: Idempotency
) -> Dataset:
    typed = type_table(read_file(upload), options.column_types or {}, _settled_types(context, name))
    dataset = Dataset(
        id=new_id("ds"),
        name=name,
        rows=typed.table.num_rows,
        columns=[column.model_dump() for column in typed.columns],
        warnings=typed.warnings,
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
    )
    try:
        store_dataset(context.storage, dataset.id, typed.table, upload)
        with context.database.write() as session:
            dataset.version, dataset.created_at = next_version(session, Dataset, name), now(session)
            session.add(dataset)
    except (OSError, IntegrityError):
        context.storage.delete_folder(dataset_folder(dataset.id))
        raise
    return dataset


def _settled_types(context: Context, name: str) -> dict[str, SettableType]:
    """The last version's types. A column that had no values there has settled nothing."""
    with context.database.read() as session:
        last = find(session, Dataset, name)
    if last is None:
        return {}
    return {column["name"]: column["type"] for column in last.columns if column["distinct"]}


def _name_after(filename: str) -> str:
    """The file's name made valid, else a new name, so that unrelated uploads never become versions of each other."""
    name = re.sub(r"[^\w.-]+", "-", PurePosixPath(filename).stem).strip("-")
    return name if is_valid_name(name) else f"dataset-{secrets.token_hex(4)}"


def _printable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python's dates stop at microseconds and the year 9999, and its floats would show a float32 with noise."""
    if pa.types.is_temporal(column.type):
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = column.cast(pa.timestamp(column.type.unit, "UTC"))  # As the model takes its date parts.
        return pc.replace_substring(column.cast(pa.string()), " ", "T")
    return column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column
