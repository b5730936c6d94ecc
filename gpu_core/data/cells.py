"""Reading a column's cells as numbers, and naming the ones that cannot be used."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.data.table import Rows
from gpu_core.errors import Problem

# Squares and sums of targets, weights and baselines up to this size stay finite.
LARGEST = 1e38
_ROWS_NAMED = 5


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
    """Name the first few rows at which `bad` holds, by their numbers in the user's table."""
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
