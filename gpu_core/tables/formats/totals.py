"""Recognising the row of totals that a report puts below its table."""

import math
import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.columns.numbers import read_numbers
from gpu_core.tables.spellings import DecimalMark

_LABEL = re.compile(
    r"((grand|overall|sub) ?)?(totals?|sum|summe|gesamt\w*|totale|totaal|suma|razem|итого|всего|[合总總][計计]):?",
    re.IGNORECASE,
)
_MARKS: tuple[DecimalMark, ...] = (".", ",")
_ROUNDING = 1e-3  # The cells may be shown with fewer digits than were added.
_COLUMNS_TRIED, _ROWS_TRIED = 20, 64
_FEWEST_TERMS = 3  # for a sum with no label to be no accident


def total_label(row: pa.RecordBatch) -> str | None:
    """The row's first filled cell, if that is a word such as `Total`."""
    first = next((column[0] for column in row.columns if not column.null_count), None)
    label = first.as_py() if first is not None and pa.types.is_string(first.type) else None
    return label if label and _LABEL.fullmatch(label) else None


def holds_totals(end: pa.RecordBatch, batches: Iterable[pa.RecordBatch]) -> bool:
    """Whether the last row of `end` adds up the others of `batches`, which are read only if it may.

    With a label, one column is enough. Else all its numbers must be sums: two at least, or one and nothing else.
    """
    end, is_labelled = end[-_ROWS_TRIED:], total_label(end[-1:]) is not None
    filled = [at for at in range(min(end.num_columns, _COLUMNS_TRIED)) if end.column(at)[-1].is_valid]
    totals: dict[tuple[int, DecimalMark], float] = {}
    for at in filled:
        readings = {mark: _numbers(end.column(at), mark) for mark in _MARKS}
        own = {(at, mark): total for mark, numbers in readings.items() if (total := numbers[-1].as_py())}
        if own and not is_labelled and all(total < pc.max(readings[mark]).as_py() for (_, mark), total in own.items()):
            return False
        totals |= own
    numeric = {at for at, _ in totals}
    if not numeric or not (is_labelled or len(numeric) > 1 or (numeric == set(filled) and 0 not in filled)):
        return False
    sums, terms = dict.fromkeys(totals, 0.0), dict.fromkeys(totals, -1)
    for batch in batches:
        for at, mark in totals:
            numbers = _numbers(batch.column(at), mark)
            sums[at, mark] += pc.sum(numbers, min_count=0).as_py()
            terms[at, mark] += pc.not_equal(numbers, 0.0).true_count
    fewest, tolerance = (2, _ROUNDING) if is_labelled else (_FEWEST_TERMS, 1e-9)
    added = {
        at
        for (at, mark), total in totals.items()
        if terms[at, mark] >= fewest and math.isclose(sums[at, mark] - total, total, rel_tol=tolerance)
    }
    return bool(added) if is_labelled else added == numeric


def _numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    if pa.types.is_string(cells.type):
        cells = read_numbers(cells, mark)
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells.cast(pa.float64(), safe=False) if is_number else pa.nulls(len(cells), pa.float64())
