"""Bounds on memory while reading: batch sizes, and refusing a table that is too wide or too large once unpacked."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem, TooLarge
from gpu_core.machine import usable_cores

T = TypeVar("T")

_THREADS = min(usable_cores(), 4)  # For the columns of one table.
_THREADED_ROWS = 1 << 14
_BYTES_PER_GROUP = 1 << 26  # Large, so that even a wide table has many rows for each call on a column.
_BATCH_CELLS = 1 << 20
_COUNTED_ROWS = 1 << 13
_COUNTED_BYTES = 1 << 30
# A text value takes an offset besides its own bytes.
_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8, "BYTE_ARRAY": 4}
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())

# An empty dict takes as much memory as this many entries of a list.
CONTAINER_VALUES = 8

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def batch_rows(columns: int) -> int:
    """The number of rows in a batch of so many columns.

    Each column of a batch has a fixed cost, so a wide table's batches hold more cells, or time would be quadratic in
    width.
    """
    return max(_BATCH_CELLS // max(columns, 16), min(1024, 8 * _BATCH_CELLS // max(columns, 1)), 1)


def weighted_batch_rows(columns: int, rows: int, size: int) -> int:
    """`batch_rows` for a table of `size` bytes, where a vector or a long text weighs as much as many columns."""
    return batch_rows(max(columns, size // (8 * max(rows, 1))))


def row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join batches into tables that are large enough to be worth a call for each column."""
    group, size = list[pa.RecordBatch](), 0
    for batch in batches:
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _BYTES_PER_GROUP:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)


