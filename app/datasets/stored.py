"""A dataset's files: the typed table as Parquet, and the upload as it came (for an append, only the new rows)."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.storage import Storage

_ROWS_PER_GROUP = 1 << 20
_SAMPLED_GROUPS = 3


class StoredTable:
    """The engine's `Table`, read a column at a time, so that training never holds the raw data."""

    def __init__(self, file: pq.ParquetFile) -> None:
        self._file = file
        self.schema: pa.Schema = file.schema_arrow
        self.num_rows: int = file.metadata.num_rows
        # By position, because Parquet would take the dot in a name such as `a.b` for a path into a nested column.
        self._positions = {name: position for position, name in enumerate(self.schema.names)}
        self._lock = Lock()  # One reader cannot serve two threads at once.

    def column(self, name: str) -> pa.ChunkedArray:
        with self._lock:
            column: pa.ChunkedArray = self._file.reader.read_column(self._positions[name])
        return column

    def sample(self, name: str, count: int) -> pa.ChunkedArray:
        """Up to `count` of a column's values, the same ones each time. A long table is read only in a few places."""
        groups = np.unique(np.linspace(0, self._file.num_row_groups - 1, _SAMPLED_GROUPS).astype(int)).tolist()
        with self._lock:
            column: pa.ChunkedArray = self._file.reader.read_row_groups(groups, [self._positions[name]]).column(0)
        if len(column) <= count:
            return column
        return column.take(np.random.default_rng(0).choice(len(column), count, replace=False))

    def read(self) -> pa.Table:
        with self._lock:
            return self._file.read()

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


def dataset_folder(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def store_dataset(storage: Storage, dataset_id: str, table: pa.Table, original: Path | None) -> None:
    # Numbers are stored plain: decoding them would cost each job more than the disk space is worth.
    texts = [field.name for field in table.schema if pa.types.is_string(field.type)]
    with storage.writing(f"{dataset_folder(dataset_id)}/table.parquet") as path:
        pq.write_table(table, path, row_group_size=_ROWS_PER_GROUP, use_dictionary=texts, compression="none")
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
    with (
        storage.open_for_arrow(f"{dataset_folder(dataset_id)}/table.parquet") as source,
        pq.ParquetFile(source) as file,
    ):
        yield StoredTable(file)
