"""A dataset version's rows: a list of parts in compressed Parquet files, read as one table."""

import json
import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from boostyard.pipeline.datasets.manifest import (
    SPELLINGS_KEY,
    TABLE,
    TEXTS_KEY,
    Manifest,
    StoredPart,
    dataset_folder,
    load_manifest,
)
from boostyard.pipeline.storage import Storage
from gpu_core.api.tables import (
    InferredTable,
    LazyTable,
    OpenTable,
    ReadOptions,
    SettableType,
    SettledTypes,
    SizeLimits,
    Spellings,
    check_decompressed,
    type_table,
    widened,
)
from gpu_core.errors import InvalidInput, Problem

ORIGINAL = "original"  # The upload as it came, if it holds all the rows.
_ROWS_PER_GROUP = 1 << 20
_DICTIONARY_BYTES = 1 << 16  # A column with more different values compresses better without a dictionary.
_SAMPLED_GROUPS = 3

OPEN_FILES = 64  # Years of daily appends would use up a process's file descriptors.


@dataclass(frozen=True)
class TablePart:
    """The rows that one upload, pull or append gave to a table."""

    version: int | None  # The dataset version that added them. None means the table's own.
    start: int
    rows: int
    appended: bool


class PartFile:
    """One Parquet file, read by runs of rows."""

    def __init__(self, source: pa.NativeFile) -> None:
        self.parquet = file = pq.ParquetFile(source)
        self.schema: pa.Schema = file.schema_arrow
        # By position, because Parquet would take the dot in a name such as `a.b` for a path into a nested column.
        self._positions = {name: position for position, name in enumerate(self.schema.names)}
        sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
        self.group_starts = list(accumulate(sizes, initial=0))
        self._lock = Lock()  # One reader cannot serve two threads at once.

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        """Read those rows of a column, from only the row groups that hold them."""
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
    """The Parquet files of a table's parts, opened as they are first read.

    The first files stay open until the block ends. The bytes of the others are held in memory, still compressed.
    """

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


