"""The Parquet files that hold a table's parts, opened as they are first read."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import accumulate
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq

from app.datasets.manifest import StoredPart

OPEN_FILES = 64  # Years of daily appends would use up a process's file descriptors.


class PartFile:
    """One file, read by runs of rows."""

    def __init__(self, source: pa.NativeFile) -> None:
        self.parquet = file = pq.ParquetFile(source)
        self.schema: pa.Schema = file.schema_arrow
        # By position, because Parquet would take the dot in a name such as `a.b` for a path into a nested column.
        self._positions = {name: position for position, name in enumerate(self.schema.names)}
        sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
        self.group_starts = list(accumulate(sizes, initial=0))
        self._lock = Lock()  # One reader cannot serve two threads at once.

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        """Reads only the row groups that hold those rows."""
        groups = self._groups(start, stop)
        with self._lock:
            table = self.parquet.reader.read_row_groups(groups, [self._positions[name]], use_threads=False)
        return table.column(0).slice(start - self.group_starts[groups.start], stop - start)

    def batches(self, start: int, stop: int, size: int) -> Iterator[pa.RecordBatch]:
        groups = self._groups(start, stop)
        position = self.group_starts[groups.start]
        for batch in self.parquet.iter_batches(size, groups):
            if position + len(batch) > start:
                yield batch[max(start - position, 0) : stop - position]
            position += len(batch)
            if position >= stop:
                return

    def _groups(self, start: int, stop: int) -> range:
        return range(bisect_right(self.group_starts, start) - 1, bisect_left(self.group_starts, stop))


class PartFiles(ExitStack):
    """The first files stay open until the block ends. The bytes of the others are held in memory, still compressed."""

    def __init__(self, open_source: Callable[[StoredPart], pa.NativeFile]) -> None:
        super().__init__()
        self._open_source = open_source
        self._files: dict[str | None, PartFile] = {}
        self._lock = Lock()

    def of(self, part: StoredPart) -> PartFile:
        with self._lock:
            if part.folder not in self._files:
                self._files[part.folder] = PartFile(self._open(part))
            return self._files[part.folder]

    def _open(self, part: StoredPart) -> pa.NativeFile:
        if len(self._files) < OPEN_FILES:
            return self.enter_context(self._open_source(part))
        with self._open_source(part) as source:
            return pa.BufferReader(source.read_buffer(source.size()))
