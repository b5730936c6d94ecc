"""The words for a missing value, and for true and false."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# Only among numbers and dates. In a category, `NA` may be Namibia.
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n", "none", "nil"}
    | {"missing", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
# A column of these alone is boolean.
TRUE_FALSE_WORDS = {
    word: truth
    for pair in ("false true", "f t", "falsch wahr", "faux vrai", "falso verdadero")
    for word, truth in zip(pair.split(), (False, True), strict=True)
}
# These are stored as text, so that labels keep it, unless the column is known to be numeric.
YES_NO_WORDS = {"no": False, "yes": True, "n": False, "y": True, "off": False, "on": True}
BOOLEAN_WORDS = {"no": 0, "yes": 1, "false": 0, "true": 1}  # A feature of these alone is read as booleans.

_LONG_COLUMN = 4096  # cells
_NUMBER = re.compile(r"(-?\d+)(?:[.,](\d*?)0*)?")  # its whole part, and its fraction without trailing zeros
_MISSING = pa.array(sorted(MISSING_WORDS))
_BOOLEANS = TRUE_FALSE_WORDS | YES_NO_WORDS | {"0": False, "1": True}
_BOOLEAN_TEXTS, _BOOLEAN_VALUES = pa.array(list(_BOOLEANS)), pa.array(list(_BOOLEANS.values()))

_YES_NO_OR_MISSING = MISSING_WORDS.union(BOOLEAN_WORDS)
_YES_NO_TEXTS = pa.array(list(BOOLEAN_WORDS))


def split_missing_words(texts: pa.Array) -> tuple[pa.Array, set[str]]:
    """The cells with null for each usual word for missing, and the words that were found."""
    found = pc.is_in(pc.ascii_lower(texts), _MISSING)
    if not found.true_count:
        return texts, set()
    return pc.if_else(found, None, texts), set(pc.unique(texts.filter(found)).to_pylist()) - {""}


def without_words(column: pa.Array, words: Sequence[str]) -> pa.Array:
    """Put null for each of the user's words for missing. A number or a date matches by value: -999.0 is -999."""
    kind, types = column.type, pa.types
    for word in map(str.strip, words):
        number = _NUMBER.fullmatch(word)
        if types.is_string(kind):
            found = pc.match_substring_regex(column, _spellings_of(number)) if number else pc.equal(column, word)
        elif types.is_boolean(kind) or (value := marker_value(word, kind)) is None:
            continue
        else:
            found = pc.equal(column, value[0])
        if found.true_count:
            column = pc.if_else(found, None, column)
    return column


def _spellings_of(number: re.Match[str]) -> str:
    """A pattern for the number with either decimal mark, and any trailing zeros."""
    whole, fraction = number.groups("")
    return rf"^{whole}[.,]{fraction}0*$" if fraction else rf"^{whole}([.,]0+)?$"


def marker_value(word: str, kind: pa.DataType) -> pa.Array | None:
    """A missing-value marker as one number or date of that type, or None if it spells none."""
    number = _NUMBER.fullmatch(word)
    if pa.types.is_timestamp(kind) and (moment := cast_or_none(pa.array([word]), pa.timestamp(kind.unit))) is not None:
        return moment.cast(kind)
    return cast_or_none(pa.array([".".join(filter(None, number.groups())) if number else word]), kind)


def read_booleans(cells: pa.Array) -> pa.Array:
    """Booleans, with null for a cell that is no word for true or false."""
    return _BOOLEAN_VALUES.take(pc.index_in(pc.ascii_lower(cells), _BOOLEAN_TEXTS))


def cast_or_none(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        if len(cells) > _LONG_COLUMN:
            cells[:64].cast(kind)  # Arrow goes on to the end after a failure, and builds a message for each.
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


class YesNoDetector:
    """Detects, a batch at a time, whether a column of text holds only yes and no."""

    def __init__(self, *, is_settled: bool) -> None:
        self._is_settled, self._fits = is_settled, True
        self._words: set[str] = set()
        self.has_missing_words = False

    @property
    def detected(self) -> bool:
        # With no other answer beside it, `NO` may be Norway.
        return self._fits and (self._is_settled or any(word.lower() in ("yes", "no") for word in self._words - {"NO"}))

    def add(self, texts: pa.Array) -> None:
        # The first cells rule out nearly every column.
        self._fits = self._fits and _YES_NO_OR_MISSING.issuperset(
            text.lower() for text in texts[:8].to_pylist() if text
        )
        if self._fits:
            distinct = pc.unique(texts).drop_null()
            words = split_missing_words(distinct)[0].drop_null()
            self._fits = not pc.is_in(pc.ascii_lower(words), _YES_NO_TEXTS).false_count
            self.has_missing_words |= len(words) < len(distinct)
            self._words.update(words.to_pylist() if self._fits else ())
