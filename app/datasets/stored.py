"""A dataset's files: the typed table as Parquet, and the upload as it came (for an append, only the new rows)."""

import json
import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.limits import Limits
from app.reading.sizes import check_decompressed
from app.storage import Storage
from gpu_core.data.table import LazyTable
from gpu_core.model.spellings import Spellings

THREADS = min(pa.cpu_count(), 4)  # For the columns of one table.
_ROWS_PER_GROUP = 1 << 20
_BYTES_PER_GROUP = 1 << 26  # Large, so that even a wide table has many rows for each call on a column.
_SPELLINGS = b"boostyard.spellings.1"
_TEXTS = b"boostyard.texts.1"
_SAMPLED_GROUPS = 3


@dataclass(frozen=True)
class Part:
    """The rows that one upload, pull or append gave to a table."""

    version: int | None  # The dataset version that added them. None means the table's own.
    start: int
    rows: int
    appended: bool


class StoredTable(LazyTable):
    """The engine's `Table`, read a column at a time, so that training never holds the raw data."""

    def __init__(self, file: pq.ParquetFile) -> None:
        self._file = file
        self.schema: pa.Schema = file.schema_arrow
        self.num_rows: int = file.metadata.num_rows
        # By position, because Parquet would take the dot in a name such as `a.b` for a path into a nested column.
        self._positions = {name: position for position, name in enumerate(self.schema.names)}
        sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
        self._starts = list(accumulate(sizes, initial=0))
        self._lock = Lock()  # One reader cannot serve two threads at once.

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        """Reads only the row groups that hold those rows."""
        first, end = bisect_right(self._starts, start) - 1, bisect_left(self._starts, stop)
        with self._lock:
            table = self._file.reader.read_row_groups(range(first, end), [self._positions[name]], use_threads=False)
        column: pa.ChunkedArray = table.column(0)
        return column.slice(start - self._starts[first], stop - start)

    def sample(self, name: str, count: int) -> pa.ChunkedArray:
        """Up to `count` of a column's values, the same ones each time. A long table is read only in a few places."""
        groups = np.unique(np.linspace(0, self._file.num_row_groups - 1, _SAMPLED_GROUPS).astype(int)).tolist()
        with self._lock:
            column: pa.ChunkedArray = self._file.reader.read_row_groups(groups, [self._positions[name]]).column(0)
        if len(column) <= count:
            return column
        return column.take(np.random.default_rng(0).choice(len(column), count, replace=False))

    def spellings(self) -> Spellings:
        return Spellings.model_validate_json((self._file.metadata.metadata or {}).get(_SPELLINGS, b"{}"))

    def texts(self) -> list[str]:
        """The columns of type `text`. Arrow holds them as it does categories."""
        return list(json.loads((self._file.metadata.metadata or {}).get(_TEXTS, b"[]")))

    def identity_columns(self) -> list[str]:
        """The columns that the holdout hashes. A later version that gains a column does not add it to these."""
        return list(self.schema.names)

    def parts(self) -> list[Part]:
        return [Part(None, 0, self.num_rows, appended=False)]

    def to_batches(self, max_chunksize: int) -> Iterator[pa.RecordBatch]:
        batches: Iterator[pa.RecordBatch] = self._file.iter_batches(batch_size=max_chunksize)
        return batches

    def slice(self, start: int, count: int) -> pa.Table:
        """Up to `count` rows from `start`, reading no further than their end."""
        batches, position = [], 0
        for batch in self._file.iter_batches(batch_size=min(start + count, 65_536)):
            if position + len(batch) > start:
                batches.append(batch.slice(max(start - position, 0)))
            position += len(batch)
            if position >= start + count:
                break
        return pa.Table.from_batches(batches, self.schema).slice(0, count)


class TableWriter:
    """Writes a row group at a time. The first sets the schema, and one that differs ends the writing."""

    def __init__(
        self, path: Path, limits: Limits | None, spellings: Spellings | None = None, texts: Sequence[str] = ()
    ) -> None:
        self.spellings, self.texts = spellings or Spellings(), texts
        self._path, self._limits = path, limits
        self._file: pq.ParquetWriter | None = None
        self._size, self._outdated = 0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._file and error_type:
            with suppress(OSError):  # A full disk would fail again.
                self._file.close()
        elif self._file:
            self._file.add_key_value_metadata(
                {_SPELLINGS: self.spellings.model_dump_json(), _TEXTS: json.dumps(self.texts)}
            )
            self._file.close()

    def takes(self, rows: pa.Table) -> bool:
        self._outdated |= self._file is not None and self._file.schema != rows.schema
        return not self._outdated

    def add(self, rows: pa.Table) -> None:
        self._size += rows.nbytes
        if self._limits:  # Appends and sources can grow past what any one file may hold.
            check_decompressed(self._size, self._limits)
        if self._file is None:
            # Numbers are stored plain: decoding them would cost each job more than the disk space is worth.
            texts = [field.name for field in rows.schema if pa.types.is_string(field.type)]
            self._file = pq.ParquetWriter(
                self._path, rows.schema, use_dictionary=texts, compression="none", write_statistics=False
            )
        self._file.write_table(rows, _ROWS_PER_GROUP)


def row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group, size = list[pa.RecordBatch](), 0
    for batch in batches:
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _BYTES_PER_GROUP:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)


def dataset_folder(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def table_key(dataset_id: str) -> str:
    return f"{dataset_folder(dataset_id)}/table.parquet"


def store_dataset(storage: Storage, dataset_id: str, typed: Path, original: Path | None) -> None:
    """Both scratch files are moved."""
    storage.put(table_key(dataset_id), typed)
    if original:
        storage.put(f"{dataset_folder(dataset_id)}/original", original)


def copy_original(storage: Storage, dataset_id: str, destination: Path) -> bool:
    """False if the version has no upload, as one from a source has not."""
    with storage.reading(f"{dataset_folder(dataset_id)}/original") as path:
        if found := path.exists():
            shutil.copyfile(path, destination)
    return found


@contextmanager
def open_dataset(storage: Storage, dataset_id: str) -> Iterator[StoredTable]:
    with storage.open_for_arrow(table_key(dataset_id)) as source, pq.ParquetFile(source) as file:
        yield StoredTable(file)
