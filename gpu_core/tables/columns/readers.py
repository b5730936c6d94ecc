"""Reads one column of an open table, as the type that is wanted or else the one that it turns out to have."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.columns.arrow_types import STRINGS, normal_type, normalize, type_of
from gpu_core.tables.columns.statistics import ColumnStatistics, cast_to
from gpu_core.tables.columns.vectors import without_empty
from gpu_core.tables.columns.words import YesNoDetector, split_missing_words, without_words
from gpu_core.tables.read_options import ReadOptions, SettableType
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable
from gpu_core.tables.unicode import composed_cells, text_of

_VALUES_READ = 10_000
_FEWEST_SENTENCES = 10
# Four words with spaces between, which an id or an address on the web lacks, or a run in a script that has no spaces.
_SENTENCE = re.compile(r"([^\W\d_]\S*+\s[\W\d_]*+){3}[^\W\d_]|[\u0e00-\u0e7f\u3005\u3041-\u30ff\u3400-\u9fff]{8}")
_ASCII_SIGNS = bytes(range(33, 128))  # Text of these alone has no sentence.
_LONGEST_LOOK = 1000  # characters


class ColumnReader:
    """Turns the batches of one column into typed values.

    Text is parsed, and `stats` gathers what type inference needs. A column with a type of its own keeps it, or goes by
    way of text to the wanted one. Call `read_provisional` on every batch. Once the spelling is inferred, read them all
    again with `read_final` unless `provisional_is_final`.
    """

    def __init__(
        self,
        table: OpenTable,
        name: str,
        wanted: SettableType | None,
        options: ReadOptions,
        settled: Spellings,
        yes_no: YesNoDetector | None = None,
        *,
        source: str | None = None,
    ) -> None:
        """`source` is the column's name in the table, if that is not `name`."""
        source = source or name
        self.name, self.wanted, self._missing_values = name, wanted, options.missing_values
        stored = table.types[source]
        self.own_arrow_type = normal_type(stored)
        self._is_text = source in table.text_columns
        is_decimal = pa.types.is_decimal(stored)
        # Whether its text follows a person's locale, and not the rules of the file's format.
        self.uses_locale = pa.types.is_string(self.own_arrow_type) and not is_decimal
        if not self.uses_locale or source in table.decimal_point_columns:
            options = options.model_copy(update={"decimal_mark": "."})
        own_type = type_of(self.own_arrow_type)
        needs_type = self._is_text or is_decimal or wanted not in (None, own_type)
        is_parsed = needs_type and wanted not in STRINGS and own_type != "embedding"
        self.stats = ColumnStatistics(name, wanted, options, settled.first_years.get(name)) if is_parsed else None
        self._yes_no = yes_no if self.uses_locale and wanted in (None, "categorical") else None
        self._sentences = SentenceDetector() if self.uses_locale and wanted is None else None
        self._words: set[str] = set()
        # The Arrow type of each provisional batch, with its spelling if that made a difference.
        self._provisional_types: set[tuple[pa.DataType, str | None]] = set()

    @property
    def missing_words(self) -> set[str]:
        """The usual words for missing that the column holds, whether or not they were taken for that."""
        return (self.stats.missing_words if self.stats else self._words) - {""}

    @property
    def is_yes_no(self) -> bool:
        return self._yes_no is not None and self._yes_no.detected and (self.stats is None or self.stats.stays_strings)

    @property
    def text_reason(self) -> str | None:
        """Why the column should be `text`, if it was given no type and holds sentences."""
        detected = self._sentences and self._sentences.detected and (self.stats is None or self.stats.stays_strings)
        return self._sentences.reason if self._sentences and detected else None

    def kind(self, spelling: str) -> pa.DataType:
        """The Arrow type of the column's values in this spelling."""
        if self.stats:
            return self.stats.kind(spelling)
        return pa.string() if self.wanted in STRINGS else self.own_arrow_type

    def read_provisional(self, column: pa.ChunkedArray) -> pa.Array:
        """Add the next cells to the statistics, and return their values by what is known so far."""
        cells, stats = self._cells(column), self.stats
        if self._yes_no:
            self._yes_no.add(cells)
        if self._sentences:
            self._sentences.add(cells)
        if stats is None:
            if self._is_text:
                self._words |= split_missing_words(cells)[1]
            return cells
        readings = stats.add(cells)
        spelling, values = next(iter(readings.items()))
        kind = stats.kind(spelling)
        spelling_mattered = not stats.stays_strings and stats.parser and (len(readings) == 1 or stats.first_ambiguous)
        self._provisional_types.add((kind, spelling if spelling_mattered else None))
        return cells if stats.stays_strings else self._null_markers(cast_to(values, kind))

    def provisional_is_final(self, spelling: str) -> bool:
        """Whether all that `read_provisional` returned is right under the inferred spelling."""
        if self._yes_no and self.is_yes_no and self._yes_no.has_missing_words:
            return False
        if self.stats and not self.stats.century.provisional_is_final(spelling):
            return False
        kind = self.kind(spelling)
        return self._provisional_types <= {(kind, spelling), (kind, None)}

    def read_final(self, column: pa.ChunkedArray, spelling: str) -> pa.Array:
        cells = self._cells(column)
        if self.is_yes_no:
            return split_missing_words(cells)[0]
        return self._null_markers(self.stats.convert(cells, spelling)) if self.stats else cells

    def _cells(self, column: pa.ChunkedArray) -> pa.Array:
        """The column as one normalized array: of strings, if it is to be parsed or stored as strings."""
        try:
            column = normalize(column)
        except (ValueError, OverflowError, pa.ArrowException) as error:
            message = f"Column {self.name!r} holds {str(column.type)[:200]}, which cannot be read: {error}."
            raise InvalidInput(Problem(message, column=self.name)) from None
        cells = composed_cells(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
        if self._is_text or pa.types.is_nested(cells.type) or not (self.stats or self.wanted in STRINGS):
            return self._null_markers(cells)
        cells = self._null_markers(cells)
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        return pc.utf8_trim_whitespace(cells.cast(pa.string())) if self.stats else cells.cast(pa.string())

    def _null_markers(self, values: pa.Array) -> pa.Array:
        """Put null for empty vectors and missing-value markers. A marker is matched as text, and by value."""
        return without_empty(values) if pa.types.is_nested(values.type) else without_words(values, self._missing_values)


def inherit_missing_values(options: ReadOptions, missing_values: list[str]) -> ReadOptions:
    """The options with an earlier file's words for missing, unless they name their own."""
    return options if options.missing_values else options.model_copy(update={"missing_values": missing_values})


def list_column_problems(readers: Sequence[ColumnReader]) -> list[Problem]:
    """A problem for each column of lists that is wanted as anything but an embedding."""
    return [
        Problem(f"Column {reader.name!r} holds lists, so it cannot be {reader.wanted}.", column=reader.name)
        for reader in readers
        if reader.wanted not in (None, "embedding") and type_of(reader.own_arrow_type) == "embedding"
    ]


class SentenceDetector:
    """Detects whether a column's first values are sentences, however they are divided into batches."""

    def __init__(self) -> None:
        self._values = 0
        self._sentences: set[int] = set()

    @property
    def detected(self) -> bool:
        return len(self._sentences) >= max(_FEWEST_SENTENCES, self._values / 3)

    @property
    def reason(self) -> str:
        values = f"{'first ' * (self._values == _VALUES_READ)}{self._values:,} values"
        return f"Its {values} hold {len(self._sentences):,} different sentences, so a job reads their words."

    def add(self, cells: pa.Array) -> None:
        if room := _VALUES_READ - self._values:
            values = (cells.drop_null() if cells.null_count else cells)[:room]
            if text_of(values).translate(None, _ASCII_SIGNS):
                texts = [text for text in values.to_pylist() if text]
                self._values += len(texts)
                self._sentences.update(hash(text) for text in set(texts) if _SENTENCE.search(text, 0, _LONGEST_LOOK))
            else:
                self._values += len(values)
