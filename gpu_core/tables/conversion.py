"""Reading a table's columns as types that are already settled, as a model's are."""

from collections.abc import Iterator, Mapping
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest
from gpu_core.tables.columns.kinds import is_ready
from gpu_core.tables.columns.readers import ColumnReader, lists_given_a_type
from gpu_core.tables.columns.type_inference import InferredType, TypeInference
from gpu_core.tables.matching import match_names
from gpu_core.tables.options import SettableType
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable


class Conversion:
    """It takes one pass, unless a batch can be read in two ways. Then the whole table is looked at first."""

    def __init__(
        self,
        table: OpenTable,
        types: Mapping[str, SettableType],
        settled: Spellings,
        kept_markers: Mapping[str, list[str]] | None = None,
    ) -> None:
        """Read `table` as `types`. By column, `kept_markers` names those of `settled`'s markers that stay values."""
        self._table, self._types, self._settled = table, types, settled
        self._options = table.used.also_missing(settled.missing_values)
        self._own_options = {
            name: table.used.also_missing([word for word in settled.missing_values if word not in kept])
            for name, kept in (kept_markers or {}).items()
        }
        self.names = match_names(types, table.names)  # what the table calls each column
        self._readers = self._new_readers()
        self._verdicts: dict[str, InferredType] | None = None
        self._empty_rows = 0

    def batches(self, size: int) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Up to `size` rows at a time, as they came and converted. With no rows there is one empty batch."""
        problems = self._table.problems + self._absent() + lists_given_a_type(list(self._readers.values()))
        for rows in self._table.tables(size):
            converted, misfits = self._read(rows)
            if problems or misfits:
                raise InvalidInput(
                    *sorted([*problems, *misfits], key=lambda problem: (not problem.column, problem.column or ""))
                )
            if self._table.is_sheet and all(column.null_count for column in rows.columns):
                self._empty_rows += pc.sum(reduce(pc.and_, map(pc.is_null, rows.columns))).as_py()
            yield rows, pa.table({name: converted.get(name, rows[self.names[name]]) for name in self._types})

    def warnings(self) -> list[str]:
        """Complete once the rows are read."""
        doubts = [warning for verdict in (self._verdicts or {}).values() for warning in verdict.warnings]
        empty = f"Rows with every cell empty were scored as missing values, to keep the order: {self._empty_rows}."
        return self._table.warnings + doubts + [empty] * bool(self._empty_rows)

    def _absent(self) -> list[Problem]:
        absent = [name for name in self._types if name not in self.names]
        problems = [absent_column(name, self._table.names, "the model needs") for name in absent]
        if absent and self._table.used.sheet:
            problems.append(
                Problem(f"The sheet {self._table.used.sheet!r} was read; `sheet` can name another.", "sheet")
            )
        return problems

    def _new_readers(self) -> dict[str, ColumnReader]:
        """A column that has its type already needs none."""
        readers = {}
        for name, found in self.names.items():
            wanted, stored = self._types[name], self._table.types[found]
            options = self._own_options.get(name, self._options)
            if options.missing_values or not is_ready(stored, wanted):
                # The model makes its own levels of numbers and dates, as it did in training.
                own = wanted == "categorical" and pa.types.is_primitive(stored)
                readers[name] = ColumnReader(
                    self._table, name, None if own else wanted, options, self._settled, source=found
                )
        return readers

    def _read(self, rows: pa.Table) -> tuple[dict[str, pa.Array], list[Problem]]:
        readers = self._readers.items()
        if self._verdicts is None:
            columns = {name: reader.first_reading(rows[self.names[name]]) for name, reader in readers}
            surveys = [reader.survey for _, reader in readers if reader.survey]
            if faulty := [survey for survey in surveys if survey.best.strays or survey.mixes_currencies]:
                judge = TypeInference([], self._options, self._settled)
                return columns, [problem for survey in faulty for problem in judge.verdict(survey).problems]
            if not any(survey.is_ambiguous for survey in surveys):
                return columns, []
            self._verdicts = self._survey_whole_table()
            readers = self._readers.items()
        if problems := [problem for verdict in self._verdicts.values() for problem in verdict.problems]:
            return {}, problems
        spellings = {name: verdict.spelling for name, verdict in self._verdicts.items()}
        return {name: each.final_reading(rows[self.names[name]], spellings.get(name, "")) for name, each in readers}, []

    def _survey_whole_table(self) -> dict[str, InferredType]:
        self._readers = self._new_readers()
        surveyed = {name: reader for name, reader in self._readers.items() if reader.survey}
        for batch in self._table.batches():
            for name, reader in surveyed.items():
                reader.first_reading(pa.chunked_array([batch[self.names[name]]]))
        surveys = [reader.survey for reader in surveyed.values() if reader.survey]
        spelled = [reader.survey for reader in surveyed.values() if reader.survey and reader.is_spelled]
        judge = TypeInference(spelled, self._options, self._settled)
        return {survey.name: judge.verdict(survey) for survey in surveys}


def converted(name: str, column: pa.ChunkedArray, wanted: SettableType) -> pa.ChunkedArray:
    """One column by itself, with nothing settled."""
    conversion = Conversion(OpenTable.of(pa.table({name: column})), {name: wanted}, Spellings())
    [(_, table)] = conversion.batches(max(len(column), 1))
    return table[name]


def absent_column(name: str, names: list[str], wanted_by: str) -> Problem:
    return Problem(f"The data has no column {name!r}, which {wanted_by}.{suggest(name, names)}", column=name)
