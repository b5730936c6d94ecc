"""Finds the rows that are copies of one another, and tells them from rows that repeat by nature.

A copy on the other side of a split would be scored as if it were new. But in a table of a few categories equal rows
are separate observations, and keeping them together would hide whole cases from training.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.groups import Longs, group_numbers
from gpu_core.data.identities import Words, first_equals, ranked, row_hashes
from gpu_core.data.raw_values import booleans_as_digits
from gpu_core.data.roles import Roles
from gpu_core.data.table import Rows, Table

_CHANCE_SHARE = 0.1  # If chance explains this share of the rows or of the copies, rows repeat by nature.
_TELLING_SHARE = 0.01  # Fewer chance copies than this share of the rows say nothing about the table.
_FEW_DISTINCT = 50  # So few distinct rows, kept whole, could not be split in the proportion that was asked for.


class Copies:
    """Compares a table's rows in some columns, when first asked. Only `rows` decide whether they repeat by nature."""

    def __init__(self, rows: Rows, columns: Sequence[str], roles: Roles) -> None:
        self._rows, self._columns, self._roles = rows, columns, roles

    @cached_property
    def identities(self) -> Words:
        """For each row of the table. Equal rows differ by their rank, and yes and no are 1 and 0."""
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
    def _hashes(self) -> Words:
        return value_hashes(self._rows.table, self._columns)

    @cached_property
    def _firsts(self) -> Longs:
        """For each of `rows`, the position among them of the first that equals it."""
        return self.first_equals if self._rows.indices is None else first_equals(self._hashes[self._rows.indices])

    def _labels_disagree(self) -> bool:
        """A true copy has its original's label. Rows that are equal by chance often have not."""
        labels = row_hashes(self._rows.table, self._roles.targets)[self._rows.numbers()]
        disagreeing = np.count_nonzero(labels != labels[self._firsts])
        if not disagreeing:
            return False
        by_chance = disagreeing / (1 - _collision_probability(labels))
        copies = np.count_nonzero(self._firsts != np.arange(len(labels)))
        return bool(by_chance >= max(_CHANCE_SHARE * copies, _TELLING_SHARE * len(labels)))

    def _columns_collide(self) -> bool:
        """Whether independent columns with these values would often give equal rows. Ids are not equal by chance."""
        expected_copies = float(len(self._rows))
        for name in self._columns:
            expected_copies *= _collision_probability(row_hashes(self._rows.table, [name])[self._rows.numbers()])
            if expected_copies < _CHANCE_SHARE or name == self._roles.id_column:
                return False
        return True


def value_hashes(table: Table, columns: Sequence[str]) -> Words:
    """For each row, a hash of its values in these columns, which is the same however yes and no are stored."""
    return row_hashes(_EitherSpelling(table), columns)


class _EitherSpelling:
    """The table with its booleans as 1 and 0, as a job reads a column of yes and no."""

    def __init__(self, table: Table) -> None:
        self._table, self.schema, self.num_rows = table, table.schema, table.num_rows

    def column(self, name: str, /) -> pa.ChunkedArray:
        column = self._table.column(name)
        return booleans_as_digits(
            column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        )


def _collision_probability(values: Words | Longs) -> float:
    """The chance that two of the values, drawn without replacement, are equal."""
    counts = np.asarray(pc.value_counts(values).field("counts"))
    return int(counts @ (counts - 1)) / (len(values) * (len(values) - 1))
