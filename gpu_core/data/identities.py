"""Row identities: 64-bit hashes that recognise a row in a later, longer or reordered version of its table.

Models record them and the holdout follows them, so changing anything here moves held-out rows into training.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.data.categories import CategoryColumn
from gpu_core.data.cells import as_floats, decoded
from gpu_core.data.table import Table, kind_of
from gpu_core.data.vectors import flattened
from gpu_core.jit import kernel
from gpu_core.randomness import random_bits

if TYPE_CHECKING:
    from gpu_core.plan import Plan

Words = NDArray[np.uint64]

_MISSING = np.uint64(0x7FF8000000000000)
_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


def identity_columns(plan: "Plan") -> tuple[str, ...]:
    """The columns by which a model recognises its training rows: the id column if there is one, else the features."""
    id_column = plan.roles.id_column
    return tuple(column.name for column in plan.columns) if id_column is None else (id_column,)


def is_hashable(dtype: pa.DataType) -> bool:
    return kind_of(dtype.value_type if pa.types.is_dictionary(dtype) else dtype) is not None


def row_identities(table: Table, columns: Iterable[str]) -> Words:
    """For each row, a hash of its values in these columns and of its rank among the rows that equal it there."""
    hashes = row_hashes(table, columns)
    return ranked(hashes, first_equals(hashes))


def row_hashes(table: Table, columns: Iterable[str]) -> Words:
    """For each row, a hash of its values in these columns."""
    hashes = np.zeros(table.num_rows, np.uint64)
    for name in sorted(columns):
        _fold(hashes, _words(table.column(name)))
    return hashes


def _words(column: pa.ChunkedArray) -> Words:
    """A word for each cell that depends on its value, and not on the type that stores it."""
    kind = kind_of(column.type)
    if kind == "embedding":
        return _vector_words(column)
    if kind == "datetime":
        column = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    if kind != "categorical":
        return _number_words(column)
    if pa.types.is_dictionary(column.type):
        return _words(decoded(column))
    categories = CategoryColumn.of(column)
    return _text_words(categories.texts).take(categories.positions)


def _number_words(column: pa.ChunkedArray) -> Words:
    values = as_floats(column) + 0.0  # turns -0.0 into 0.0
    words = values.view(np.uint64)
    words[np.isnan(values)] = _MISSING
    if pa.types.is_integer(column.type) and (np.abs(values) >= 2.0**53).any():
        # Float64 merges neighbouring integers here, so add what it lost: nothing, if a float could hold the value.
        integers = np.asarray(column.fill_null(0))
        kept = np.minimum(integers.astype(np.float64), np.nextafter(float(np.iinfo(integers.dtype).max), 0.0))
        lost = integers.astype(np.uint64) - kept.astype(integers.dtype).astype(np.uint64)
        words += lost * np.uint64(0x9E3779B97F4A7C15)
    return words


def _vector_words(column: pa.ChunkedArray) -> Words:
    lengths, numbers = flattened(column)
    words = _hash_texts((numbers + np.float32(0)).view(np.uint8), np.append(0, np.cumsum(lengths * numbers.itemsize)))
    words[lengths == 0] = _MISSING
    return words


def _text_words(texts: pa.LargeStringArray) -> Words:
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    words = _hash_texts(np.frombuffer(data, np.uint8).copy(), bounds.copy())
    words[bounds[1:] == bounds[:-1]] = _MISSING
    # A code or an id is the same whether a file typed it as a number or as text.
    whole = pc.match_substring_regex(texts, _WHOLE_NUMBER)
    words[np.asarray(whole)] = _number_words(pa.chunked_array([texts.filter(whole).cast(pa.int64())]))
    return words


@kernel
def _fold(hashes: Words, words: Words) -> None:
    for row in range(len(hashes)):
        hashes[row] = random_bits(hashes[row], words[row])


@kernel
def _hash_texts(data: NDArray[np.uint8], bounds: NDArray[np.int64]) -> Words:
    words = np.zeros(len(bounds) - 1, np.uint64)
    for text in range(len(words)):
        for position in range(bounds[text], bounds[text + 1]):
            words[text] = random_bits(words[text], data[position])
    return words


@kernel
def first_equals(hashes: Words) -> NDArray[np.int64]:
    """For each row, the first that has the same hash. An open-addressing table holds those first rows."""
    size = 2 * len(hashes) + 1
    slots = np.full(size, -1, np.int64)
    firsts = np.empty(len(hashes), np.int64)
    for row in range(len(hashes)):
        slot = np.int64(hashes[row] >> np.uint64(1)) % size
        while slots[slot] >= 0 and hashes[slots[slot]] != hashes[row]:
            slot = (slot + 1) % size
        if slots[slot] < 0:
            slots[slot] = row
        firsts[row] = slots[slot]
    return firsts


@kernel
def ranked(hashes: Words, firsts: NDArray[np.int64]) -> Words:
    """Each hash combined with the number of earlier rows that have it. `firsts` are their `first_equals`."""
    counts = np.zeros(len(hashes), np.uint64)
    identities = np.empty(len(hashes), np.uint64)
    for row in range(len(hashes)):
        identities[row] = random_bits(hashes[row], counts[firsts[row]])
        counts[firsts[row]] += np.uint64(1)
    return identities
