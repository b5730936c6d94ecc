"""Reading datasets: their versions, rows, distributions and parts."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from app.core.context import Context
from app.core.names import Name
from app.core.paging import Page, PageRequest, newest_first
from app.core.versions import resolve
from app.datasets.distributions import SAMPLE_ROWS, distribution_of
from app.datasets.schemas import DatasetRead, Distribution, PartRead
from app.datasets.stored import open_dataset
from app.datasets.tables import Dataset
from gpu_core.api.tables import without_float32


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


def _printable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that JSON can show.

    Python's dates stop at microseconds and the year 9999, and its floats would show a float32 with noise.
    """
    if pa.types.is_temporal(column.type):
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = column.cast(pa.timestamp(column.type.unit, "UTC"))  # As the model takes its date parts.
        return pc.replace_substring(column.cast(pa.string()), " ", "T")
    return without_float32(column)
