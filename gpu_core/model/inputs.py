"""Reading the rows to be scored as a model's columns, the way that its training table was read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.categories import CategoryColumn, LevelMatcher
from gpu_core.features.estimator import Cells, read_cells
from gpu_core.features.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.tables.columns.dates import first_year_for
from gpu_core.tables.columns.words import marker_value, without_words
from gpu_core.tables.conversion import Conversion
from gpu_core.tables.formats.frames import is_records
from gpu_core.tables.matching import match_names
from gpu_core.tables.reading import open_data
from gpu_core.tables.rows import ESTIMATED_KINDS, InputColumn, Rows
from gpu_core.tables.table import OpenTable, renumbering_rows

if TYPE_CHECKING:
    from gpu_core.model.ensemble import Model

_SECONDS_PER_YEAR = 365.2425 * 86_400


@dataclass(frozen=True)
class Inputs:
    row_count: int
    numbers: dict[str, NDArray[np.float64]]  # numeric, datetime and baseline columns
    categories: dict[str, CategoryColumn]
    cells: dict[str, Cells] = field(default_factory=dict)  # text and embedding columns

    def take(self, rows: slice) -> "Inputs":
        return Inputs(
            len(range(self.row_count)[rows]),
            {name: numbers[rows] for name, numbers in self.numbers.items()},
            {name: values[rows] for name, values in self.categories.items()},
            {name: cells[rows] for name, cells in self.cells.items()},
        )


class InputReader:
    """Every column is checked, used by a tree or not, so that what a model accepts does not change on retraining."""

    def __init__(self, model: "Model") -> None:
        self._model = model
        self._columns = (*model.columns, *(InputColumn(name, "numeric") for name in model.baseline))
        self.types = {column.name: column.kind for column in self._columns}
        spellings = model.spellings
        self._spellings = spellings.model_copy(update={"first_years": _first_years(model) | spellings.first_years})
        self.learned_markers = _learned_markers(model)
        # A file has no levels of a column that no tree reads, and such a column cannot move a score.
        self.matchers = {
            name: LevelMatcher(known, spellings.of(name))
            for name in model.features
            if (known := [stage.scorer.levels[name] for stage in model.stages if name in stage.scorer.levels])
        }

    @contextmanager
    def open(self, data: object, read_options: Mapping[str, object] | None = None) -> Iterator[OpenTable]:
        """A file or a table in memory."""
        with open_data(self._named(data), read_options, self.types, to_score=True) as table:
            yield table

    def batches(self, table: OpenTable, size: int, warnings: list[str]) -> Iterator[tuple[pa.Table, Inputs]]:
        """Up to `size` rows at a time, as they came and as inputs. After the last, `warnings` has the reader's."""
        conversion, start = Conversion(table, self.types, self._spellings, self.learned_markers), 0
        for rows, typed in conversion.batches(size):
            with renumbering_rows(start.__add__):
                inputs = self._inputs(Rows(typed), table.used.decimal_mark or table.used.date_order)
            yield rows, inputs
            start += len(rows)
        warnings += conversion.warnings()

    def read(self, rows: Rows) -> Inputs:
        """Some rows of a table, all at once."""
        names = match_names(self.types, rows.table.schema.names).values()
        table = OpenTable.of(pa.table({name: rows.column(name) for name in names}))
        with renumbering_rows(lambda place: rows.numbers()[place]):
            [(_, inputs)] = self.batches(table, max(len(rows), 1), [])
        return inputs

    def _named(self, data: object) -> object:
        """An array has the columns of the training table in their order, without the targets and other roles."""
        if not isinstance(data, np.ndarray | list | tuple) or is_records(data):
            return data
        array, order = (
            np.asarray(data) if isinstance(data, np.ndarray) else np.array(data, object),
            self._model.column_order,
        )
        if array.ndim != 2 or (array.shape[1] != len(order) and all(map(str.isdecimal, self.types))):
            return data  # Its columns are named by their index.
        if array.shape[1] != len(order):
            wanted = f"has {len(order)}" if order else "does not know their order"
            raise InvalidInput(Problem(f"The array has {array.shape[1]} columns, but the model {wanted}. Name them."))
        return dict(zip(order, array.T, strict=True))

    def _inputs(self, rows: Rows, spelling: str | None) -> Inputs:
        inputs, problems = Inputs(len(rows), {}, {}), list[Problem]()
        for column in self._columns:
            name = column.name
            try:
                if column.kind == "categorical":
                    inputs.categories[name] = self._categories(rows, name, spelling)
                elif column.kind in ESTIMATED_KINDS:
                    inputs.cells[name] = read_cells(rows, column)
                else:
                    inputs.numbers[name] = (read_seconds if column.kind == "datetime" else read_numbers)(rows, name)
                if name in self._model.baseline:
                    _require_finite(inputs.numbers[name], name)
            except InvalidInput as error:
                problems += error.problems
        if problems:
            raise InvalidInput(*problems)
        return inputs

    def _categories(self, rows: Rows, name: str, spelling: str | None) -> CategoryColumn:
        values = read_categories(rows, name)
        column, matcher = CategoryColumn.of(values), self.matchers.get(name)
        return matcher.matched(column, "." if pa.types.is_floating(values.type) else spelling) if matcher else column


def _first_years(model: "Model") -> dict[str, int]:
    """For each date, the century of two-digit years that holds its training rows."""
    return {
        column.name: first_year_for(*(int(1970 + bound // _SECONDS_PER_YEAR) for bound in profile.bounds))
        for column in model.columns
        if column.kind == "datetime" and (profile := model.profile.get(column.name)) and profile.bounds
    }


def _learned_markers(model: "Model") -> dict[str, list[str]]:
    """By column, the missing-value markers that the model learned as ordinary values."""
    if not model.spellings.may_hold_markers:
        return {}
    return {
        column.name: learned
        for column in model.columns
        if (learned := [word for word in model.spellings.missing_values if _learned_as_value(model, column, word)])
    }


def _learned_as_value(model: "Model", column: InputColumn, word: str) -> bool:
    """Whether the marker is a level of the column, a bound of it, or inside a range that had no missing value."""
    if (levels := model.stages[-1].scorer.levels.get(column.name)) is not None:
        return bool(without_words(levels.texts.cast(pa.string()), [word]).null_count)
    profile, value = model.profile.get(column.name), marker_value(word.strip(), pa.float64())
    if column.kind != "numeric" or value is None or not (profile and profile.bounds):
        return False
    (low, high), number = profile.bounds, value[0].as_py()
    return number in (low, high) or (not profile.missing and low < number < high)


def _require_finite(numbers: NDArray[np.float64], name: str) -> None:
    finite = np.isfinite(numbers)
    if not finite.all():
        row = int(finite.argmin()) + 1
        raise InvalidInput(Problem(f"Baseline {name!r} needs a finite number in row {row}.", column=name, row=row))
