"""Tables in memory: pandas and Polars frames, Arrow tables, arrays, dicts of columns and lists of rows.

A list of dicts is read as JSON Lines is, so its strings are typed by what they spell. The others keep their types, as
a Parquet file does.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.columns.words import TRUE_FALSE_WORDS, YES_NO_WORDS
from gpu_core.tables.formats.cells import CellTypes, as_text, plain_cells
from gpu_core.tables.formats.grid import refuse_repeated_names
from gpu_core.tables.matching import match_names
from gpu_core.tables.read_options import ReadOptions, SettableType
from gpu_core.tables.table import OpenTable
from gpu_core.tables.unicode import composed

Expected = Mapping[str, SettableType | None]  # The columns that a caller will ask for, with any type that they need.
Records = Sequence[Mapping[Any, Any]]

_BOOLEANS = TRUE_FALSE_WORDS | YES_NO_WORDS


def open_in_memory(
    data: object, options: ReadOptions, expected: Expected, *, only_expected: bool, untrimmed: Collection[str] = ()
) -> OpenTable:
    """Open a table in memory. With `only_expected`, the columns that are not `expected` may be left out.

    The text of records is trimmed, except in the `untrimmed` columns.
    """
    problems: list[Problem] = []
    if is_records(data):
        table, texts = _table_of_cells(
            _expected_cells(data, expected, problems) if only_expected else _cells(data), expected, untrimmed
        )
    else:
        table = arrow_table(data, expected, only_expected=only_expected)
        is_text = isinstance(data, np.ndarray) and data.dtype.kind == "U"  # NumPy has made text of its numbers too.
        texts = set(table.column_names if is_text else ())
    names = list(map(composed, table.column_names))
    refuse_repeated_names(name for name in names if name in expected or not only_expected)
    opened = OpenTable.of(table.rename_columns(names), options)
    return replace(opened, text_columns=frozenset(map(composed, texts)), problems=problems)


def is_records(data: object) -> TypeGuard[Records]:
    return isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)


def is_single_value(value: object) -> bool:
    """Whether a dict's value is one cell, and not a column."""
    return isinstance(value, str) or not hasattr(value, "__len__")


def arrow_table(data: Any, expected: Collection[str] = (), *, only_expected: bool = False) -> pa.Table:
    """Convert a frame, an array, a dict of columns or a list of rows to an Arrow table.

    Each column is named by the text of its label, and an array's by their index. A pandas index is no column, unless
    its name is `expected`.
    """
    if isinstance(data, pa.Table):
        table = data
    elif (columns := _labelled_columns(data, expected)) is None:
        table = pa.table(data)
    else:
        if only_expected:  # The others are not worth converting.
            wanted = set(match_names(expected, [name for name, _ in columns]).values())
            columns = [(name, values) for name, values in columns if name in wanted] or columns
        arrays = [_arrow_column(values) for _, values in columns]
        if len(lengths := sorted(set(map(len, arrays)))) > 1:
            raise InvalidInput(Problem(f"The columns have from {lengths[0]} to {lengths[-1]} rows; all need as many."))
        table = pa.Table.from_arrays(arrays, [name for name, _ in columns])
    for position, kind in enumerate(table.schema.types):
        # Polars hands its text over as views, which few of Arrow's functions take.
        is_dictionary = pa.types.is_dictionary(kind)
        if pa.types.is_string_view(kind.value_type if is_dictionary else kind):
            plain = pa.dictionary(kind.index_type, pa.large_string()) if is_dictionary else pa.large_string()
            table = table.set_column(position, table.column_names[position], table.column(position).cast(plain))
    return table


