"""Reading one column of an open table as the type that it has, or that it is meant to have."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.accents import composed_cells, text_of
from gpu_core.tables.columns.kinds import STRINGS, normal_type, normalize, type_of
from gpu_core.tables.columns.statistics import ColumnStatistics, as_kind
from gpu_core.tables.columns.vectors import without_empty
from gpu_core.tables.columns.words import YesNoWatch, split_missing_words, without_words
from gpu_core.tables.options import ReadOptions, SettableType
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable

_VALUES_READ = 10_000
_FEWEST_SENTENCES = 10
# Four words with spaces between, which an id or an address on the web lacks, or a run in a script that has no spaces.
_SENTENCE = re.compile(r"([^\W\d_]\S*+\s[\W\d_]*+){3}[^\W\d_]|[\u0e00-\u0e7f\u3005\u3041-\u30ff\u3400-\u9fff]{8}")
_ASCII_SIGNS = bytes(range(33, 128))  # Text of these alone has no sentence.
_LONGEST_LOOK = 1000  # characters


class ColumnReader:
    """Text is surveyed. A column with a type of its own keeps it, or goes by way of text to another."""

    def __init__(
        self,
        table: OpenTable,
        name: str,
        wanted: SettableType | None,
        options: ReadOptions,
        settled: Spellings,
        yes_no: YesNoWatch | None = None,
        *,
        source: str | None = None,
    ) -> None:
        """`source` is the column's name in the table, if that is not `name`."""
        source = source or name
        self.name, self.wanted, self._missing_values = name, wanted, options.missing_values
        stored = table.types[source]
        self.own_kind = normal_type(stored)
        self._is_text = source in table.text_columns
        is_decimal = pa.types.is_decimal(stored)
        # Whether a person's locale wrote its text, and not the format.
        self.is_spelled = pa.types.is_string(self.own_kind) and not is_decimal
        if not self.is_spelled or source in table.decimal_point_columns:
            options = options.model_copy(update={"decimal_mark": "."})
        own_type = type_of(self.own_kind)
        is_open = self._is_text or is_decimal or wanted not in (None, own_type)
        surveyed = is_open and wanted not in STRINGS and own_type != "embedding"
        self.survey = ColumnStatistics(name, wanted, options, settled.first_years.get(name)) if surveyed else None
        self._yes_no = yes_no if self.is_spelled and wanted in (None, "categorical") else None
        self._sentences = SentenceWatch() if self.is_spelled and wanted is None else None
        self._words: set[str] = set()
        self._given: set[tuple[pa.DataType, str | None]] = set()

    @property
    def missing_words(self) -> set[str]:
        """The usual words for missing that the column holds, whether or not they were taken for that."""
        return (self.survey.missing_words if self.survey else self._words) - {""}

    @property
    def is_yes_no(self) -> bool:
        return self._yes_no is not None and self._yes_no.holds and (self.survey is None or self.survey.is_text)

    @property
    def why_sentences(self) -> str | None:
        """The reason to make it `text`, if it has no type yet and there is one."""
        holds = self._sentences and self._sentences.holds and (self.survey is None or self.survey.is_text)
        return self._sentences.reason if self._sentences and holds else None

    def kind(self, spelling: str) -> pa.DataType:
        if self.survey:
            return self.survey.kind(spelling)
        return pa.string() if self.wanted in STRINGS else self.own_kind

    def first_reading(self, column: pa.ChunkedArray) -> pa.Array:
        """The next values, by what is known so far."""
        cells, survey = self._cells(column), self.survey
        if self._yes_no:
            self._yes_no.add(cells)
        if self._sentences:
            self._sentences.add(cells)
        if survey is None:
            if self._is_text:
                self._words |= split_missing_words(cells)[1]
            return cells
        readings = survey.add(cells)
        spelling, values = next(iter(readings.items()))
        kind = survey.kind(spelling)
        mattered = not survey.is_text and survey.family and (len(readings) == 1 or survey.doubt)
        self._given.add((kind, spelling if mattered else None))
        return cells if survey.is_text else self._tidy(as_kind(values, kind))

    def first_readings_hold(self, spelling: str) -> bool:
        if self._yes_no and self.is_yes_no and self._yes_no.has_missing_words:
            return False
        if self.survey and not self.survey.century.first_readings_hold(spelling):
            return False
        kind = self.kind(spelling)
        return self._given <= {(kind, spelling), (kind, None)}

    def final_reading(self, column: pa.ChunkedArray, spelling: str) -> pa.Array:
        cells = self._cells(column)
        if self.is_yes_no:
            return split_missing_words(cells)[0]
        return self._tidy(self.survey.convert(cells, spelling)) if self.survey else cells

    def _cells(self, column: pa.ChunkedArray) -> pa.Array:
        try:
            column = normalize(column)
        except (ValueError, OverflowError, pa.ArrowException) as error:
            message = f"Column {self.name!r} holds {str(column.type)[:200]}, which cannot be read: {error}."
            raise InvalidInput(Problem(message, column=self.name)) from None
        cells = composed_cells(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
        if self._is_text or pa.types.is_nested(cells.type) or not (self.survey or self.wanted in STRINGS):
            return self._tidy(cells)
        cells = self._tidy(cells)
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        return pc.utf8_trim_whitespace(cells.cast(pa.string())) if self.survey else cells.cast(pa.string())

    def _tidy(self, values: pa.Array) -> pa.Array:
        """With null for what stands for a missing value. A marker is matched as text, and again by its value."""
        return without_empty(values) if pa.types.is_nested(values.type) else without_words(values, self._missing_values)


def inheriting(options: ReadOptions, missing_values: list[str]) -> ReadOptions:
    """An earlier file's words for missing hold until others are named."""
    return options if options.missing_values else options.model_copy(update={"missing_values": missing_values})


def lists_given_a_type(readers: Sequence[ColumnReader]) -> list[Problem]:
    return [
        Problem(f"Column {reader.name!r} holds lists, so it cannot be {reader.wanted}.", column=reader.name)
        for reader in readers
        if reader.wanted not in (None, "embedding") and type_of(reader.own_kind) == "embedding"
    ]


class SentenceWatch:
    """Whether a column's first values are sentences, however they are divided into batches."""

    def __init__(self) -> None:
        self._values = 0
        self._sentences: set[int] = set()

    @property
    def holds(self) -> bool:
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
