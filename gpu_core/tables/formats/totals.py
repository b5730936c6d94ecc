"""Recognising the row of totals that a report puts below its table."""

import math
import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.columns.numbers import read_numbers
from gpu_core.tables.spellings import DecimalMark

_LABEL = re.compile(
    r"(grand )?totals?\b.*|sum:?|summe:?|gesamt.*|totale|totaal|suma|razem|итого:?|合[計计]", re.IGNORECASE
)
_MARKS: tuple[DecimalMark, ...] = (".", ",")
_ROUNDING = 1e-3  # The cells may be shown with fewer digits than were added.
_FEWEST_TERMS = 3  # for a sum with no label to be no accident


def total_label(row: pa.RecordBatch) -> str | None:
    """The row's first filled cell, if that is a word such as `Total`."""
    first = next((column[0] for column in row.columns if not column.null_count), None)
    label = first.as_py() if first is not None and pa.types.is_string(first.type) else None
    return label if label and _LABEL.fullmatch(label) else None


def holds_totals(last: pa.RecordBatch, batches: Iterable[pa.RecordBatch]) -> bool:
    """Whether the last of these rows adds up the others: in one column if it has a label, else in all that it fills."""
    is_labelled = total_label(last) is not None
    filled = [position for position, column in enumerate(last.columns) if not column.null_count]
    if not is_labelled and 0 in filled:
        return False
    totals = {(at, mark): _numbers(last.column(at), mark)[0].as_py() for at in filled for mark in _MARKS}
    totals = {key: total for key, total in totals.items() if total}
    if not totals or not (is_labelled or {at for at, _ in totals} == set(filled)):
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
    return bool(added) if is_labelled else added == set(filled)


def _numbers(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    if pa.types.is_string(cells.type):
        cells = read_numbers(cells, mark)
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells.cast(pa.float64(), safe=False) if is_number else pa.nulls(len(cells), pa.float64())
