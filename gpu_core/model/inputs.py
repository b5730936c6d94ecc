"""Finding a model's columns in the table to be scored, and checking them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.data.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.data.table import ESTIMATED_KINDS, InputColumn, Rows, arrow_table
from gpu_core.errors import InvalidInput, Problem
from gpu_core.estimators.interface import Cells, read_cells


@dataclass(frozen=True)
class Inputs:
    row_count: int
    numbers: dict[str, NDArray[np.float64]]  # numeric, datetime and baseline columns
    categories: dict[str, pa.ChunkedArray]
    cells: dict[str, Cells] = field(default_factory=dict)  # text and embedding columns

    def take(self, rows: slice) -> "Inputs":
        return Inputs(
            len(range(self.row_count)[rows]),
            {name: numbers[rows] for name, numbers in self.numbers.items()},
            {name: values[rows] for name, values in self.categories.items()},
            {name: cells[rows] for name, cells in self.cells.items()},
        )


def as_rows(source: object) -> Rows:
    """`Rows` as they are, so that a lazy table stays lazy; else anything that `pyarrow.table` takes."""
    if isinstance(source, Rows):
        return source
    return Rows(arrow_table(source))


def read_inputs(source: object, columns: Sequence[InputColumn], baseline: Sequence[str]) -> Inputs:
    """Every column is checked, used by a tree or not, so that what a model accepts does not change on retraining."""
    rows = as_rows(source)
    schema, inputs = rows.table.schema, Inputs(len(rows), {}, {})
    problems: list[Problem] = []
    for column in (*columns, *(InputColumn(name, "numeric") for name in baseline)):
        name = column.name
        try:
            _require_one(schema, name)
            if column.kind == "categorical":
                inputs.categories[name] = read_categories(rows, name)
            elif column.kind in ESTIMATED_KINDS:
                inputs.cells[name] = read_cells(rows, column)
            else:
                inputs.numbers[name] = (read_seconds if column.kind == "datetime" else read_numbers)(rows, name)
            if name in baseline:
                _require_finite(inputs.numbers[name], rows, name)
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(*problems)
    return inputs


def _require_one(schema: pa.Schema, name: str) -> None:
    count = len(schema.get_all_field_indices(name))
    if count == 0:
        message = f"The model needs column {name!r}, which is absent. Add it, with nulls where values are missing."
        raise InvalidInput(Problem(message, column=name))
    if count > 1:
        raise InvalidInput(Problem(f"{count} columns are named {name!r}; keep one.", column=name))


def _require_finite(numbers: NDArray[np.float64], rows: Rows, name: str) -> None:
    finite = np.isfinite(numbers)
    if not finite.all():
        row = int(rows.numbers()[finite.argmin()]) + 1
        raise InvalidInput(Problem(f"Baseline {name!r} needs a finite number in row {row}.", column=name, row=row))
