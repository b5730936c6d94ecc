"""Arrow columns from the Python values of JSON, workbooks and lists, where each cell has a type of its own."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core.tables.columns.vectors import VECTOR
from gpu_core.tables.formats.grid import trimmed

_LARGEST_EXACT_INTEGER = 2**53
_PLAIN = {str, int, bool, type(None), date, datetime, timedelta, dict}
_NUMBERS = {int, float}


@dataclass
class CellTypes:
    """The Python types in a column, which decide its Arrow type. `add` every cell before calling `array`."""

    kinds: set[type] = field(default_factory=set)

    def add(self, cells: Sequence[Any]) -> None:
        kinds = set(map(type, cells)) - {type(None)}
        if int in kinds and any(type(cell) is int and abs(cell) >= _LARGEST_EXACT_INTEGER for cell in cells):
            kinds.add(str)  # A long id keeps its digits.
        if list in kinds and not all(is_vector(cell) for cell in cells if type(cell) is list):
            kinds.add(str)
        self.kinds |= kinds

    @property
    def arrow_type(self) -> pa.DataType:
        for kinds, arrow_type in (
            ({str}, pa.string()),
            ({bool}, pa.bool_()),
            ({int}, pa.int64()),
            (_NUMBERS, pa.float64()),
            ({date}, pa.date32()),
            ({date, datetime}, pa.timestamp("us")),
            ({timedelta}, pa.duration("us")),
            ({list}, VECTOR),
        ):
            if self.kinds <= kinds:
                return arrow_type
        return pa.string()

    @property
    def is_text(self) -> bool:
        return bool(self.arrow_type == pa.string())

    @property
    def has_decimal_points(self) -> bool:
        return self.is_text and float in self.kinds

    def array(self, cells: Sequence[Any]) -> pa.Array:
        if self.is_text:
            return trimmed(pa.array(cells if self.kinds <= {str} else list(map(as_text, cells)), pa.string()))
        if self.kinds == {date, datetime}:
            cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
        return pa.array(cells, self.arrow_type)


def plain_cells(cells: Iterable[Any]) -> list[Any]:
    """NumPy's and pandas' scalars as Python's own, with None for every kind of missing value."""
    return [cell if type(cell) in _PLAIN else _plain(cell) for cell in cells]


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | list | tuple):
        return [item if type(item) is float else _plain(item) for item in cell]
    if type(cell) in _PLAIN:
        return cell
    if type(cell).__name__ == "NAType" or cell != cell:
        return None
    if isinstance(cell, np.floating | float | Decimal):
        return float(str(cell))  # By way of text, so that a float32's 0.1 stays 0.1.
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.char}8[us]").item()
    for method in ("item", "to_pydatetime", "to_pytimedelta", "to_timestamp"):
        if hasattr(cell, method):
            return _plain(getattr(cell, method)())
    return str(cell)


def as_text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return None if cell != cell else json.dumps(cell, ensure_ascii=False, default=str)


def is_vector(cells: list[Any]) -> bool:
    return all(type(cell) is float or (type(cell) is int and abs(cell) < _LARGEST_EXACT_INTEGER) for cell in cells)
