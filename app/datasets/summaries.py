"""A typed file's counts and digest. One column at a time, so width costs no memory."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.columns.distinct import DistinctCount
from app.columns.kinds import type_of
from app.columns.vectors import LengthWatch
from app.datasets.digest import ColumnDigest
from app.datasets.ingest import TypedFile
from app.datasets.schemas import Column
from app.datasets.stored import THREADS
from app.reading.options import SettableType
from gpu_core.errors import Problem

_ROWS_AT_ONCE = 1 << 18

_Summarized = tuple[Column, bytes, Problem | None]


@dataclass(frozen=True)
class Summary:
    rows: int
    columns: list[Column]
    digest: str
    uneven: list[Problem]  # For each embedding, the first vector of another length.


def summarize(typed: TypedFile, lengths: Mapping[str, int] | None = None) -> Summary:
    """`lengths` are those of the vectors that these rows will follow."""
    metadata = pq.read_metadata(typed.path)
    count = metadata.num_columns
    shares = [range(count * part // THREADS, count * (part + 1) // THREADS) for part in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        results = [
            result
            for share in pool.map(partial(_summarize, typed, metadata, lengths or {}), shares)
            for result in share
        ]
    columns = [column for column, _, _ in results]
    heading = json.dumps([metadata.num_rows, [column.name for column in columns]]).encode()
    digest = hashlib.sha256(heading + b"".join(part for _, part, _ in results)).hexdigest()
    return Summary(metadata.num_rows, columns, digest, [problem for _, _, problem in results if problem])


def _summarize(
    typed: TypedFile, metadata: pq.FileMetaData, lengths: Mapping[str, int], positions: range
) -> list[_Summarized]:
    with pq.ParquetFile(typed.path, metadata=metadata, pre_buffer=False) as file:
        schema = file.schema_arrow
        return [_summarize_column(typed, file, position, schema.field(position), lengths) for position in positions]


def _summarize_column(
    typed: TypedFile, file: pq.ParquetFile, position: int, field: pa.Field, lengths: Mapping[str, int]
) -> _Summarized:
    kind: SettableType = "text" if field.name in typed.texts else type_of(field.type)
    digest, distinct, missing = ColumnDigest(), DistinctCount(), 0
    vectors = LengthWatch(field.name, lengths.get(field.name) if kind == "embedding" else None)
    for values in _pieces(file, position):
        digest.add(values)
        present = values.filter(pc.invert(pc.is_nan(values))) if _has_nan(values) else values.drop_null()
        missing += len(values) - len(present)
        if kind == "embedding":
            vectors.add(values)
        else:
            distinct.add(present)
    column = Column(
        name=field.name,
        type=kind,
        reason=typed.reasons.get(field.name),
        missing=missing,
        distinct=None if kind == "embedding" else distinct.count,
        distinct_is_estimate=distinct.is_estimate,
        vector_length=vectors.length,
        decimal_mark=typed.spellings.decimal_marks.get(field.name),
        date_order=typed.spellings.date_orders.get(field.name),
        is_yes_no=field.name in typed.spellings.yes_no_columns,
    )
    return column, digest.digest() + (b"as text" if kind == "text" else b""), vectors.problem


def _pieces(file: pq.ParquetFile, position: int) -> Iterator[pa.Array]:
    """A row group's size is bounded, however long its values are."""
    for group in range(file.num_row_groups):
        for chunk in file.reader.read_row_group(group, [position], use_threads=False).column(0).chunks:
            yield from (chunk[start : start + _ROWS_AT_ONCE] for start in range(0, len(chunk), _ROWS_AT_ONCE))


def _has_nan(values: pa.Array) -> bool:
    return bool(pa.types.is_floating(values.type) and pc.is_nan(values).true_count)
