"""From rows to the model's table. The model's columns decide the types, so a row reads alike in any batch."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.table import ColumnKind, InputColumn
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.model import Model
from gpu_core.spelling import suggest
from gpu_core.tables.columns.numbers import spell_as_numbers
from gpu_core.tables.columns.rereading import read_lone_cells
from gpu_core.tables.columns.vectors import VECTOR, without_empty
from gpu_core.tables.columns.words import ANSWER_WORDS, TRUTH_WORDS, without_words
from gpu_core.tables.formats.cells import is_vector
from gpu_core.tables.spellings import DecimalMark, Spellings

_TRUTHS = TRUTH_WORDS | ANSWER_WORDS
_NEEDED = "the model needs"


class Batch(Protocol):
    """Consecutive rows of a request. Its errors count rows from the batch's start."""

    def read(self, column: InputColumn) -> pa.Array:
        """A column that the model needs, as the kind that it needs."""

    def decimal_mark(self, name: str) -> DecimalMark:
        """The mark to try first on a column that was read as text."""

    def copy(self, name: str) -> pa.ChunkedArray:
        """A column that goes to the output as it came."""


def input_columns(model: Model) -> list[InputColumn]:
    return [*model.columns, *(InputColumn(name, "numeric") for name in model.baseline)]


def read_inputs(model: Model, trained_on: Mapping[str, ColumnKind], batch: Batch) -> pa.Table:
    columns, problems = {}, list[Problem]()
    for column in input_columns(model):
        try:
            values = batch.read(column)
            if column.kind == "categorical" and trained_on[column.name] == "numeric" and values.type == pa.string():
                # `cat_features` made levels of what the upload read as numbers.
                values = spell_as_numbers(values, batch.decimal_mark(column.name))
            columns[column.name] = values
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(*problems)
    return pa.table(columns)


@dataclass(frozen=True)
class TableBatch:
    table: pa.Table
    typed: Mapping[str, pa.Array]  # The model's columns.
    marks: Mapping[str, DecimalMark]

    def read(self, column: InputColumn) -> pa.Array:
        return self.typed[column.name]

    def decimal_mark(self, name: str) -> DecimalMark:
        return self.marks.get(name, ".")

    def copy(self, name: str) -> pa.ChunkedArray:
        if self.table.schema.get_field_index(name) < 0:
            raise InvalidInput(absent_column(name, self.table.column_names, "`keep` names"))
        return self.table[name]


def absent_column(name: str, names: Sequence[str], wanted_by: str) -> Problem:
    return Problem(f"The data has no column {name!r}, which {wanted_by}.{suggest(name, names)}", column=name)


@dataclass(frozen=True)
class JsonBatch:
    rows: Sequence[Mapping[str, Any]]
    kept_types: Mapping[str, pa.DataType]  # Settled for the whole request, because Parquet has one type for a column.
    spellings: Spellings

    def read(self, column: InputColumn) -> pa.Array:
        if column.kind == "embedding":
            return self._vectors(column.name)
        values = [_single(cell, column.name, row) for row, cell in enumerate(self._cells(column.name, _NEEDED), 1)]
        if column.kind == "numeric":
            values = [_truth_as_number(value) for value in values]
            if not any(isinstance(value, str) for value in values):
                numbers = pa.array([None if value is None else _number(value) for value in values], pa.float64())
                return without_words(numbers, self.spellings.missing_values)
        texts = pa.array([_text(value) for value in values], pa.string())
        return read_lone_cells(column.name, texts, column.kind, self.spellings)

    def decimal_mark(self, name: str) -> DecimalMark:
        return "."

    def copy(self, name: str) -> pa.ChunkedArray:
        values, kind = self._cells(name, "`keep` names"), self.kept_types[name]
        return pa.chunked_array([[_text(value) for value in values] if kind == pa.string() else values], kind)

    def _vectors(self, name: str) -> pa.Array:
        """Whatever is not a list of numbers is read as a file's cell would be, and refused as that would be."""
        cells = self._cells(name, _NEEDED)
        lists = [cell if isinstance(cell, list) and is_vector(cell) else None for cell in cells]
        others = [_text(cell) if vector is None else None for cell, vector in zip(cells, lists, strict=True)]
        vectors = pa.array(lists, VECTOR)
        if any(others):
            written = read_lone_cells(name, pa.array(others, pa.string()), "embedding", self.spellings)
            vectors = pc.coalesce(vectors, written)
        return without_empty(vectors)

    def _cells(self, name: str, wanted_by: str) -> list[Any]:
        return [_cell(row, name, number, wanted_by) for number, row in enumerate(self.rows, 1)]


def exact_type(values: Sequence[Any]) -> pa.DataType:
    """The type that holds these JSON values unchanged, else text."""
    kinds = {type(value) for value in values if value is not None}
    largest = max((abs(value) for value in values if isinstance(value, int)), default=0)
    if kinds == {list} and all(is_vector(value) for value in values if value):
        return VECTOR
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int} and largest < 2**63:
        return pa.int64()
    return pa.float64() if kinds in ({float}, {int, float}) and largest <= 2**53 else pa.string()


def _cell(row: Mapping[str, Any], name: str, number: int, wanted_by: str) -> Any:
    if name not in row:
        message = f"Row {number} has no {name!r}, which {wanted_by}. Send null for a missing value."
        raise InvalidInput(Problem(message, column=name, row=number))
    return row[name]


def _single(value: str | float | list[Any] | dict[str, Any] | None, name: str, number: int) -> str | float | None:
    if isinstance(value, list | dict):
        message = f"Column {name!r} needs a single value, but row {number} holds a list or an object."
        raise InvalidInput(Problem(message, column=name, row=number, value=json.dumps(value)))
    return value


def _truth_as_number(value: str | float | None) -> str | float | None:
    """Or a `true` that scores alone would be refused beside a number sent as text."""
    if isinstance(value, str):
        value = _TRUTHS.get(value.strip().lower(), value)
    return int(value) if isinstance(value, bool) else value


def _number(value: str | float) -> float:
    # By way of text, an integer too long for a float becomes infinity, as it would in a file.
    return float(str(value)) if type(value) is int else float(value)


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return None if value != value else json.dumps(value)