def map_columns(rows: int, function: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
    """Map a function over columns, on threads if the columns are long.

    Short ones spend their time in Python, where threads only wait in turn.
    """
    if rows < _THREADED_ROWS:
        yield from map(function, *arguments)
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            yield from pool.map(function, *arguments)


class SizeLimits(Protocol):
    """The limits on a table's size that a caller sets."""

    @property
    def max_columns(self) -> int: ...

    @property
    def max_decompressed_bytes(self) -> int: ...

    def stated(self, name: Literal["max_columns", "max_decompressed_bytes"]) -> str:
        """The limit in words, to follow a word such as `over`."""


def check_columns(count: int, limits: SizeLimits | None) -> None:
    if limits and count > limits.max_columns:
        message = f"The data has {count:,} columns, over {limits.stated('max_columns')}. Leave some out."
        raise InvalidInput(Problem(message))


def check_decompressed(size: int, limits: SizeLimits | None) -> None:
    if limits and size > limits.max_decompressed_bytes:
        limit = limits.stated("max_decompressed_bytes")
        raise TooLarge(f"Unpacked, the data takes {size:,} bytes or more, over {limit}. Send fewer rows or columns.")


def check_parquet(source: pa.NativeFile, limits: SizeLimits) -> int:
    """Refuse a Parquet file that is past a limit. Returns its unpacked size if that had to be counted, else 0."""
    metadata = pq.read_metadata(source)
    check_columns(metadata.num_columns, limits)
    fixed = paged = most_text = most_prefixed = 0
    texts, dictionaries = set(), set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for position in range(metadata.num_columns):
            chunk = group.column(position)
            width = _VALUE_BYTES.get(chunk.physical_type) or metadata.schema.column(position).length
            fixed += max(chunk.num_values, group.num_rows) * width
            paged += chunk.total_uncompressed_size
            if chunk.physical_type == "BYTE_ARRAY":
                most_text += chunk.num_values * chunk.total_uncompressed_size
                texts.add(position)
                if chunk.has_dictionary_page:
                    dictionaries.add(position)
                if "DELTA_BYTE_ARRAY" in chunk.encodings:  # Each value may repeat all of the one before it.
                    most_prefixed = max(most_prefixed, chunk.total_uncompressed_size)
    check_decompressed(max(fixed, paged), limits)
    if fixed + most_text <= min(limits.max_decompressed_bytes, _BYTES_PER_GROUP):
        return 0
    # The footer does not say how often a dictionary's long value repeats, so text is counted, still encoded.
    with pq.ParquetFile(source, read_dictionary=sorted(dictionaries), buffer_size=1 << 16, pre_buffer=False) as file:
        size, rows = fixed, min(_COUNTED_ROWS, _COUNTED_BYTES // (most_prefixed + 1) + 1)
        for number in range(metadata.num_row_groups):  # PyArrow 26 cannot join two groups' nested dictionaries.
            for batch in file.reader.iter_batches(rows, [number], sorted(texts), False):
                size += sum(map(decoded_bytes, batch.columns))
                check_decompressed(size, limits)
    return size


def decoded_bytes(values: pa.Array) -> int:
    """The size of an array once every value has a copy of its own, however the array shares or omits them."""
    kind, types = values.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return decoded_bytes(values.storage)
    if types.is_dictionary(kind):
        return int(pc.sum(_value_bytes(values.dictionary).take(values.indices), min_count=0).as_py())
    if types.is_run_end_encoded(kind):
        runs = np.diff(values.run_ends.to_numpy(), prepend=0)
        return int(runs.astype(np.float64) @ _value_bytes(values.values)[: len(runs)].to_numpy())
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        return int(values.sizes.to_numpy().sum(dtype=np.float64)) * _mean_bytes(values.values)
    if kind in _VIEWS:
        return int(pc.sum(_value_bytes(values), min_count=0).as_py())
    if types.is_struct(kind) or types.is_union(kind):
        return sum(decoded_bytes(values.field(position)) for position in range(kind.num_fields))
    if types.is_nested(kind):
        return decoded_bytes(values.values)
    return max(int(values.nbytes), len(values))  # Nulls take no bytes here.


def _value_bytes(values: pa.Array) -> pa.Array:
    """The size of each text. Values of other types are all given the mean."""
    if values.type in _TEXTS:
        return pc.binary_length(values).fill_null(0)
    if values.type in _VIEWS and len(values):  # A view is 16 bytes, and starts with its length.
        lengths = np.frombuffer(values.buffers()[1], np.int32, 4 * len(values), 16 * values.offset)[::4]
        return pc.if_else(values.is_valid(), lengths, 0)
    return pa.repeat(_mean_bytes(values), len(values))


def _mean_bytes(values: pa.Array) -> int:
    return math.ceil(decoded_bytes(values) / len(values)) if len(values) else 0


class JsonSize:
    """Measures a JSON document without parsing it. `add` takes the text in pieces that may be cut anywhere."""

    def __init__(self) -> None:
        self.depth = 0  # of the deepest list or object
        self.values = 0  # with each list and object counted as `CONTAINER_VALUES`
        self.rows = 0  # the most lists or objects side by side, as in `{"rows": [{}, {}]}` or `{"a": {"b": [[], []]}}`
        self._level = 0
        self._in_text = False
        self._backslash = b""
        self._siblings = {3: 0, 4: 0}  # by level, in the parent that is open

    def add(self, piece: bytes) -> None:
        piece = self._backslash + piece
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._backslash = b"\\" if piece.endswith(b"\\") else b""
        signs = np.frombuffer(piece.translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(signs):
            return
        in_text = np.logical_xor.accumulate(signs == ord('"')) ^ self._in_text
        self._in_text = bool(in_text[-1])
        signs = signs[~in_text]
        steps = _STEPS[signs[signs != ord(",")]]
        opened = (self._level + steps.cumsum())[steps > 0]
        self._level += int(steps.sum())
        self.depth = int(opened.max(initial=self.depth))
        self.values += len(signs) - len(steps) + CONTAINER_VALUES * len(opened)
        for level in self._siblings:
            self._count_siblings(opened[(opened == level) | (opened == level - 1)], level)

    def _count_siblings(self, opened: NDArray[np.int64], level: int) -> None:
        parents = np.flatnonzero(opened < level)
        counts = np.diff(parents, prepend=-1 - self._siblings[level], append=len(opened)) - 1
        self.rows, self._siblings[level] = int(counts.max(initial=self.rows)), int(counts[-1])
