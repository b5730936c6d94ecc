"""Parquet and Arrow IPC, whose columns come with their types."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.ipc
import pyarrow.parquet

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.grid import Grid, Piece, table_from_grid
from gpu_core.tables.sizes import check_decompressed, check_parquet, decoded_bytes, weighted_batch_rows
from gpu_core.tables.table import InputFile, OpenTable

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

# FlatBuffers field numbers, from Arrow's File.fbs and Message.fbs.
_DICTIONARY_BLOCKS, _BATCH_BLOCKS = 2, 3  # of a Footer
_HEADER = 2  # of a Message
_DATA = 1  # of a DictionaryBatch
_BUFFERS, _COMPRESSION = 2, 3  # of a RecordBatch
_TRAILER_BYTES = 10  # the footer's length, and "ARROW1"


def open_parquet(file: InputFile) -> OpenTable:
    # Opened first, so that a missing file is not called damaged, and no message about the content holds the path.
    source = file.stack.enter_context(pa.OSFile(str(file.path)))
    with _reporting_damage("Parquet"):
        counted = check_parquet(source, file.limits) if file.limits else 0
        # Without a buffer size, Arrow reads a whole row group at once. Spark's times do not fit in nanoseconds.
        parquet = pyarrow.parquet.ParquetFile(
            source, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        names, types = parquet.schema_arrow.names, parquet.schema_arrow.types
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        size = max(counted, sum(group.total_byte_size for group in groups))
        rows = weighted_batch_rows(len(names), parquet.metadata.num_rows, size)

    def pieces() -> Iterator[Piece]:
        with _reporting_damage("Parquet"):
            for batch in parquet.iter_batches(rows, use_threads=False):
                batch.validate(full=True)
                yield Piece(batch.columns)

    return table_from_grid(Grid("parquet", names, types, pieces), file)


def open_arrow(file: InputFile) -> OpenTable:
    source = file.stack.enter_context(pa.OSFile(str(file.path)))
    is_stream = not file.start().startswith(b"ARROW1")
    with _reporting_damage("Arrow"):
        # A stream that is cut between two batches reads as a shorter table.
        if is_stream and source.read_at(8, max(source.size() - 8, 0)) != _END_OF_STREAM:
            raise pa.ArrowInvalid("the stream has no end mark")
        source.seek(0)
        schema = (pyarrow.ipc.open_stream if is_stream else pyarrow.ipc.open_file)(source).schema
        names, types = schema.names, schema.types
        if file.limits:
            with pa.memory_map(str(file.path)) as mapped:
                check_decompressed(_decompressed_bytes(mapped.read_buffer(), is_stream=is_stream), file.limits)

    def stored_batches() -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(file.path)) as own:  # Two passes may overlap.
            if is_stream:
                yield from pyarrow.ipc.open_stream(own)
            else:
                reader = pyarrow.ipc.open_file(own)
                yield from map(reader.get_batch, range(reader.num_record_batches))

    def pieces() -> Iterator[Piece]:
        size = 0
        with _reporting_damage("Arrow"):
            for batch in stored_batches():
                batch.validate(full=True)
                size += (batch_size := sum(map(decoded_bytes, batch.columns)))
                check_decompressed(size, file.limits)
                rows = weighted_batch_rows(len(names), batch.num_rows, batch_size)
                for start in range(0, batch.num_rows, rows):
                    yield Piece(batch.slice(start, rows).columns)

    return table_from_grid(Grid("arrow", names, types, pieces), file)


@contextmanager
def _reporting_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InvalidInput(Problem(f"The {kind} file is damaged or cut short: {error}")) from error


def _decompressed_bytes(content: pa.Buffer, *, is_stream: bool) -> int:
    """The size of an Arrow IPC file once decompressed, read from its FlatBuffers metadata.

    It is the sum of the lengths that the compressed buffers state, which is what a reader allocates for them. PyArrow
    can tell only by decompressing a whole batch.
    """
    try:
        messages = pyarrow.ipc.MessageReader.open_stream(content) if is_stream else _listed_messages(content)
        return sum(length for message in messages for length in _stated_lengths(message))
    except (struct.error, IndexError, EOFError) as error:
        raise pa.ArrowInvalid("its metadata point outside the file") from error


def _listed_messages(content: pa.Buffer) -> Iterator[pyarrow.ipc.Message]:
    """The messages that a file's footer lists."""
    (length,) = struct.unpack_from("<I", content, content.size - _TRAILER_BYTES)
    footer = _FlatBuffersTable.root(content.slice(content.size - _TRAILER_BYTES - length))
    for field in (_DICTIONARY_BLOCKS, _BATCH_BLOCKS):
        for offset, _, _ in footer.structs(field, "<qi4xq"):
            yield pyarrow.ipc.read_message(content.slice(offset))


def _stated_lengths(message: pyarrow.ipc.Message) -> Iterator[int]:
    batch = _FlatBuffersTable.root(message.metadata).table(_HEADER)
    if batch and message.type == "dictionary":
        batch = batch.table(_DATA)
    if batch and message.type in ("dictionary", "record batch") and batch.table(_COMPRESSION):
        for offset, length in batch.structs(_BUFFERS, "<qq"):
            if length:  # A buffer that was left uncompressed states -1.
                yield max(length, *struct.unpack_from("<q", message.body, offset))


@dataclass(frozen=True)
class _FlatBuffersTable:
    """Reads the fields of a FlatBuffers table by their numbers."""

    data: pa.Buffer
    start: int

    @staticmethod
    def root(data: pa.Buffer) -> "_FlatBuffersTable":
        return _FlatBuffersTable(data, *struct.unpack_from("<I", data))

    def table(self, field: int) -> "_FlatBuffersTable | None":
        start = self._follow(field)
        return None if start is None else _FlatBuffersTable(self.data, start)

    def structs(self, field: int, layout: str) -> Iterator[tuple[int, ...]]:
        if (start := self._follow(field)) is not None:
            for position in range(self._read("<I", start)):
                yield struct.unpack_from(layout, self.data, start + 4 + position * struct.calcsize(layout))

    def _follow(self, field: int) -> int | None:
        """Where a field that is a table or a vector starts, if it is present."""
        vtable, entry = self.start - self._read("<i", self.start), 4 + 2 * field
        if entry >= self._read("<H", vtable) or not (offset := self._read("<H", vtable + entry)):
            return None
        return self.start + offset + self._read("<I", self.start + offset)

    def _read(self, layout: str, position: int) -> int:
        return int(struct.unpack_from(layout, self.data, position)[0])
