"""Reads a table's columns as types that are already known, as a model's are when it predicts."""

from collections.abc import Iterator, Mapping
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest
from gpu_core.tables.columns.arrow_types import is_ready
from gpu_core.tables.columns.readers import ColumnReader, list_column_problems
from gpu_core.tables.columns.type_inference import InferredType, TypeInference
from gpu_core.tables.matching import match_names
from gpu_core.tables.read_options import SettableType
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable


class Conversion:
    """Converts an open table to the given types, a batch at a time.

    It takes one pass, unless a batch is ambiguous. Then type inference sees the whole table first.
    """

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
        self._inferred_types: dict[str, InferredType] | None = None
        self._empty_rows = 0

    def batches(self, size: int) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yield up to `size` rows at a time, both as read and as converted. No rows give one empty batch."""
        problems = self._table.problems + self._absent() + list_column_problems(list(self._readers.values()))
        for rows in self._table.tables(size):
            converted, cell_problems = self._read(rows)
            if problems or cell_problems:
                # Those of the whole table come first: they may cause the others, and a reply spells out only a few.
                raise InvalidInput(*sorted([*problems, *cell_problems], key=lambda problem: problem.column or ""))
            if self._table.is_sheet and all(column.null_count for column in rows.columns):
                self._empty_rows += pc.sum(reduce(pc.and_, map(pc.is_null, rows.columns))).as_py()
            yield rows, pa.table({name: converted.get(name, rows[self.names[name]]) for name in self._types})

    def warnings(self) -> list[str]:
        """The warnings about the table. The list is complete once all the rows are read."""
        ambiguities = [warning for inferred in (self._inferred_types or {}).values() for warning in inferred.warnings]
        empty = f"Rows with every cell empty were scored as missing values, to keep the order: {self._empty_rows}."
        return self._table.warnings + ambiguities + [empty] * bool(self._empty_rows)

    def _absent(self) -> list[Problem]:
        absent = [name for name in self._types if name not in self.names]
        problems = [absent_column(name, self._table.names, "the model needs") for name in absent]
        if absent and self._table.used.sheet:
            problems.append(
                Problem(f"The sheet {self._table.used.sheet!r} was read; `sheet` can name another.", "sheet")
            )
        return problems

    def _new_readers(self) -> dict[str, ColumnReader]:
        """A reader for each column that needs converting."""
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
        """The converted columns of a batch, and the problems that forbid using them."""
        readers = self._readers.items()
        if self._inferred_types is None:
            columns = {name: reader.read_provisional(rows[self.names[name]]) for name, reader in readers}
            all_stats = [reader.stats for _, reader in readers if reader.stats]
            if faulty := [stats for stats in all_stats if stats.best.invalid_count or stats.mixes_currencies]:
                inference = TypeInference([], self._options, self._settled)
                return columns, [problem for stats in faulty for problem in inference.infer(stats).problems]
            if not any(stats.is_ambiguous for stats in all_stats):
                return columns, []
            self._inferred_types = self._infer_from_whole_table()
            readers = self._readers.items()
        if problems := [problem for inferred in self._inferred_types.values() for problem in inferred.problems]:
            return {}, problems
        spellings = {name: inferred.spelling for name, inferred in self._inferred_types.items()}
        return {name: each.read_final(rows[self.names[name]], spellings.get(name, "")) for name, each in readers}, []

    def _infer_from_whole_table(self) -> dict[str, InferredType]:
        self._readers = self._new_readers()
        parsed = {name: reader for name, reader in self._readers.items() if reader.stats}
        for batch in self._table.batches():
            for name, reader in parsed.items():
                reader.read_provisional(pa.chunked_array([batch[self.names[name]]]))
        all_stats = [reader.stats for reader in parsed.values() if reader.stats]
        localized = [reader.stats for reader in parsed.values() if reader.stats and reader.uses_locale]
        inference = TypeInference(localized, self._options, self._settled)
        return {stats.name: inference.infer(stats) for stats in all_stats}


def converted(name: str, column: pa.ChunkedArray, wanted: SettableType) -> pa.ChunkedArray:
    """Convert one column by itself, with no spellings from training."""
    conversion = Conversion(OpenTable.of(pa.table({name: column})), {name: wanted}, Spellings())
    [(_, table)] = conversion.batches(max(len(column), 1))
    return table[name]


def absent_column(name: str, names: list[str], wanted_by: str) -> Problem:
    return Problem(f"The data has no column {name!r}, which {wanted_by}.{suggest(name, names)}", column=name)
