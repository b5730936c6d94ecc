"""Row identities: 64-bit hashes that recognise a row in a later, longer or reordered version of its table.

The same hashes find the copies of a row within one table. Models record identities and the holdout follows them, so
changing anything here moves held-out rows into training.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.arrays import Hashes, Longs
from gpu_core.dataset.groups import group_numbers
from gpu_core.dataset.roles import Roles
from gpu_core.features.categories import CategoryColumn
from gpu_core.features.raw_values import booleans_as_digits
from gpu_core.features.vectors import flatten_vectors
from gpu_core.jit import kernel
from gpu_core.randomness import random_bits
from gpu_core.tables.rows import Rows, Table, as_floats, decoded, kind_of

_MISSING = np.uint64(0x7FF8000000000000)
_WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"

_CHANCE_SHARE = 0.1  # If chance explains this share of the rows or of the copies, rows repeat by nature.
_SIGNIFICANT_SHARE = 0.01  # Fewer chance copies than this share of the rows say nothing about the table.
_FEW_DISTINCT = 50  # So few distinct rows, kept whole, could not be split in the proportion that was asked for.


def row_identities(table: Table, columns: Iterable[str]) -> Hashes:
    """For each row, a hash of its values in these columns and of its rank among the rows that equal it there."""
    hashes = row_hashes(table, columns)
    return ranked(hashes, first_equals(hashes))


def value_hashes(table: Table, columns: Sequence[str]) -> Hashes:
    """For each row, a hash of its values in these columns, which is the same however yes and no are stored."""
    return row_hashes(_BooleansAsDigits(table), columns)


def row_hashes(table: Table, columns: Iterable[str]) -> Hashes:
    """For each row, a hash of its values in these columns."""
    hashes = np.zeros(table.num_rows, np.uint64)
    for name in sorted(columns):
        _mix_into(hashes, _words(table.column(name)))
    return hashes


def is_hashable(dtype: pa.DataType) -> bool:
    return kind_of(dtype.value_type if pa.types.is_dictionary(dtype) else dtype) is not None


class Copies:
    """Finds the rows that are copies of one another, and tells them from rows that repeat by nature.

    A copy on the other side of a split would be scored as if it were new. But in a table of a few categories equal rows
    are separate observations, and keeping them together would hide whole cases from training.

    All the table's rows are compared in `columns`, when first asked. Only `rows` decide whether they repeat by nature.
    """

    def __init__(self, rows: Rows, columns: Sequence[str], roles: Roles) -> None:
        self._rows, self._columns, self._roles = rows, columns, roles

    @cached_property
    def identities(self) -> Hashes:
        """The identity of each row of the table. Equal rows differ by their rank, and yes and no are 1 and 0."""
        return ranked(self._hashes, self.first_equals)

    @cached_property
    def first_equals(self) -> Longs:
        """For each row of the table, the first that equals it."""
        return first_equals(self._hashes)

    @cached_property
    def first_copies(self) -> Longs:
        """For each row of the table, its first copy. Where rows repeat by nature, that is the row itself."""
        return np.arange(self._rows.table.num_rows) if self.repeat_by_nature else self.first_equals

    @cached_property
    def repeated_share(self) -> float:
        """The share of `rows` that equal another."""
        return float(np.mean(np.bincount(self._firsts)[self._firsts] > 1))

    @cached_property
    def repeat_by_nature(self) -> bool:
        """Whether equal rows are separate observations, rather than copies."""
        if not self.repeated_share:
            return False
        has_few_distinct = _collision_probability(self._firsts) >= 1 / _FEW_DISTINCT
        return has_few_distinct or self._labels_disagree() or self._columns_collide()

    def units(self, rows: Rows) -> Longs:
        """Number what a split may not divide, in order of appearance: groups, or else rows with their copies."""
        if self._roles.group_id is not None:
            return group_numbers(rows.column(self._roles.group_id))
        firsts = first_equals(self._hashes[rows.numbers()]) if self._has_copies else np.arange(len(rows))
        numbers: Longs = np.cumsum(firsts == np.arange(len(rows))) - 1
        return numbers[firsts]

    @property
    def _has_copies(self) -> bool:
        return bool(self.repeated_share) and not self.repeat_by_nature

    @cached_property
    def _hashes(self) -> Hashes:
        return value_hashes(self._rows.table, self._columns)

    @cached_property
    def _firsts(self) -> Longs:
        """For each of `rows`, the position among them of the first that equals it."""
        return self.first_equals if self._rows.indices is None else first_equals(self._hashes[self._rows.indices])

    def _labels_disagree(self) -> bool:
        """Whether equal rows often differ in their label, which a true copy never does."""
        labels = row_hashes(self._rows.table, self._roles.targets)[self._rows.numbers()]
        disagreeing = np.count_nonzero(labels != labels[self._firsts])
        if not disagreeing:
            return False
        by_chance = disagreeing / (1 - _collision_probability(labels))
        copies = np.count_nonzero(self._firsts != np.arange(len(labels)))
        return bool(by_chance >= max(_CHANCE_SHARE * copies, _SIGNIFICANT_SHARE * len(labels)))

    def _columns_collide(self) -> bool:
        """Whether independent columns with these values would often give equal rows. Ids are not equal by chance."""
        expected_copies = float(len(self._rows))
        for name in self._columns:
            expected_copies *= _collision_probability(row_hashes(self._rows.table, [name])[self._rows.numbers()])
            if expected_copies < _CHANCE_SHARE or name == self._roles.id_column:
                return False
        return True


def _collision_probability(values: Hashes | Longs) -> float:
    """The chance that two of the values, drawn without replacement, are equal."""
    counts = np.asarray(pc.value_counts(values).field("counts"))
    return int(counts @ (counts - 1)) / (len(values) * (len(values) - 1))


class _BooleansAsDigits:
    """The table with its booleans as 1 and 0, as a job reads a column of yes and no."""

    def __init__(self, table: Table) -> None:
        self._table, self.schema, self.num_rows = table, table.schema, table.num_rows

    def column(self, name: str, /) -> pa.ChunkedArray:
        column = self._table.column(name)
        return booleans_as_digits(
            column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        )


def _words(column: pa.ChunkedArray) -> Hashes:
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


def _number_words(column: pa.ChunkedArray) -> Hashes:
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


def _vector_words(column: pa.ChunkedArray) -> Hashes:
    lengths, numbers = flatten_vectors(column)
    words = _hash_texts((numbers + np.float32(0)).view(np.uint8), np.append(0, np.cumsum(lengths * numbers.itemsize)))
    words[lengths == 0] = _MISSING
    return words


def _text_words(texts: pa.LargeStringArray) -> Hashes:
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    words = _hash_texts(np.frombuffer(data, np.uint8).copy(), bounds.copy())
    words[bounds[1:] == bounds[:-1]] = _MISSING
    # A code or an id is the same whether a file typed it as a number or as text.
    whole = pc.match_substring_regex(texts, _WHOLE_NUMBER)
    words[np.asarray(whole)] = _number_words(pa.chunked_array([texts.filter(whole).cast(pa.int64())]))
    return words


@kernel
def _mix_into(hashes: Hashes, words: Hashes) -> None:
    for row in range(len(hashes)):
        hashes[row] = random_bits(hashes[row], words[row])


@kernel
def _hash_texts(data: NDArray[np.uint8], bounds: NDArray[np.int64]) -> Hashes:
    words = np.zeros(len(bounds) - 1, np.uint64)
    for text in range(len(words)):
        for position in range(bounds[text], bounds[text + 1]):
            words[text] = random_bits(words[text], data[position])
    return words


@kernel
def first_equals(hashes: Hashes) -> NDArray[np.int64]:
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
def ranked(hashes: Hashes, firsts: NDArray[np.int64]) -> Hashes:
    """Each hash combined with the number of earlier rows that have it. `firsts` are their `first_equals`."""
    counts = np.zeros(len(hashes), np.uint64)
    identities = np.empty(len(hashes), np.uint64)
    for row in range(len(hashes)):
        identities[row] = random_bits(hashes[row], counts[firsts[row]])
        counts[firsts[row]] += np.uint64(1)
    return identities