class StoredTable(LazyTable):
    """The engine's `Table`, read a column at a time, so that training never holds the raw data."""

    def __init__(self, files: PartFiles, manifest: Manifest | None = None) -> None:
        """With no manifest, the table is its own one file."""
        self.files, self.manifest = files, manifest or Manifest.of_file(files.of(StoredPart(0)).parquet)
        self.schema: pa.Schema = self.manifest.schema
        self._types = dict(zip(self.schema.names, self.schema.types, strict=True))
        *self._starts, self.num_rows = accumulate((part.rows for part in self.manifest.parts), initial=0)

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        kind = self._types[name]
        runs = (file.column_run(name, first, end) for file, first, end, _ in self._file_runs(start, stop))
        return pa.chunked_array([widened(chunk, kind) for run in runs for chunk in run.chunks], kind)

    def row_groups(self, start: int = 0) -> list[tuple[int, int]]:
        """The start and stop of each run of rows, from `start` on, that is stored in one piece."""
        edges = [start]
        for file, first, end, shift in self._file_runs(start, self.num_rows):
            edges += [edge + shift for edge in file.group_starts if first < edge < end] + [end + shift]
        return list(pairwise(edges))

    def sample(self, name: str, count: int) -> pa.ChunkedArray:
        """Up to `count` of a column's values, the same ones each time. A long table is read only in a few places."""
        groups = self.row_groups()
        wanted = min(max(len(groups) * _ROWS_PER_GROUP // self.num_rows, _SAMPLED_GROUPS), len(groups))
        runs = (self.column_run(name, *groups[group]) for group in np.linspace(0, len(groups) - 1, wanted, dtype=int))
        column = pa.chunked_array([chunk for run in runs for chunk in run.chunks])
        if len(column) <= count:
            return column
        return column.take(np.random.default_rng(0).choice(len(column), count, replace=False))

    def spellings(self) -> Spellings:
        return self.manifest.spellings

    def texts(self) -> list[str]:
        """The columns of type `text`. Arrow holds them as it does categories."""
        return list(self.manifest.texts)

    def identity_columns(self) -> list[str]:
        """The columns that the holdout hashes. A later version that gains a column does not add it to these."""
        return list(self.manifest.identity_columns)

    def parts(self) -> list[TablePart]:
        placed = zip(self.manifest.parts, self._starts, strict=True)
        return [TablePart(part.version, start, part.rows, part.appended) for part, start in placed]

    def to_batches(self, max_chunksize: int) -> Iterator[pa.RecordBatch]:
        return self._batches(0, self.num_rows, max_chunksize)

    def slice(self, start: int, count: int) -> pa.Table:
        """Up to `count` rows from `start`, reading no further than their end."""
        return pa.Table.from_batches(self._batches(start, start + count, min(start + count, 65_536)), self.schema)

    def as_open_table(self, options: ReadOptions, batch_rows: int) -> OpenTable:
        """The rows as a file's reader would give them."""
        return OpenTable("parquet", options, self.schema, frozenset(), lambda: self.to_batches(batch_rows))

    def _batches(self, start: int, stop: int, size: int) -> Iterator[pa.RecordBatch]:
        for file, first, end, _ in self._file_runs(start, stop):
            for batch in file.batches(first, end, size):
                columns = [widened(batch[name], kind) for name, kind in self._types.items()]
                yield pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _file_runs(self, start: int, stop: int) -> Iterator[tuple[PartFile, int, int, int]]:
        """For each part among these rows: its file, the run in that file, and what turns a file's row into ours."""
        for part, part_start in zip(self.manifest.parts, self._starts, strict=True):
            first, end, shift = max(start, part_start), min(stop, part_start + part.rows), part_start - part.offset
            if first < end:
                yield self.files.of(part), first - shift, end - shift, shift


class TableWriter:
    """Writes a Parquet file a row group at a time. The first sets the schema."""

    def __init__(self, path: Path, limits: SizeLimits | None) -> None:
        self.spellings, self.texts = Spellings(), list[str]()
        self._path, self._limits = path, limits
        self._file: pq.ParquetWriter | None = None
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._file and error_type:
            with suppress(OSError):  # A full disk would fail again.
                self._file.close()
        elif self._file:
            self._file.add_key_value_metadata(
                {SPELLINGS_KEY: self.spellings.model_dump_json(), TEXTS_KEY: json.dumps(self.texts)}
            )
            self._file.close()

    def clear(self) -> None:
        """Start again, perhaps with other types."""
        if self._file:
            self._file.close()
        self._file, self._size = None, 0

    def add(self, rows: pa.Table) -> None:
        self._size += rows.nbytes
        if self._limits:  # A source can grow past what any one file may hold.
            check_decompressed(self._size, self._limits)
        if self._file is None:
            self._file = pq.ParquetWriter(
                self._path,
                rows.schema,
                compression="zstd",
                dictionary_pagesize_limit=_DICTIONARY_BYTES,
                write_statistics=False,
            )
        self._file.write_table(rows, _ROWS_PER_GROUP)


def store_dataset(storage: Storage, dataset_id: str, typed: Path, original: Path | None) -> None:
    """Store a table of one file, with no manifest. Both scratch files are moved."""
    storage.put(f"{dataset_folder(dataset_id)}/{TABLE}", typed)
    if original:
        storage.put(f"{dataset_folder(dataset_id)}/{ORIGINAL}", original)


def copy_original(storage: Storage, dataset_id: str, destination: Path) -> bool:
    """Copy the version's upload to `destination`. False if it has none, as one from a source has not."""
    with storage.reading(f"{dataset_folder(dataset_id)}/{ORIGINAL}") as path:
        if found := path.exists():
            shutil.copyfile(path, destination)
    return found


@contextmanager
def open_dataset(storage: Storage, dataset_id: str) -> Iterator[StoredTable]:
    with PartFiles(lambda part: _open_part(storage, part.folder or dataset_id, part)) as files:
        yield StoredTable(files, load_manifest(storage, dataset_id))


@contextmanager
def open_draft(storage: Storage, own_file: Path) -> Iterator[StoredTable]:
    """Open a table whose own file is not stored yet."""

    def open_source(part: StoredPart) -> pa.NativeFile:
        return _open_part(storage, part.folder, part) if part.folder else pa.OSFile(str(own_file))

    with PartFiles(open_source) as files:
        yield StoredTable(files)


def _open_part(storage: Storage, folder: str, part: StoredPart) -> pa.NativeFile:
    return storage.open_for_arrow(f"{dataset_folder(folder)}/{part.file}")


@dataclass(frozen=True)
class TypedFile(InferredTable):
    path: Path
    format: str | None


def write_typed(
    table: OpenTable,
    path: Path,
    chosen: Mapping[str, SettableType],
    last: SettledTypes,
    limits: SizeLimits | None = None,
) -> TypedFile:
    """Infer the table's types and write it as Parquet, in bounded memory."""
    with TableWriter(path, limits) as writer:
        inferred = type_table(table, writer, chosen, last)
        writer.spellings, writer.texts = inferred.spellings, inferred.texts
    if not inferred.rows:
        raise InvalidInput(Problem("The file names its columns but has no rows."))
    return TypedFile(**vars(inferred), path=path, format=table.format)
