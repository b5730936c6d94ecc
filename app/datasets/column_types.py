"""Giving a column its type. A whole column is typed at once, for uploads and for prediction alike."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.errors import InvalidInput, Problem

SettableType = Literal["numeric", "categorical", "datetime"]
ColumnType = Literal[SettableType, "embedding"]

# Only among numbers and dates. In a category, `NA` may be Namibia.
_MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?")
_MISSING = pa.array(
    [form(word) for word in _MISSING_WORDS for form in (str.lower, str.upper, str.title)] + ["NaN", "NaT"]
)
_LARGEST_EXACT_INTEGER = 2**53


def type_of(column: pa.ChunkedArray) -> ColumnType:
    """The type of a column that `normalize`, `guess` or `convert` gave."""
    if pa.types.is_string(column.type):
        return "categorical"
    if pa.types.is_nested(column.type):
        return "embedding"
    return "datetime" if pa.types.is_temporal(column.type) else "numeric"


def normalize(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Narrow Parquet's many types to numbers, booleans, text, dates, timestamps and lists of numbers."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return normalize(column.cast(kind.value_type))
    if types.is_integer(kind) or types.is_boolean(kind) or types.is_date(kind) or types.is_timestamp(kind):
        return column
    if types.is_floating(kind):
        return column.cast(pa.float32()) if types.is_float16(kind) else column
    if types.is_decimal(kind):
        return guess(column.cast(pa.string()))  # By way of text, so that a long id keeps its digits.
    if types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_duration(kind):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind) or types.is_time(kind):
        return column.cast(pa.string())
    if types.is_binary(kind) or types.is_large_binary(kind):
        with suppress(pa.ArrowInvalid):  # Hive and Impala write text without marking it as such.
            return column.cast(pa.string())
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if is_list and types.is_floating(kind.value_type):
        return column
    return pa.chunked_array([[None if value is None else str(value) for value in column.to_pylist()]], pa.string())


def guess(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers or dates if every cell is one and no digit would be lost; else the text as it was typed."""
    cells = without_missing_words(texts)
    if cells.null_count == len(cells) > texts.null_count:
        return texts
    with suppress(pa.ArrowInvalid):
        numbers = _parse_numbers(cells)
        return texts if _are_codes(cells, numbers) else numbers
    with suppress(pa.ArrowInvalid):
        return _parse_times(cells)
    return texts


def convert(name: str, column: pa.ChunkedArray, wanted: SettableType) -> pa.ChunkedArray:
    """The column as the wanted type, or InvalidInput naming the first row that cannot be read as that."""
    if type_of(column) == wanted:
        return column
    if type_of(column) == "embedding":
        raise InvalidInput(Problem(f"Column {name!r} holds lists, so it cannot be {wanted}.", column=name))
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    texts = column.cast(pa.string())
    if wanted == "categorical":
        return texts
    cells = without_missing_words(pc.utf8_trim_whitespace(texts))
    parse = _parse_numbers if wanted == "numeric" else _parse_times
    with suppress(pa.ArrowInvalid):
        return parse(cells)
    row = bisect_left(range(len(cells) + 1), True, key=lambda count: _fails(parse, cells[:count]))
    value = cells[row - 1].as_py()
    example = "a number such as 1234.5" if wanted == "numeric" else "a date such as 2024-12-31 or 2024-12-31T23:59:00"
    message = (
        f"Column {name!r} is {wanted}, but row {row} holds {value[:50]!r}. Write {example}, or leave the cell empty."
    )
    raise InvalidInput(Problem(message, column=name, row=row, value=value))


def spell_as_numbers(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell as it is written after being read as a number: `2.50` as `2.5`, `TRUE` as `true`, `NA` missing."""
    cells = pc.replace_substring_regex(without_missing_words(texts), r"^(-?\d+\.\d+?)0+$", r"\1")
    return pc.if_else(pc.match_substring_regex(cells, "^(true|false)$", ignore_case=True), pc.utf8_lower(cells), cells)


def without_missing_words(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(texts, _MISSING), None, texts)


def _parse_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        floats = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return cells.cast(pa.bool_())
    # After the floats, because the integer parser alone would take a code such as 0x1F.
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.int64())
    return floats


def _parse_times(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    for kind in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return cells.cast(kind)
    # Where forms are mixed, a time without a zone is in UTC, as it would be alone.
    cells = pc.replace_substring_regex(cells, r"^(\d{4}-\d\d-\d\d)$", r"\1T00:00")
    cells = pc.replace_substring_regex(cells, r"^(.{10}[T ][\d:.]+)$", r"\1Z")
    return cells.cast(pa.timestamp("ns", "UTC"))


def _are_codes(cells: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    """Whether reading the cells as numbers would lose a leading zero, or the last digits of a long id."""
    if pa.types.is_boolean(numbers.type) or cells.null_count == len(cells):
        return False
    if pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py():
        return True
    extremes = pc.min_max(numbers).as_py().values()
    if all(abs(extreme) < _LARGEST_EXACT_INTEGER for extreme in extremes):
        return False
    return bool(pc.all(pc.match_substring_regex(cells, r"^-?\d+$")).as_py())


def _fails(parse: Callable[[pa.ChunkedArray], object], cells: pa.ChunkedArray) -> bool:
    try:
        parse(cells)
    except pa.ArrowInvalid:
        return True
    return False