def _arrow_column(values: Any) -> pa.Array | pa.ChunkedArray:
    """Convert a column by Arrow's own rules where those keep every value, and else one cell at a time."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if getattr(values, "ndim", 1) == 2:
        values = list(values)  # A matrix is a vector for each row.
    elif isinstance(values, Mapping):  # By row label, as from a frame's `to_dict`.
        values = list(values.values())
    elif hasattr(values, "sparse"):
        values = values.sparse.to_dense()
    with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        array = pa.array(values, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        # Among Python's dates Arrow would cut times off or take numbers for dates, and pandas' own types hold codes.
        is_mixed = pa.types.is_temporal(kind) and str(getattr(values, "dtype", "object")) == "object"
        if not (is_mixed or isinstance(kind, pa.ExtensionType)):
            return array
    cells, kinds = plain_cells(values), CellTypes()
    kinds.add(cells)
    return kinds.array(cells)


def _labelled_columns(data: Any, expected: Collection[str]) -> list[tuple[str, Any]] | None:
    """Each column's name and values, or None for data that Arrow takes as it is."""
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        indexes = [name for name in data.index.names if name in expected and name not in data.columns]
        items = [*data.items(), *((name, data.index.get_level_values(name)) for name in indexes)]
    elif isinstance(data, Mapping):
        if any(map(is_single_value, data.values())):
            raise TypeError("A dict holds a list of values for each column. Put a single row in a list: [row].")
        items = list(data.items())
    elif isinstance(data, np.ndarray) and data.dtype.names:
        items = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, np.ndarray | list | tuple):
        array = np.asarray(data) if isinstance(data, np.ndarray) else np.array(data, object)
        if array.ndim != 2:
            raise TypeError(f"An array needs rows and columns, but this one has the shape {array.shape}.")
        items = list(enumerate(array.T))
    elif hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", "..")) == 2:
        return None
    else:
        raise TypeError(
            "Data needs named or numbered columns: the path of a file, a pandas or Polars DataFrame, an Arrow table, "
            f"an array, a dict of columns or a list of dicts. This is a {type(data).__name__}."
        )
    return [(str(label), values) for label, values in items]


def _cells(rows: Records) -> dict[str, list[Any]]:
    """The cells of the records, by column. A key that a row lacks is missing there."""
    labels = dict.fromkeys(label for row in rows for label in row)
    return {str(label): plain_cells(row.get(label) for row in rows) for label in labels}


def _expected_cells(rows: Records, expected: Expected, problems: list[Problem]) -> dict[str, list[Any]]:
    """The cells of the expected columns. What is wrong with them is added to `problems`.

    Each row must have every column, since a key that is misspelt would else be scored as missing.
    """
    labels: dict[tuple[Any, ...], dict[str, Any]] = {}  # For each set of keys, what it calls the columns.
    for keys in set(map(tuple, rows)):
        by_text = {str(key): key for key in keys}
        labels[keys] = {name: by_text[found] for name, found in match_names(expected, list(by_text)).items()}
    labelled, columns = [(row, labels[tuple(row)]) for row in rows], {}
    for name, wanted in expected.items():
        cells = columns[name] = plain_cells(row[own[name]] if name in own else None for row, own in labelled)
        if any(name not in own for own in labels.values()):
            row = next(number for number, (_, own) in enumerate(labelled, 1) if name not in own)
            message = f"Row {row} has no {name!r}, which the model needs. Send null for a missing value."
            problems.append(Problem(message, column=name, row=row))
        elif wanted != "embedding" and not {list, dict}.isdisjoint(map(type, cells)):
            row = next(number for number, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
            message = f"Column {name!r} needs a single value, but row {row} holds a list or an object."
            problems.append(Problem(message, column=name, row=row, value=as_text(cells[row - 1])))
            columns[name] = [None] * len(rows)
    return columns


def _table_of_cells(
    columns: Mapping[str, list[Any]], expected: Expected, untrimmed: Collection[str]
) -> tuple[pa.Table, set[str]]:
    """The table, and those of its columns that are text."""
    arrays, texts = {}, set()
    for name, cells in columns.items():
        kinds = CellTypes()
        kinds.add(cells)
        if kinds.is_text:
            texts.add(name)
            cells = list(map(_as_unambiguous_text, cells)) if expected.get(name) == "numeric" else cells
        arrays[name] = pa.array(cells) if name in untrimmed and kinds.kinds == {str} else kinds.array(cells)
    return pa.table(arrays), texts


def _as_unambiguous_text(cell: Any) -> Any:
    """A number or a boolean as text that means the same under either decimal mark: 2.5 is `25e-1`."""
    cell = _BOOLEANS.get(cell.strip().lower(), cell) if isinstance(cell, str) else cell
    if isinstance(cell, float) and np.isfinite(cell):
        sign, digits, exponent = Decimal(repr(cell)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return str(int(cell)) if isinstance(cell, int) else cell
