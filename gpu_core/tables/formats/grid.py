"""Cleans a file's raw cells into an `OpenTable`.

Index columns, empty columns and rows, repeated headers and a row of totals are left out, each with a warning.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem
from gpu_core.formatting import listed
from gpu_core.tables.columns.numbers import read_numbers
from gpu_core.tables.sizes import check_columns
from gpu_core.tables.spellings import DecimalMark
from gpu_core.tables.table import InputFile, OpenTable
from gpu_core.tables.unicode import composed

_PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")

_TOTAL_LABEL = re.compile(
    r"((grand|overall|sub) ?)?(totals?|sum|summe|gesamt\w*|totale|totaal|suma|razem|итого|всего|[合总總][計计]):?",
    re.IGNORECASE,
)
_DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")
_TOTALS_TOLERANCE = 1e-3  # The cells may be shown with fewer digits than were added.
_COLUMNS_TRIED, _ROWS_TRIED = 20, 64
_FEWEST_TERMS = 3  # for a sum with no label to be no accident


@dataclass(frozen=True)
class Piece:
    """A batch of consecutive rows, with every column of the file."""

    columns: Sequence[pa.Array]
    skipped: int = 0  # Empty rows that the format's reader has already left out.


@dataclass(frozen=True)
class Grid:
    """A file's columns and rows as its format's reader found them, before any is left out."""

    format: str
    names: Sequence[str]  # Empty for a column with no name.
    types: Sequence[pa.DataType]
    pieces: Callable[[], Iterator[Piece]]
    texts: Collection[int] = ()  # The positions of the columns that still need typing.
    decimal_points: Collection[int] = ()  # Of those whose numbers have a decimal point whatever the locale.
    unwanted: Collection[int] = ()  # Of those to leave out.
    is_sheet: bool = False  # People lay such a file out, with empty rows, repeated headers and totals.
    warnings: list[str] = field(default_factory=list)


def table_from_grid(grid: Grid, file: InputFile) -> OpenTable:
    check_columns(len(grid.names), file.limits)
    advice = " If another line names the columns, or none does, set `header`." if grid.is_sheet else ""
    names = list(map(composed, grid.names))
    refuse_repeated_names(names, advice)
    if not file.to_score and (name := next((name for name in names if "\0" in name), None)):
        raise InvalidInput(Problem(f"The name of column {name!r} holds a NUL character. Rename it.", column=name))
    unwanted = set(grid.unwanted)
    indexes = {name for name in names if _PANDAS_INDEX.fullmatch(name) and name not in file.expected}
    kept = [at for at, name in enumerate(names) if name and name not in indexes and at not in unwanted]
    if not kept:
        raise InvalidInput(Problem(f"The file has no named column.{advice}"))
    schema = pa.schema([(names[position], grid.types[position]) for position in kept])
    opening = grid.warnings + [f"Column {name!r} was taken for a row index and left out." for name in sorted(indexes)]
    warnings = list(opening)

    def batches() -> Iterator[pa.RecordBatch]:
        cleaning = _CleaningPass(grid, kept, schema, file.to_score)
        yield from cleaning.batches()
        warnings[:] = opening + cleaning.warnings()

    def named(positions: Collection[int]) -> frozenset[str]:
        return frozenset(names[position] for position in set(positions).intersection(kept))

    return OpenTable(
        grid.format,
        file.options,
        schema,
        named(grid.texts),
        batches,
        decimal_point_columns=named(grid.decimal_points),
        warnings=warnings,
    )


def refuse_repeated_names(names: Iterable[str], advice: str = "") -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        message = "Several columns are named {!r}; give each its own name.{}"
        raise InvalidInput(*(Problem(message.format(name, advice), column=name) for name in repeated))


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells without surrounding white space, and null where nothing else is left."""
    cells = pc.utf8_trim_whitespace(cells)
    blank = pc.equal(cells, "")
    return pc.if_else(blank, None, cells) if blank.true_count else cells


