"""How large an Arrow IPC file is once decompressed. PyArrow can tell only by decompressing a whole batch.

The metadata are FlatBuffers, and the field numbers here are those of Arrow's File.fbs and Message.fbs.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.ipc

_DICTIONARY_BLOCKS, _BATCH_BLOCKS = 2, 3  # of a Footer
_HEADER = 2  # of a Message
_DATA = 1  # of a DictionaryBatch
_BUFFERS, _COMPRESSION = 2, 3  # of a RecordBatch
_TRAILER_BYTES = 10  # the footer's length, and "ARROW1"


def decompressed_bytes(content: pa.Buffer, *, is_stream: bool) -> int:
    """The sum of the lengths that the compressed buffers state, which is what a reader allocates for them."""
    try:
        messages = pyarrow.ipc.MessageReader.open_stream(content) if is_stream else _listed_messages(content)
        return sum(length for message in messages for length in _stated_lengths(message))
    except (struct.error, IndexError, EOFError) as error:
        raise pa.ArrowInvalid("its metadata point outside the file") from error


def _listed_messages(content: pa.Buffer) -> Iterator[pyarrow.ipc.Message]:
    (length,) = struct.unpack_from("<I", content, content.size - _TRAILER_BYTES)
    footer = _Table.root(content.slice(content.size - _TRAILER_BYTES - length))
    for field in (_DICTIONARY_BLOCKS, _BATCH_BLOCKS):
        for offset, _, _ in footer.structs(field, "<qi4xq"):
            yield pyarrow.ipc.read_message(content.slice(offset))


def _stated_lengths(message: pyarrow.ipc.Message) -> Iterator[int]:
    batch = _Table.root(message.metadata).table(_HEADER)
    if batch and message.type == "dictionary":
        batch = batch.table(_DATA)
    if batch and message.type in ("dictionary", "record batch") and batch.table(_COMPRESSION):
        for offset, length in batch.structs(_BUFFERS, "<qq"):
            if length:  # A buffer that was left uncompressed states -1.
                yield max(length, *struct.unpack_from("<q", message.body, offset))


@dataclass(frozen=True)
class _Table:
    """A FlatBuffers table."""

    data: pa.Buffer
    start: int

    @staticmethod
    def root(data: pa.Buffer) -> "_Table":
        return _Table(data, *struct.unpack_from("<I", data))

    def table(self, field: int) -> "_Table | None":
        start = self._follow(field)
        return None if start is None else _Table(self.data, start)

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
