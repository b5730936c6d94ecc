"""Reading datasets: their versions, rows and parts, and the shape of each column's values in a bounded sample."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.core.context import Context
from app.core.paging import Page, PageRequest, newest_first
from app.core.versions import resolve
from app.datasets.schemas import Bin, CommonValue, DatasetRead, Distribution, PartRead
from app.datasets.tables import Dataset
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.names import Name
from gpu_core.api.tables import type_of, without_float32

SAMPLE_ROWS = 100_000
_BINS = 20
_LONGEST_VALUE = 100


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


def distribution_of(name: str, sample: pa.ChunkedArray, *, is_text: bool = False) -> Distribution:
    if is_text:
        sample = pc.count_substring_regex(sample, r"\S+")
    kind = type_of(sample.type)
    present = sample.filter(pc.is_finite(sample)) if pa.types.is_floating(sample.type) else sample.drop_null()
    shape = Distribution(column=name, counted=len(present), bins=[], values=[])
    if kind == "embedding" or not len(present):
        return shape
    if kind == "categorical" or pa.types.is_boolean(sample.type):
        shape.values = _commonest(present.cast(pa.string()))
    elif kind == "datetime":
        shape.bins = _time_bins(present)
    else:
        shape.bins = [Bin(low=low, high=high, count=count) for low, high, count in _histogram(present)]
    return shape


def _commonest(texts: pa.ChunkedArray) -> list[CommonValue]:
    counts = pa.Table.from_struct_array(pc.value_counts(texts))
    top = counts.sort_by([("counts", "descending"), ("values", "ascending")]).slice(0, _BINS)
    return [CommonValue(value=row["values"][:_LONGEST_VALUE], count=row["counts"]) for row in top.to_pylist()]


def _time_bins(times: pa.ChunkedArray) -> list[Bin]:
    unit = "s" if pa.types.is_timestamp(times.type) else "D"
    ticks = times.to_numpy().astype(f"datetime64[{unit}]").astype(np.int64)

    def text(tick: float) -> str:
        return str(np.array(round(tick)).astype(f"datetime64[{unit}]"))

    bins = _histogram(pa.chunked_array([ticks]))
    return [Bin(low=text(low), high=text(high), count=count) for low, high, count in bins]


def _histogram(column: pa.ChunkedArray) -> list[tuple[float, float, int]]:
    """A bin for each value if there are few, else bins of equal width."""
    numbers = column.to_numpy().astype(np.float64)
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= _BINS:
        return list(zip(values.tolist(), values.tolist(), counts.tolist(), strict=True))
    # Halved, so that the difference of the extremes cannot overflow.
    edges = np.unique(2 * np.linspace(values[0] / 2, values[-1] / 2, _BINS + 1))
    counts, _ = np.histogram(numbers, edges)
    return list(zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True))
