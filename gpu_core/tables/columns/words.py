"""The words for a missing value, and for true and false."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# Only among numbers and dates. In a category, `NA` may be Namibia.
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n", "none", "nil"}
    | {"missing", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
# A column of these alone is boolean.
TRUTH_WORDS = {
    word: truth
    for pair in ("false true", "f t", "falsch wahr", "faux vrai", "falso verdadero")
    for word, truth in zip(pair.split(), (False, True), strict=True)
}
# These are stored as text, so that labels keep it, unless the column is known to be numeric.
ANSWER_WORDS = {"no": False, "yes": True, "n": False, "y": True, "off": False, "on": True}

_MISSING = pa.array(sorted(MISSING_WORDS))
_TRUTHS = TRUTH_WORDS | ANSWER_WORDS | {"0": False, "1": True}
_TRUTH_TEXTS, _TRUTH_VALUES = pa.array(list(_TRUTHS)), pa.array(list(_TRUTHS.values()))


def split_missing_words(texts: pa.Array) -> tuple[pa.Array, set[str]]:
    """The cells with null for each usual word for missing, and the words that were found."""
    found = pc.is_in(pc.ascii_lower(texts), _MISSING)
    if not found.true_count:
        return texts, set()
    return pc.if_else(found, None, texts), set(pc.unique(texts.filter(found)).to_pylist()) - {""}


def without_words(column: pa.Array, words: Sequence[str]) -> pa.Array:
    """Null for each of the user's own words for missing. In a column of numbers, `-999` stands for that number."""
    if not words:
        return column
    if pa.types.is_string(column.type):
        return pc.if_else(pc.is_in(column, pa.array([word.strip() for word in words])), None, column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_date(column.type):
        for word in words:
            if (value := cast_or_none(pa.array([word.strip()]), column.type)) is not None:
                column = pc.if_else(pc.equal(column, value[0]), None, column)
    return column


def read_truths(cells: pa.Array) -> pa.Array:
    """Booleans, with null for a cell that is no word for true or false."""
    return _TRUTH_VALUES.take(pc.index_in(pc.ascii_lower(cells), _TRUTH_TEXTS))


def cast_or_none(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        cells[:64].cast(kind)  # Arrow goes on to the end after a failure, and builds a message for each.
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
