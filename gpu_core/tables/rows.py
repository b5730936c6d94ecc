"""A typed table as the engine reads it: selections of its rows, the kinds of its columns, and cells as numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.errors import Problem

Mask = NDArray[np.bool_]
ColumnKind = Literal["numeric", "categorical", "datetime", "text", "embedding"]
# Trees split on what feature estimators compute from these.
ESTIMATED_KINDS = ("text", "embedding")

# Squares and sums of targets, weights and baselines up to this size stay finite.
LARGEST = 1e38
_ROWS_NAMED = 5


class Table(Protocol):
    """A `pyarrow.Table`, or a lazy reader that looks like one. The engine reads a column at a time and keeps none."""

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def num_rows(self) -> int: ...

    def column(self, name: str, /) -> pa.ChunkedArray: ...


class LazyTable(ABC):
    """A table that can read a range of a column's rows more cheaply than the whole column."""

    schema: pa.Schema
    num_rows: int

    def column(self, name: str, /) -> pa.ChunkedArray:
        return self.column_run(name, 0, self.num_rows)

    @abstractmethod
    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        """The column's rows from `start` up to `stop`."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table, in some order. With no `indices`, all of them as they stand."""

    table: Table
    indices: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return self.table.num_rows if self.indices is None else len(self.indices)

    def column(self, name: str) -> pa.ChunkedArray:
        if self.indices is None:
            return self.table.column(name)
        table, (start, stop) = self.table, self._run
        # Even in memory it pays to cut first, since `take` joins all the chunks that it is given.
        run = table.column_run(name, start, stop) if isinstance(table, LazyTable) else table.column(name)[start:stop]
        return run.take(self.indices - start if start else self.indices)

    @cached_property
    def _run(self) -> tuple[int, int]:
        """The smallest range of the table's rows that holds all of these."""
        indices = self.indices
        assert indices is not None
        return (int(indices.min()), int(indices.max()) + 1) if len(indices) else (0, 0)

    def take(self, order: NDArray[np.integer]) -> "Rows":
        """The rows at these positions among ours."""
        return Rows(self.table, order.astype(np.int64) if self.indices is None else self.indices[order])

    def without(self, left_out: Mask | None) -> "Rows":
        """All but the rows that are marked. The mask has an entry for each row of the table."""
        return self if left_out is None else self.take(np.flatnonzero(~left_out[self.numbers()]))

    def numbers(self) -> NDArray[np.int64]:
        """Each row's position in the table, from 0."""
        return np.arange(len(self), dtype=np.int64) if self.indices is None else self.indices


@dataclass(frozen=True)
class InputColumn:
    """A column that the model reads."""

    name: str
    kind: ColumnKind
    length: int = 0  # of an embedding's vectors; 0 if it had none


def kind_of(dtype: pa.DataType) -> ColumnKind | None:
    """The kind of feature that an Arrow type makes, or None if it makes none. Only an option makes text."""
    types = pa.types
    if types.is_list(dtype) or types.is_large_list(dtype) or types.is_fixed_size_list(dtype):
        return "embedding" if kind_of(dtype.value_type) == "numeric" else None
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_dictionary(dtype):
        return "categorical"
    if types.is_date(dtype) or types.is_timestamp(dtype):
        return "datetime"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    return "numeric" if any(test(dtype) for test in numeric) else None


def as_floats(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """A numeric column, with NaN where it is missing. The array may be read-only."""
    return np.asarray(column.cast(pa.float64(), safe=False))


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that Arrow can compare and count: no dictionary, decimal or narrow float."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    inexact = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    return column.cast(pa.float64()) if inexact else column


def blanks(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Which cells are null, NaN or nothing but white space."""
    column = decoded(column)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))
    return np.asarray(column.is_null(nan_is_null=True), dtype=np.bool_)


def cell_problems(rows: Rows, name: str, bad: NDArray[np.bool_], rule: str, where: str = "") -> list[Problem]:
    """A problem for each of the first few rows at which `bad` holds, by their numbers in the user's table."""
    positions = np.flatnonzero(bad)
    if not len(positions):
        return []
    named = rows.take(positions[:_ROWS_NAMED])
    problems = []
    for number, value in zip(named.numbers().tolist(), named.column(name).to_pylist(), strict=True):
        shown = "blank" if value is None else repr(value)
        message = f"Row {number + 1} of column {name!r}{where} is {shown}, but {rule}."
        problems.append(Problem(message, column=name, row=number + 1, value=value))
    if len(positions) > _ROWS_NAMED:
        problems.append(Problem(f"In all, {len(positions)} rows of {name!r}{where} break that rule.", column=name))
    return problems
