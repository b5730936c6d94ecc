"""Arrow columns from the Python values of JSON and workbooks, where each cell has a type of its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa

from gpu_core.tables.formats.grid import trimmed

_LARGEST_EXACT_INTEGER = 2**53
_NUMBERS = {int, float}
_VECTOR = pa.list_(pa.float64())


@dataclass
class CellKinds:
    """What a column holds. It is shown every cell before it makes the first array."""

    kinds: set[type] = field(default_factory=set)

    def see(self, cells: Sequence[Any]) -> None:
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
            ({list}, _VECTOR),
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


def as_text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return None if cell != cell else json.dumps(cell, ensure_ascii=False)


def is_vector(cells: list[Any]) -> bool:
    return all(type(cell) is float or (type(cell) is int and abs(cell) < _LARGEST_EXACT_INTEGER) for cell in cells)