class _CleaningPass:
    """One pass over a grid, which leaves out the rows that are no data and counts them for its warnings."""

    def __init__(self, grid: Grid, kept: list[int], schema: pa.Schema, keep_empty_rows: bool) -> None:
        self._grid, self._kept, self._schema, self._keep_empty_rows = grid, kept, schema, keep_empty_rows
        self._unnamed = [position for position, name in enumerate(grid.names) if not name]
        self._indexes: set[int] = set()
        self._rows = self._empty_rows = self._headers = 0
        self._about_totals: list[str] = []

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the cleaned batches, one behind the reader, since the last may end in a row of totals."""
        batches = self._filled_batches()
        waiting = next(batches, None) or pa.RecordBatch.from_pylist([], schema=self._schema)
        for batch in batches:
            yield waiting
            waiting = batch
        yield self._without_totals(waiting) if self._grid.is_sheet and self._rows else waiting

    def _without_totals(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        label, again = _total_label(batch[-1:]), _CleaningPass(self._grid, self._kept, self._schema, False)
        # A row to be scored is owed an answer, unless it says that it is none.
        if (label or not self._keep_empty_rows) and _holds_totals(batch, again._filled_batches()):
            self._about_totals = ["Rows that hold the totals of those above them were left out: 1."]
            return batch[:-1]
        if label:
            self._about_totals = [f"The last row starts with {label!r}, but was kept: it does not add up the others."]
        return batch

    def _filled_batches(self) -> Iterator[pa.RecordBatch]:
        for piece in self._grid.pieces():
            self._empty_rows += piece.skipped
            self._check_unnamed(piece)
            batch = pa.RecordBatch.from_arrays([piece.columns[at] for at in self._kept], schema=self._schema)
            if self._grid.is_sheet:
                batch = self._without_headers(batch if self._keep_empty_rows else self._without_empty(batch, piece))
            if batch.num_rows:
                self._rows += batch.num_rows
                yield batch

    def warnings(self) -> list[str]:
        warnings = [
            f"Column {position + 1} has no name, so it was taken for a row index and left out."
            for position in sorted(self._indexes)
        ]
        if empty := [str(position + 1) for position in self._unnamed if position not in self._indexes]:
            warnings.append(f"Columns with no name and no values were left out, at position {listed(empty)}.")
        if self._empty_rows:
            warnings.append(f"Rows with every cell empty were left out: {self._empty_rows}.")
        if self._headers:
            warnings.append(f"Rows that repeat the header were left out: {self._headers}.")
        return warnings + self._about_totals

    def _check_unnamed(self, piece: Piece) -> None:
        """Refuse an unnamed column with values, unless it leads, as the index of pandas and R does."""
        for position in self._unnamed:
            column = piece.columns[position]
            if column.null_count == len(column):
                continue
            if position > self._kept[0]:
                row = self._rows + pc.index(column.is_valid(), True).as_py() + 1
                message = (
                    f"Column {position + 1} has no name, but has a value in row {row}. "
                    "Name it, or set `header` to the line that names every column."
                )
                raise InvalidInput(Problem(message, row=row))
            self._indexes.add(position)

    def _without_empty(self, batch: pa.RecordBatch, piece: Piece) -> pa.RecordBatch:
        if any(column.null_count == 0 for column in piece.columns):
            return batch
        filled = piece.columns[0].is_valid()
        for column in piece.columns[1:]:
            filled = pc.or_(filled, column.is_valid())
        self._empty_rows += filled.false_count
        return batch.filter(filled) if filled.false_count else batch

    def _without_headers(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Drop the rows that repeat the header, as in files that were joined end to end."""
        if batch.num_columns < 2 or self._grid.names[self._kept[0]].isdecimal():
            return batch
        repeats = pa.scalar(True)
        for position, column in enumerate(self._schema):
            if not pa.types.is_string(column.type):
                return batch
            as_written = self._grid.names[self._kept[position]]
            repeats = pc.and_(repeats, pc.equal(batch.column(position), as_written).fill_null(False))
            if not repeats.true_count:
                return batch
        self._headers += repeats.true_count
        return batch.filter(pc.invert(repeats))


def _total_label(row: pa.RecordBatch) -> str | None:
    """The row's first filled cell, if that is a word such as `Total`."""
    first = next((column[0] for column in row.columns if not column.null_count), None)
    label = first.as_py() if first is not None and pa.types.is_string(first.type) else None
    return label if label and _TOTAL_LABEL.fullmatch(label) else None


def _holds_totals(end: pa.RecordBatch, batches: Iterable[pa.RecordBatch]) -> bool:
    """Whether the last row of `end` adds up the others of `batches`, which are read only if it may.

    With a label, one column is enough. Else all its numbers must be sums: two at least, or one and nothing else.
    """
    end, is_labelled = end[-_ROWS_TRIED:], _total_label(end[-1:]) is not None
    filled = [at for at in range(min(end.num_columns, _COLUMNS_TRIED)) if end.column(at)[-1].is_valid]
    totals: dict[tuple[int, DecimalMark], float] = {}
    for at in filled:
        readings = {mark: _numbers(end.column(at), mark) for mark in _DECIMAL_MARKS}
        own = {(at, mark): total for mark, numbers in readings.items() if (total := numbers[-1].as_py())}
        if own and not is_labelled and all(total < pc.max(readings[mark]).as_py() for (_, mark), total in own.items()):
            return False
        totals |= own
    numeric = {at for at, _ in totals}
    if not numeric or not (is_labelled or len(numeric) > 1 or (numeric == set(filled) and 0 not in filled)):
        return False
    sums, terms = dict.fromkeys(totals, 0.0), dict.fromkeys(totals, -1)
    for batch in batches:
        for at, mark in totals:
            numbers = _numbers(batch.column(at), mark)
            sums[at, mark] += pc.sum(numbers, min_count=0).as_py()
            terms[at, mark] += pc.not_equal(numbers, 0.0).true_count
    fewest, tolerance = (2, _TOTALS_TOLERANCE) if is_labelled else (_FEWEST_TERMS, 1e-9)
    added = {
        at
        for (at, mark), total in totals.items()
        if terms[at, mark] >= fewest and math.isclose(sums[at, mark] - total, total, rel_tol=tolerance)
    }
    return bool(added) if is_labelled else added == numeric


def _numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    if pa.types.is_string(cells.type):
        cells = read_numbers(cells, mark)
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells.cast(pa.float64(), safe=False) if is_number else pa.nulls(len(cells), pa.float64())
