"""Categories are told apart by their canonical text, so a level does not depend on the type it travelled in.

2, 2.0, " 2" and "2.0" are the level "2", while "007" stays "007". Null, NaN and the empty string are the missing
level, whose text is empty; the word "nan" is a level like any other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.jit import kernel, row_function

Offsets = NDArray[np.int64]
Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class CategoryColumn:
    """Row r has the canonical text `texts[positions[r]]`. Every text occurs, and some may be listed twice."""

    texts: pa.LargeStringArray
    positions: NDArray[np.int32]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "CategoryColumn":
        encoded = column.dictionary_encode(null_encoding="encode")
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        return cls(_canonical_texts(encoded.dictionary), encoded.indices.to_numpy())

    def __getitem__(self, rows: slice) -> "CategoryColumn":
        used, positions = np.unique(self.positions[rows], return_inverse=True)
        return CategoryColumn(self.texts.take(used), positions.astype(np.int32))


@dataclass(frozen=True)
class Levels:
    """Distinct canonical texts, sorted by their UTF-8 bytes. A level's code is its position."""

    texts: pa.LargeStringArray

    @classmethod
    def of(cls, column: CategoryColumn) -> "Levels":
        return cls(column.texts.unique().sort())

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def buffers(self) -> tuple[Offsets, Bytes]:
        """Level k is `data[offsets[k] : offsets[k + 1]]`."""
        return _buffers(self.texts)

    def encode(self, column: CategoryColumn) -> NDArray[np.uint32]:
        """Each row's code, which for a text that is not a level is the number of levels."""
        return _find_texts(*self.buffers, *_buffers(column.texts)).take(column.positions)


def _canonical_texts(values: pa.Array) -> pa.LargeStringArray:
    texts = values.cast(pa.large_string())
    if pa.types.is_floating(values.type):
        # Arrow writes a large whole number with an exponent, which no integer's text has.
        numbers = np.asarray(values.to_numpy(zero_copy_only=False), np.float64)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole)
        texts = pc.if_else(pa.array(np.isnan(numbers)), None, pc.coalesce(integers.cast(pa.large_string()), texts))
    elif pa.types.is_decimal(values.type):
        texts = pc.replace_substring_regex(texts, r"(\.\d+?)0+$", r"\1")
    if texts.null_count:
        texts = texts.fill_null("")
    texts = pc.utf8_trim_whitespace(texts)
    # Compiling the pattern takes longer than scoring a row, and few columns need it.
    if b".0" in texts.buffers()[2].to_pybytes():
        texts = pc.replace_substring_regex(texts, r"^(0|-?[1-9]\d*)\.0+$", r"\1")
    return texts


def _buffers(texts: pa.LargeStringArray) -> tuple[Offsets, Bytes]:
    _, offsets, data = texts.buffers()
    # Always read-only, or Numba would compile the search again for each mix of read-only and writable buffers.
    return (
        np.frombuffer(memoryview(offsets).toreadonly(), np.int64, len(texts) + 1, 8 * texts.offset),
        np.frombuffer(memoryview(data).toreadonly(), np.uint8),
    )


@row_function
def _compare(left: Bytes, left_start: int, left_end: int, right: Bytes, right_start: int, right_end: int) -> int:
    """Negative, zero or positive as the left text sorts before, with or after the right."""
    for step in range(min(left_end - left_start, right_end - right_start)):
        if left[left_start + step] != right[right_start + step]:
            return -1 if left[left_start + step] < right[right_start + step] else 1
    return (left_end - left_start) - (right_end - right_start)


@kernel
def _find_texts(level_offsets: Offsets, level_data: Bytes, offsets: Offsets, data: Bytes) -> NDArray[np.uint32]:
    """Each text's position among the sorted levels, or their number if it is absent.

    Arrow's own look-up would hash all the levels on every call, even to score one row.
    """
    level_count = len(level_offsets) - 1
    codes = np.empty(len(offsets) - 1, np.uint32)
    for text in range(len(codes)):
        codes[text] = level_count
        low, high = 0, level_count
        while low < high:
            level = (low + high) // 2
            start, end = level_offsets[level], level_offsets[level + 1]
            order = _compare(level_data, start, end, data, offsets[text], offsets[text + 1])
            if order == 0:
                codes[text] = level
                break
            low, high = (level + 1, high) if order < 0 else (low, level)
    return codes
