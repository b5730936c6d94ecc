"""Reading a typed column as the numbers, seconds or categories that features are made from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.features.dates import SECONDS_PER_DAY
from gpu_core.tables.columns.arrow_types import is_ready
from gpu_core.tables.columns.words import BOOLEAN_WORDS
from gpu_core.tables.conversion import converted
from gpu_core.tables.read_options import SettableType
from gpu_core.tables.rows import Rows
from gpu_core.tables.table import renumbering_rows

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_numbers(rows: Rows, name: str) -> NDArray[np.float64]:
    """A column of numbers, booleans or the text of either, as float64 with NaN for a missing value."""
    column = _plain_column(rows, name)
    if not _is_number(column.type):
        column = _converted(booleans_as_digits(column), rows, name, "numeric")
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
    """Dates or timestamps as seconds since 1970, with NaN for a missing value. No zone means UTC."""
    column = _plain_column(rows, name)
    if not is_ready(column.type, "datetime"):
        column = _converted(column, rows, name, "datetime")
    if pa.types.is_date32(column.type):
        return np.asarray(column.cast(pa.int32()).to_numpy(), np.float64) * SECONDS_PER_DAY
    # Dividing in two parts gives a moment the same number in every unit.
    per_second = _TICKS_PER_SECOND[column.type.unit]
    whole, ticks = np.divmod(column.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    return np.where(column.is_null().to_numpy(), np.nan, whole + ticks / per_second)


def read_categories(rows: Rows, name: str) -> pa.ChunkedArray:
    """The column, in an Arrow type that `CategoryColumn` can turn into text."""
    column = _plain_column(rows, name)
    kind = column.type
    if _is_text(kind) or _is_number(kind) or pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        return column
    return _converted(column, rows, name, "categorical")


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


def _converted(column: pa.ChunkedArray, rows: Rows, name: str, wanted: SettableType) -> pa.ChunkedArray:
    with renumbering_rows(lambda place: rows.numbers()[place]):
        return converted(name, column, wanted)
