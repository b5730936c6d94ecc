"""The statistics of one column of text that type inference needs, gathered a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.columns.arrow_types import wide_enough
from gpu_core.tables.columns.dates import LIKE_MONTH, Century
from gpu_core.tables.columns.numbers import CURRENCIES, has_leading_zero
from gpu_core.tables.columns.parsers import (
    BOOLEANS,
    DATES,
    NUMBERS,
    CellParser,
    ValuesBySpelling,
    likely_parser,
    read_if_plain,
)
from gpu_core.tables.columns.vectors import VECTOR
from gpu_core.tables.columns.words import TRUE_FALSE_WORDS, split_missing_words
from gpu_core.tables.read_options import ReadOptions, SettableType
from gpu_core.tables.unicode import text_of

FEW = 10  # The most invalid cells that count as typing errors, and the most texts that a message lists.
_ROWS_NAMED = 5
_LARGEST_EXACT_INTEGER = 2**53
_ODD_EXPONENT = r"^(\d\d+[eE]\d+|\d[eE]\d{3,})$"  # No program writes a number so.


@dataclass
class SpellingCandidate:
    """One spelling's record on a column: the Arrow types that it gave, and the cells it could not parse."""

    kinds: set[pa.DataType] = field(default_factory=set)
    invalid_count: int = 0
    first_invalid: list[tuple[int, str]] = field(default_factory=list)  # Rows and cells.
    invalid_texts: dict[str, int] = field(
        default_factory=dict
    )  # With their first rows, until there are more than a few.

    def add_invalid(self, cells: pa.Array, is_invalid: pa.Array, rows_before: int) -> None:
        self.invalid_count += is_invalid.true_count
        if room := _ROWS_NAMED - len(self.first_invalid):
            places = pc.indices_nonzero(is_invalid)[:room].to_pylist()
            self.first_invalid += [(rows_before + place + 1, cells[place].as_py()) for place in places]
        if len(self.invalid_texts) <= FEW:
            invalid = cells.filter(is_invalid)
            texts = pc.unique(invalid)[: FEW + 1]
            # With more than a few, their rows are never named.
            places = pc.indices_nonzero(is_invalid).take(pc.index_in(texts, invalid if len(texts) <= FEW else texts))
            for text, place in zip(texts.to_pylist(), places.to_pylist(), strict=True):
                self.invalid_texts.setdefault(text, rows_before + place + 1)

    def copy(self) -> "SpellingCandidate":
        return SpellingCandidate(set(), self.invalid_count, list(self.first_invalid), dict(self.invalid_texts))


