"""Reading an input column as the kind that the model expects, whatever Arrow type it arrives in."""

import math
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.data.dates import SECONDS_PER_DAY
from gpu_core.data.table import Rows
from gpu_core.errors import InvalidInput, Problem

BOOLEAN_WORDS = {"no": 0, "yes": 1, "false": 0, "true": 1}  # In any case.
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_numbers(rows: Rows, name: str) -> NDArray[np.float64]:
    """Numbers, booleans or the text of either, with NaN for a missing value."""
    column = _plain_column(rows, name)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's own cast to float does not always give the nearest one.
        return np.asarray(column.cast(pa.float64()).to_numpy(), np.float64)
    if not _is_number(column.type):
        return _parse(booleans_as_digits(column), rows, name, float, "a number")
    if column.null_count:
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(), np.float64)


def booleans_as_digits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text with 1 for yes and true, and 0 for no and false. Any other cell stays as it is."""
    if not _is_text(column.type):
        return column
    digits = pa.array(map(str, BOOLEAN_WORDS.values()), column.type)
    return pc.coalesce(pc.take(digits, pc.index_in(pc.ascii_lower(column), pa.array(list(BOOLEAN_WORDS)))), column)


def read_seconds(rows: Rows, name: str) -> NDArray[np.float64]:
    """Dates, timestamps or ISO 8601 text as seconds since 1970, with NaN for a missing value. No zone means UTC."""
    column = _plain_column(rows, name)
    if pa.types.is_date32(column.type):
        return np.asarray(column.cast(pa.int32()).to_numpy(), np.float64) * SECONDS_PER_DAY
    if pa.types.is_date64(column.type):
        column = column.cast(pa.timestamp("ms"))
    if not pa.types.is_timestamp(column.type):
        return _parse(column, rows, name, _iso_seconds, "a date such as 2024-03-31 or 2024-03-31T13:30:00Z")
    # Dividing in two parts gives a moment the same number in every unit.
    per_second = _TICKS_PER_SECOND[column.type.unit]
    whole, ticks = np.divmod(column.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    return np.where(column.is_null().to_numpy(), np.nan, whole + ticks / per_second)


def read_categories(rows: Rows, name: str) -> pa.ChunkedArray:
    """The column, in a type whose values have a text."""
    column = _plain_column(rows, name)
    kind = column.type
    if _is_text(kind) or _is_number(kind) or pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        return column
    _refuse_any_value(column, rows, name, "a category: text, a number or a boolean")
    return pa.chunked_array([pa.nulls(len(column), pa.string())])


def _plain_column(rows: Rows, name: str) -> pa.ChunkedArray:
    """The column without the encodings that only some of Arrow's functions accept."""
    column = rows.column(name)
    if pa.types.is_dictionary(column.type):
        if pa.types.is_string_view(column.type.value_type):
            column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        column = column.cast(column.type.value_type)
    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind))


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _iso_seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).timestamp() + moment.microsecond / 10**6


def _parse(
    column: pa.ChunkedArray, rows: Rows, name: str, parse: Callable[[str], float], expected: str
) -> NDArray[np.float64]:
    """Parse text, in which a blank is missing. A column of any other type must be missing throughout."""
    numbers = np.full(len(column), np.nan)
    if not _is_text(column.type) or not len(column):
        _refuse_any_value(column, rows, name, expected)
        return numbers
    encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    codes = encoded.indices.to_numpy()
    for code, text in enumerate(encoded.dictionary.to_pylist()):  # In the order in which they first occur.
        try:
            numbers[code] = parse(text) if text else math.nan
        except ValueError:
            raise _wrong_value(text, rows, int(np.argmax(codes == code)), name, expected) from None
    return np.asarray(numbers.take(codes))


def _refuse_any_value(column: pa.ChunkedArray, rows: Rows, name: str, expected: str) -> None:
    # pandas fills an empty column with NaN, whatever it was meant to hold.
    present = np.flatnonzero(~pc.is_null(column, nan_is_null=True).to_numpy())
    if len(present):
        position = int(present[0])
        raise _wrong_value(str(column[position]), rows, position, name, expected)


def _wrong_value(value: str, rows: Rows, position: int, name: str, expected: str) -> InvalidInput:
    row = int(rows.numbers()[position]) + 1
    message = f"Column {name!r} holds {value[:80]!r} in row {row}, where it needs {expected}."
    return InvalidInput(Problem(message, column=name, row=row, value=value))
