"""What is known of one column of text, as its cells go by."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.accents import text_of
from gpu_core.tables.columns.dates import LIKE_MONTH, Century
from gpu_core.tables.columns.families import DATES, NUMBERS, TRUTHS, Family, Readings, likely_family, read_plainly
from gpu_core.tables.columns.kinds import wide_enough
from gpu_core.tables.columns.numbers import CURRENCIES, has_leading_zero
from gpu_core.tables.columns.vectors import VECTOR
from gpu_core.tables.columns.words import TRUTH_WORDS, split_missing_words
from gpu_core.tables.options import ReadOptions, SettableType

FEW = 10
_ROWS_NAMED = 5
_LARGEST_EXACT_INTEGER = 2**53
_ODD_EXPONENT = r"^(\d\d+[eE]\d+|\d[eE]\d{3,})$"  # No program writes a number so.


@dataclass
class SpellingCandidate:
    """How one spelling has fared."""

    kinds: set[pa.DataType] = field(default_factory=set)
    strays: int = 0
    first_strays: list[tuple[int, str]] = field(default_factory=list)  # Rows and cells.
    stray_texts: dict[str, int] = field(default_factory=dict)  # With their first rows, until there are more than a few.

    def add_strays(self, cells: pa.Array, stray: pa.Array, rows_before: int) -> None:
        self.strays += stray.true_count
        if room := _ROWS_NAMED - len(self.first_strays):
            places = pc.indices_nonzero(stray)[:room].to_pylist()
            self.first_strays += [(rows_before + place + 1, cells[place].as_py()) for place in places]
        if len(self.stray_texts) <= FEW:
            strays = cells.filter(stray)
            texts = pc.unique(strays)[: FEW + 1]
            # With more than a few, their rows are never named.
            places = pc.indices_nonzero(stray).take(pc.index_in(texts, strays if len(texts) <= FEW else texts))
            for text, place in zip(texts.to_pylist(), places.to_pylist(), strict=True):
                self.stray_texts.setdefault(text, rows_before + place + 1)

    def copy(self) -> "SpellingCandidate":
        return SpellingCandidate(set(), self.strays, list(self.first_strays), dict(self.stray_texts))


class ColumnStatistics:
    """Every cell is tried in each spelling that still fits best, so the verdict rests on the whole column."""

    def __init__(self, name: str, wanted: SettableType | None, options: ReadOptions, first_year: int | None) -> None:
        self.name, self.wanted, self._options = name, wanted, options
        self.century = Century(options.first_year or first_year)
        self.family: Family | None = None
        self.rivals = {"": SpellingCandidate()}  # Until there is a family, every value is a stray.
        self.rows = self.filled = 0
        self.missing_words: set[str] = set()
        self.doubt: tuple[int, str] | None = None  # The first row and cell that the rivals read differently.
        self.signs: set[str] = set()  # Currencies and percent.
        self._truth_words: set[str] = set()
        self._leading_zero = self._long = self._fractions = self._odd_exponents = self._punctuated = False

    @property
    def best(self) -> SpellingCandidate:
        return next(iter(self.rivals.values()))

    @property
    def is_ambiguous(self) -> bool:
        return len(self.rivals) > 1 and self.doubt is not None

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
        """`F` with no `T` is a category, and so is `F` beside `yes`."""
        return self.family is TRUTHS and (self._truth_words in ({"f"}, {"t"}) or bool(self.best.strays))

    @property
    def is_text(self) -> bool:
        if self.wanted:
            return False
        only_words = not self.filled and bool(self.missing_words)
        return bool(self.best.strays) or self.are_codes or self.are_letters or only_words

    def kind(self, spelling: str) -> pa.DataType:
        if self.is_text:
            return pa.string()
        if kinds := self.rivals[spelling].kinds:
            return wide_enough(*kinds)
        return {"datetime": pa.date32(), "embedding": VECTOR}.get(self.wanted or "", pa.float64())

    def add(self, texts: pa.Array) -> Readings:
        """Take in the next cells, and give their values in each spelling that is still in the running."""
        plain = self._read_plainly(texts)
        cells, readings = (texts, plain) if plain else self._read(texts)
        filled = len(cells) - cells.null_count
        for spelling, values in readings.items():
            rival = self.rivals[spelling]
            if values.null_count > cells.null_count:
                rival.add_strays(cells, pc.and_(values.is_null(), cells.is_valid()), self.rows)
            if values.null_count < len(values):
                rival.kinds.add(values.type)
        fewest = min(self.rivals[spelling].strays for spelling in readings)
        self.rivals = {name: self.rivals[name] for name in readings if self.rivals[name].strays == fewest}
        readings = {spelling: readings[spelling] for spelling in self.rivals}
        self._note_doubt(cells, list(readings.values()))
        if self.family is NUMBERS and not self.wanted and filled:
            self._note_codes(cells, next(iter(readings.values())))
        self.rows += len(cells)
        self.filled += filled
        return readings

    def convert(self, texts: pa.Array, spelling: str) -> pa.Array:
        """The values of cells that were surveyed before."""
        kind = self.kind(spelling)
        if self.is_text:
            return texts
        if self.family is None:
            return pa.nulls(len(texts), kind)
        cells = split_missing_words(texts)[0] if self.missing_words else texts
        return as_kind(self.family.read(cells, [spelling], Century(self.century.chosen(spelling)))[spelling], kind)

    def _read_plainly(self, texts: pa.Array) -> Readings | None:
        """Most columns hold plain numbers, and are spared a look at what else they might be."""
        if self.family is NUMBERS:
            return None if self.missing_words else read_plainly(texts, list(self.rivals))
        text = b"" if self.family or self.wanted not in (None, "numeric") else text_of(texts)
        if not text or text.translate(None, b"-.0123456789eE") or LIKE_MONTH.match(text[:7].decode()):
            return None
        if readings := read_plainly(texts, self._spellings(NUMBERS)):
            self._begin(NUMBERS)
        return readings

    def _spellings(self, family: Family) -> Sequence[str]:
        given = getattr(self._options, family.option, None)
        return [given] if given else family.spellings

    def _begin(self, family: Family) -> None:
        self.family, self.rivals = family, {spelling: self.best.copy() for spelling in self._spellings(family)}

    def _read(self, texts: pa.Array) -> tuple[pa.Array, Readings]:
        cells, words = split_missing_words(texts)
        self.missing_words |= words
        if cells.null_count > texts.null_count and not words:
            self.missing_words.add("")
        if self.family is None and (family := likely_family(cells, self.wanted)):
            self._begin(family)
        spellings = list(self.rivals)
        if self.family is None or cells.null_count == len(cells):
            return cells, dict.fromkeys(spellings, pa.nulls(len(cells)))
        if self.family is NUMBERS:
            if plain := read_plainly(cells, spellings):
                return cells, plain
            text = text_of(cells)
            self.signs |= {sign for sign in CURRENCIES + "%" if sign.encode() in text}
        readings = self.family.read(cells, spellings, self.century)
        if not self.wanted and self.family in (DATES, TRUTHS):
            readings = self._only_unmistakable(cells, readings)
        return cells, readings

    def _only_unmistakable(self, cells: pa.Array, readings: Readings) -> Readings:
        """`yes` is a boolean, and 20240131 a date, only in a column that is known to hold such."""
        if self.family is DATES:
            sure = pc.invert(pc.ascii_is_decimal(cells))
        else:
            lower = pc.ascii_lower(cells)
            sure = pc.is_in(lower, pa.array(list(TRUTH_WORDS)))
            self._truth_words.update(pc.unique(lower.filter(sure)).to_pylist())
        if not sure.false_count:
            return readings
        return {spelling: pc.if_else(sure, values, None) for spelling, values in readings.items()}

    def _note_doubt(self, cells: pa.Array, readings: list[pa.Array]) -> None:
        if self.doubt is None and (place := first_difference(readings)) is not None:
            self.doubt = self.rows + place + 1, cells[place].as_py()

    def _note_codes(self, cells: pa.Array, numbers: pa.Array) -> None:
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


def first_difference(readings: list[pa.Array]) -> int | None:
    """The first place at which rival spellings give different values."""
    first, places = readings[0], []
    for other in readings[1:]:
        if other is not first:
            kind = wide_enough(first.type, other.type)
            places += pc.indices_nonzero(pc.not_equal(as_kind(first, kind), as_kind(other, kind)))[:1].to_pylist()
    return min(places, default=None)


def as_kind(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    return values.cast(kind, safe=False)  # A long integer among fractions becomes the nearest float.