class ColumnStatistics:
    """Parses a column in every candidate spelling, and keeps those with the fewest invalid cells.

    Every cell is tried, so that the inferred type rests on the whole column.
    """

    def __init__(self, name: str, wanted: SettableType | None, options: ReadOptions, first_year: int | None) -> None:
        self.name, self.wanted, self._options = name, wanted, options
        self.century = Century(options.first_year or first_year)
        self.parser: CellParser | None = None
        self.candidates = {"": SpellingCandidate()}  # Until there is a parser, every value is invalid.
        self.rows = self.filled = 0
        self.missing_words: set[str] = set()
        self.first_ambiguous: tuple[int, str] | None = None  # The first row and cell that the candidates disagree on.
        self.signs: set[str] = set()  # Currencies and percent.
        self._boolean_words: set[str] = set()
        self._leading_zero = self._long = self._fractions = self._odd_exponents = self._punctuated = False

    @property
    def best(self) -> SpellingCandidate:
        return next(iter(self.candidates.values()))

    @property
    def is_ambiguous(self) -> bool:
        return len(self.candidates) > 1 and self.first_ambiguous is not None

    @property
    def are_codes(self) -> bool:
        """Whether reading the cells as numbers would lose what tells them apart, as in `007`, `12E3` or a long id."""
        return (
            self._leading_zero or (self._long and not self._fractions) or (self._odd_exponents and not self._punctuated)
        )

    @property
    def mixes_currencies(self) -> bool:
        return len(self.signs - {"%"}) > 1

    @property
    def are_letters(self) -> bool:
        """Whether what looked like booleans are categories: `F` with no `T`, or `F` beside `yes`."""
        return self.parser is BOOLEANS and (self._boolean_words in ({"f"}, {"t"}) or bool(self.best.invalid_count))

    @property
    def stays_strings(self) -> bool:
        """Whether the cells are kept as written, since no type was asked for and none fits them all."""
        if self.wanted:
            return False
        only_words = not self.filled and bool(self.missing_words)
        return bool(self.best.invalid_count) or self.are_codes or self.are_letters or only_words

    def kind(self, spelling: str) -> pa.DataType:
        """The Arrow type of the column's values in this spelling."""
        if self.stays_strings:
            return pa.string()
        if kinds := self.candidates[spelling].kinds:
            return wide_enough(*kinds)
        return {"datetime": pa.date32(), "embedding": VECTOR}.get(self.wanted or "", pa.float64())

    def add(self, texts: pa.Array) -> ValuesBySpelling:
        """Count the next cells, and return their values in each spelling that is still a candidate."""
        plain = self._read_if_plain(texts)
        cells, readings = (texts, plain) if plain else self._read(texts)
        filled = len(cells) - cells.null_count
        for spelling, values in readings.items():
            candidate = self.candidates[spelling]
            if values.null_count > cells.null_count:
                candidate.add_invalid(cells, pc.and_(values.is_null(), cells.is_valid()), self.rows)
            if values.null_count < len(values):
                candidate.kinds.add(values.type)
        fewest = min(self.candidates[spelling].invalid_count for spelling in readings)
        self.candidates = {
            name: self.candidates[name] for name in readings if self.candidates[name].invalid_count == fewest
        }
        readings = {spelling: readings[spelling] for spelling in self.candidates}
        self._note_ambiguity(cells, list(readings.values()))
        if self.parser is NUMBERS and not self.wanted and filled:
            self._note_codes(cells, next(iter(readings.values())))
        self.rows += len(cells)
        self.filled += filled
        return readings

    def convert(self, texts: pa.Array, spelling: str) -> pa.Array:
        """Parse cells that `add` has already seen, in the inferred spelling."""
        kind = self.kind(spelling)
        if self.stays_strings:
            return texts
        if self.parser is None:
            return pa.nulls(len(texts), kind)
        cells = split_missing_words(texts)[0] if self.missing_words else texts
        return cast_to(self.parser.read(cells, [spelling], Century(self.century.chosen(spelling)))[spelling], kind)

    def _read_if_plain(self, texts: pa.Array) -> ValuesBySpelling | None:
        """The fast path for plain numbers, which most columns hold. None for anything else."""
        if self.parser is NUMBERS:
            return None if self.missing_words else read_if_plain(texts, list(self.candidates))
        text = b"" if self.parser or self.wanted not in (None, "numeric") else text_of(texts)
        if not text or text.translate(None, b"-.0123456789eE") or LIKE_MONTH.match(text[:7].decode()):
            return None
        if readings := read_if_plain(texts, self._spellings(NUMBERS)):
            self._set_parser(NUMBERS)
        return readings

    def _spellings(self, parser: CellParser) -> Sequence[str]:
        given = getattr(self._options, parser.option, None)
        return [given] if given else parser.spellings

    def _set_parser(self, parser: CellParser) -> None:
        self.parser, self.candidates = parser, {spelling: self.best.copy() for spelling in self._spellings(parser)}

    def _read(self, texts: pa.Array) -> tuple[pa.Array, ValuesBySpelling]:
        """The cells with null for each word for missing, and their values in each candidate spelling."""
        cells, words = split_missing_words(texts)
        self.missing_words |= words
        if cells.null_count > texts.null_count and not words:
            self.missing_words.add("")
        if self.parser is None and (parser := likely_parser(cells, self.wanted)):
            self._set_parser(parser)
        spellings = list(self.candidates)
        if self.parser is None or cells.null_count == len(cells):
            return cells, dict.fromkeys(spellings, pa.nulls(len(cells)))
        if self.parser is NUMBERS:
            if plain := read_if_plain(cells, spellings):
                return cells, plain
            text = text_of(cells)
            self.signs |= {sign for sign in CURRENCIES + "%" if sign.encode() in text}
        readings = self.parser.read(cells, spellings, self.century)
        if not self.wanted and self.parser in (DATES, BOOLEANS):
            readings = self._only_unmistakable(cells, readings)
        return cells, readings

    def _only_unmistakable(self, cells: pa.Array, readings: ValuesBySpelling) -> ValuesBySpelling:
        """Count `yes` as no boolean, and 20240131 as no date: they need a column of a known type."""
        if self.parser is DATES:
            sure = pc.invert(pc.ascii_is_decimal(cells))
        else:
            lower = pc.ascii_lower(cells)
            sure = pc.is_in(lower, pa.array(list(TRUE_FALSE_WORDS)))
            self._boolean_words.update(pc.unique(lower.filter(sure)).to_pylist())
        if not sure.false_count:
            return readings
        return {spelling: pc.if_else(sure, values, None) for spelling, values in readings.items()}

    def _note_ambiguity(self, cells: pa.Array, readings: list[pa.Array]) -> None:
        if self.first_ambiguous is None and (place := _first_difference(readings)) is not None:
            self.first_ambiguous = self.rows + place + 1, cells[place].as_py()

    def _note_codes(self, cells: pa.Array, numbers: pa.Array) -> None:
        """Look for the signs that `are_codes` goes by."""
        if numbers.null_count == len(numbers):
            return
        self._leading_zero = self._leading_zero or has_leading_zero(cells)
        if pa.types.is_floating(numbers.type) and not (self._fractions and self._punctuated):
            others = text_of(cells).translate(None, b"0123456789")
            self._fractions |= bool(others.translate(None, b"-+"))
            self._punctuated |= bool(others.translate(None, b"eE"))
            if not self._punctuated:
                self._odd_exponents |= bool(pc.match_substring_regex(cells, _ODD_EXPONENT).true_count)
        if not self._fractions:
            self._long |= max(map(abs, pc.min_max(numbers).as_py().values())) >= _LARGEST_EXACT_INTEGER


def _first_difference(readings: list[pa.Array]) -> int | None:
    """The first position at which the candidate spellings give different values."""
    first, places = readings[0], []
    for other in readings[1:]:
        if other is not first:
            kind = wide_enough(first.type, other.type)
            places += pc.indices_nonzero(pc.not_equal(cast_to(first, kind), cast_to(other, kind)))[:1].to_pylist()
    return min(places, default=None)


def cast_to(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    return values.cast(kind, safe=False)  # A long integer among fractions becomes the nearest float.
