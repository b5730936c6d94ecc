"""From an uploaded file to a typed table, with a warning for everything that was left out or is in doubt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.column_types import SettableType, convert, guess, normalize, type_of
from app.datasets.digest import digest_of
from app.datasets.doubts import doubt_about
from app.datasets.files import DataFile
from app.datasets.schemas import Column
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest


@dataclass(frozen=True)
class TypedTable:
    table: pa.Table
    warnings: list[str]

    @cached_property
    def digest(self) -> str:
        return digest_of(self.table)

    def summarize(self) -> list[Column]:
        return [_summarize(name, self.table[name]) for name in self.table.column_names]


def type_table(file: DataFile, chosen: Mapping[str, SettableType], inherited: Mapping[str, SettableType]) -> TypedTable:
    """A column's type is the one chosen for this upload, else the last version's, else what its values say."""
    table, warnings = _named_columns(file.table)
    problems = [
        Problem(f"The file has no column {name!r}.{suggest(name, table.column_names)}", "column_types", name)
        for name in chosen
        if name not in table.column_names
    ]
    columns = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        column = normalize(values)
        if wanted := chosen.get(name) or inherited.get(name):
            try:
                column = convert(name, column, wanted)
            except InvalidInput as error:
                origin = "" if name in chosen else " The type is the last version's; `column_types` can change it."
                problems += [replace(problem, message=problem.message + origin) for problem in error.problems]
        elif file.is_text:
            column = guess(column)
            if type_of(column) == "categorical" and (doubt := doubt_about(name, column)):
                warnings.append(doubt)
        columns[name] = column
    if problems:
        raise InvalidInput(*problems)
    typed = pa.table(columns)
    if file.is_text:
        warnings += _header_doubts(table)
        empty = file.empty_rows()
        if count := pc.sum(empty).as_py():
            typed = typed.filter(pc.invert(empty))
            warnings.append(f"Rows with every cell empty were left out: {count}.")
    if not typed.num_rows:
        raise InvalidInput(Problem("The file names its columns but has no rows."))
    return TypedTable(typed, warnings)


def _named_columns(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """Leave out the unnamed row index that pandas and R write first, and a spreadsheet's empty columns."""
    kept, warnings = [], []
    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if name:
            kept.append(position)
        elif column.null_count == len(column):
            warnings.append(f"Column {position + 1} has no name and no values, so it was left out.")
        elif position == 0:
            warnings.append("The first column has no name, so it was taken for a row index and left out.")
        else:
            message = f"Column {position + 1} has no name. The first line must name every column, with no title above."
            raise InvalidInput(Problem(message))
    if not kept:
        raise InvalidInput(Problem("The file has no named column. Its first line must name the columns."))
    return table.select(kept), warnings


def _header_doubts(table: pa.Table) -> list[str]:
    numbers = [name for name in table.column_names if re.fullmatch(r"-?\d+\.\d+", name)]
    return [f"A column is named {name!r}. If the file has no line of column names, add one." for name in numbers[:1]]


def _summarize(name: str, column: pa.ChunkedArray) -> Column:
    kind = type_of(column)
    if kind == "embedding":
        return Column(name=name, type=kind, missing=column.null_count, distinct=None)
    present = column.filter(pc.invert(pc.is_null(column, nan_is_null=True)))
    return Column(name=name, type=kind, missing=len(column) - len(present), distinct=_count_distinct(present))


def _count_distinct(values: pa.ChunkedArray) -> int:
    if pa.types.is_floating(values.type) and len(values):
        # Floats are mostly distinct, and then sorting is several times faster than hashing.
        ordered = np.sort(values.to_numpy())
        return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    return int(pc.count_distinct(values).as_py())
