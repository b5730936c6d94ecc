"""The parsers for a column of text (numbers, dates, booleans and vectors), and guessing which one to try."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gpu_core.tables.columns.dates import DAY_PATTERN, Century, DateCells, are_months, read_iso_dates
from gpu_core.tables.columns.numbers import CURRENCIES, GAPS, MINUS, read_numbers, read_plain_numbers
from gpu_core.tables.columns.vectors import LIKE_VECTOR, read_vectors
from gpu_core.tables.columns.words import TRUE_FALSE_WORDS, YES_NO_WORDS, read_booleans
from gpu_core.tables.read_options import SettableType

_SAMPLED_CELLS = 40
_LONGEST_VALUE = 100
_LIKE_NUMBER = re.compile(rf"[-+({MINUS}{CURRENCIES}{GAPS}]*([.,]?\d[\d.,{GAPS}]*(e[+-]?\d+)?|inf|infinity)\W{{0,3}}")
_LIKE_DATE = re.compile(DAY_PATTERN + r"($|[t, ])")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")

ValuesBySpelling = dict[str, pa.Array]  # By spelling, with null for a cell that does not fit it.


@dataclass(frozen=True)
class CellParser:
    """Parses text cells as one kind of value, in each of the spellings that the kind has."""

    noun: str  # What messages call its values.
    type: SettableType
    example: str
    option: str  # The read option that chooses a spelling.
    spellings: tuple[str, ...]
    read: Callable[[pa.Array, Sequence[Any], Century], ValuesBySpelling]


def read_if_plain(cells: pa.Array, spellings: Sequence[str]) -> ValuesBySpelling | None:
    """The fast path for numbers as programs write them. None if each decimal mark has to be tried."""
    if "." not in spellings or (numbers := read_plain_numbers(cells)) is None:
        return None
    if len(spellings) == 1 or pa.types.is_integer(numbers.type):
        return dict.fromkeys(spellings, numbers)
    head = (cell.as_py() or "" for cell in cells[:1024])
    return {".": numbers} if any("." in text and not _MAY_BE_THOUSANDS.fullmatch(text) for text in head) else None


def _read_numbers(cells: pa.Array, marks: Sequence[Any], _: Century) -> ValuesBySpelling:
    if len(marks) > 1 and len(cells) > 4096:
        # A mark that fails where the other does not can never settle the column, so the first cells may rule it out.
        failures = {mark: read_numbers(cells[:1024], mark).null_count for mark in marks}
        marks = [mark for mark in marks if failures[mark] == min(failures.values())]
    return {mark: read_numbers(cells, mark) for mark in marks}


def _read_dates(cells: pa.Array, orders: Sequence[Any], century: Century) -> ValuesBySpelling:
    if (times := read_iso_dates(cells)) is not None:
        return dict.fromkeys(orders, times)
    fields = DateCells(cells)
    return {order: fields.read(order, century) for order in orders}


NUMBERS = CellParser("numbers", "numeric", "a number such as 1234.5", "decimal_mark", (".", ","), _read_numbers)
DATES = CellParser(
    "dates",
    "datetime",
    "a date such as 2024-12-31 or 2024-12-31T23:59:00",
    "date_order",
    ("DMY", "MDY", "YMD"),
    _read_dates,
)
BOOLEANS = CellParser(
    "true and false", "numeric", "yes or no, or true or false", "", ("",), lambda cells, *_: {"": read_booleans(cells)}
)
VECTORS = CellParser(
    "lists of numbers",
    "embedding",
    "a list such as [0.5, 1.25]",
    "",
    ("",),
    lambda cells, *_: {"": read_vectors(cells)},
)


def likely_parser(cells: pa.Array, wanted: SettableType | None) -> CellParser | None:
    """Guess from a sample which parser to try on every cell. None for categories, or if no cell has a value."""
    if wanted == "datetime":
        return DATES
    if wanted == "embedding":
        return VECTORS
    sample = _sample(cells)
    if not sample:
        return None
    if wanted:
        words = [text for text in sample if text not in ("0", "1")]
        truths = sum(text in TRUE_FALSE_WORDS or text in YES_NO_WORDS for text in words)
        return BOOLEANS if truths and 2 * truths >= len(words) else NUMBERS
    if are_months(sample):
        return DATES
    tests = (
        (DATES, _LIKE_DATE.match),
        (NUMBERS, _LIKE_NUMBER.fullmatch),
        (BOOLEANS, TRUE_FALSE_WORDS.__contains__),
        (VECTORS, LIKE_VECTOR.match),
    )
    # Dates come first, since 1.2.2024 looks like a number too.
    return next((parser for parser, fits in tests if 2 * sum(map(bool, map(fits, sample))) >= len(sample)), None)


def _sample(cells: pa.Array) -> list[str]:
    """Evenly spaced values, in lower case."""
    filled = cells.drop_null() if cells.null_count else cells
    places = range(0, len(filled), len(filled) // _SAMPLED_CELLS + 1)
    return [filled[place].as_py()[:_LONGEST_VALUE].lower() for place in places]
