"""A dataset's files: the typed table as Parquet, and the upload as it came (for an append, only the new rows)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq

from app.storage import Storage

_ROWS_PER_GROUP = 1 << 20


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

    def read(self) -> pa.Table:
        with self._lock:
            return self._file.read()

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


@contextmanager
def open_dataset(storage: Storage, dataset_id: str) -> Iterator[StoredTable]:
    with storage.reading(f"{dataset_folder(dataset_id)}/table.parquet") as path, pq.ParquetFile(path) as file:
        yield StoredTable(file)
