"""From a prediction request to a table. The model's columns decide the types, so a row reads alike in any batch."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from app.datasets.column_types import convert, normalize, spell_as_numbers
from app.datasets.files import DataFile
from gpu_core.data.table import ColumnKind, InputColumn
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.model import Model

ColumnReader = Callable[[InputColumn], pa.ChunkedArray]


def read_inputs(model: Model, trained_on: Mapping[str, ColumnKind], read: ColumnReader) -> pa.Table:
    columns, problems = {}, list[Problem]()
    for column in (*model.columns, *(InputColumn(name, "numeric") for name in model.baseline)):
        try:
            values = read(column)
            if column.kind != "categorical":
                values = convert(column.name, values, column.kind)
            elif trained_on[column.name] == "numeric" and pa.types.is_string(values.type):
                values = spell_as_numbers(values)  # `cat_features` made levels of what the upload read as numbers.
            columns[column.name] = values
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(*problems)
    return pa.table(columns)


def file_reader(file: DataFile) -> ColumnReader:
    names = set(file.table.column_names)

    def read(column: InputColumn) -> pa.ChunkedArray:
        if column.name not in names:
            message = f"The file has no column {column.name!r}, which the model needs."
            raise InvalidInput(Problem(message, column=column.name))
        return normalize(file.table[column.name])

    return read


def row_reader(rows: Sequence[Mapping[str, Any]]) -> ColumnReader:
    def read(column: InputColumn) -> pa.ChunkedArray:
        values = [_cell(row, column.name, number) for number, row in enumerate(rows, 1)]
        if column.kind == "numeric":
            values = [_truth_as_number(value) for value in values]
            if not any(isinstance(value, str) for value in values):
                return pa.chunked_array([[None if value is None else _number(value) for value in values]], pa.float64())
        return pa.chunked_array([[_text(value) for value in values]], pa.string())

    return read


def _cell(row: Mapping[str, Any], name: str, number: int) -> str | float | None:
    if name not in row:
        message = f"Row {number} has no {name!r}, which the model needs. Send null for a missing value."
        raise InvalidInput(Problem(message, column=name, row=number))
    value: str | float | list[Any] | dict[str, Any] | None = row[name]
    if isinstance(value, list | dict):
        message = f"Column {name!r} needs a single value, but row {number} holds a list or an object."
        raise InvalidInput(Problem(message, column=name, row=number, value=json.dumps(value)))
    return value


def _truth_as_number(value: str | float | None) -> str | float | None:
    """Or a `true` that scores alone would be refused beside a number sent as text."""
    if isinstance(value, str):
        return {"true": 1, "false": 0}.get(value.lower(), value)
    return int(value) if isinstance(value, bool) else value


def _number(value: str | float) -> float:
    # By way of text, an integer too long for a float becomes infinity, as it would in a file.
    return float(str(value)) if type(value) is int else float(value)


def _text(value: str | float | None) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return None if value != value else json.dumps(value)
