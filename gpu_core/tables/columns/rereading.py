"""Reading rows to be scored, whose types a model has settled."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.accents import composed_cells
from gpu_core.tables.columns.families import DATES, NUMBERS, VECTORS
from gpu_core.tables.columns.kinds import STRINGS
from gpu_core.tables.columns.numbers import read_numbers
from gpu_core.tables.columns.readers import ColumnReader, inheriting
from gpu_core.tables.columns.survey import as_kind, first_difference
from gpu_core.tables.columns.vectors import read_vectors
from gpu_core.tables.columns.verdicts import Judge, Verdict, misfit
from gpu_core.tables.columns.words import split_missing_words, without_words
from gpu_core.tables.options import SettableType
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable

Opener = Callable[[], AbstractContextManager[OpenTable]]


class Rereader:
    """One pass, unless a batch can be read in two ways. Then the whole file is surveyed first, as for an upload."""

    def __init__(self, table: OpenTable, reopen: Opener, types: Mapping[str, SettableType], settled: Spellings) -> None:
        self._table, self._reopen, self._types, self._settled = table, reopen, types, settled
        self._options = inheriting(table.used, settled.missing_values)
        self.readers = self._new_readers()
        self._verdicts: dict[str, Verdict] | None = None

    def read(self, rows: pa.Table) -> tuple[dict[str, pa.Array], list[Problem]]:
        """The columns that the file has, of the next rows."""
        if self._verdicts is None:
            columns = {reader.name: reader.first_reading(rows[reader.name]) for reader in self.readers}
            surveys = [reader.survey for reader in self.readers if reader.survey]
            if misfits := [survey for survey in surveys if survey.best.strays]:
                judge = Judge([], self._options, self._settled)
                return columns, [problem for survey in misfits for problem in judge.verdict(survey).problems]
            if not any(survey.is_ambiguous for survey in surveys):
                return columns, []
            self._verdicts = self._survey_whole_file()
        if problems := [problem for verdict in self._verdicts.values() for problem in verdict.problems]:
            return {}, problems
        spellings = {name: verdict.spelling for name, verdict in self._verdicts.items()}
        return {
            reader.name: reader.final_reading(rows[reader.name], spellings.get(reader.name, ""))
            for reader in self.readers
        }, []

    def warnings(self) -> list[str]:
        return [warning for verdict in (self._verdicts or {}).values() for warning in verdict.warnings]

    def _new_readers(self) -> list[ColumnReader]:
        fields = dict(zip(self._table.names, self._table.schema.types, strict=True))
        return [
            ColumnReader(self._table, name, _wanted(kind, fields[name]), self._options)
            for name, kind in self._types.items()
            if name in fields
        ]

    def _survey_whole_file(self) -> dict[str, Verdict]:
        self.readers = self._new_readers()
        surveyed = [reader for reader in self.readers if reader.survey]
        with self._reopen() as table:
            for batch in table.batches():
                for reader in surveyed:
                    reader.first_reading(pa.chunked_array([batch[reader.name]]))
        surveys = [reader.survey for reader in surveyed if reader.survey]
        judge = Judge(surveys, self._options, self._settled)
        return {survey.name: judge.verdict(survey) for survey in surveys}


def _wanted(kind: SettableType, stored: pa.DataType) -> SettableType | None:
    """The engine makes its own levels of numbers and dates, as it did in training."""
    return None if kind == "categorical" and pa.types.is_primitive(stored) else kind


def read_lone_cells(name: str, texts: pa.Array, wanted: SettableType, settled: Spellings) -> pa.Array:
    """JSON's strings, each read with no regard to the others. JSON's own spelling of a number comes first."""
    texts = composed_cells(texts)
    if wanted in STRINGS:
        return without_words(texts, settled.missing_values)
    cells, _ = split_missing_words(without_words(pc.utf8_trim_whitespace(texts), settled.missing_values))
    if wanted == "numeric":
        family, values = NUMBERS, _lone_numbers(cells, comma_first=settled.of(name) == ",")
    elif wanted == "embedding":
        family, values = VECTORS, read_vectors(cells)
    else:
        family, values = DATES, _lone_dates(name, cells, settled.date_orders.get(name))
    if values.null_count > cells.null_count:
        place = pc.index(pc.and_(values.is_null(), cells.is_valid()), True).as_py()
        raise InvalidInput(misfit(name, family, place + 1, cells[place].as_py()))
    return values


def _lone_numbers(cells: pa.Array, *, comma_first: bool) -> pa.Array:
    by_point = as_kind(read_numbers(cells, "."), pa.float64())
    if by_point.null_count == cells.null_count and not comma_first:
        return by_point
    by_comma = as_kind(read_numbers(cells, ","), pa.float64())
    prefers_comma = pc.and_(pc.match_substring(cells, ","), pc.and_(by_comma.is_valid(), comma_first))
    return pc.if_else(prefers_comma, by_comma, pc.coalesce(by_point, by_comma))


def _lone_dates(name: str, cells: pa.Array, order: str | None) -> pa.Array:
    orders = [order] if order else ["DMY", "MDY"]
    readings = list(DATES.read(cells, orders).values())
    if (place := first_difference(readings)) is not None:
        row, cell = place + 1, cells[place].as_py()
        message = f"Column {name!r} holds {cell!r} in row {row}, which may have the day or month first."
        raise InvalidInput(Problem(f"{message} Write {DATES.example}.", column=name, row=row, value=cell))
    return reduce(pc.coalesce, readings)
