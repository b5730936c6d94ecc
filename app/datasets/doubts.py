"""Warnings about a column that was left as categories although it looks like something else."""

import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.column_types import without_missing_words

_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_SPELLED_NUMBER = r"^[(+\-\x{2212}]?\p{Sc}?\pZ?-?\d[\d.,'\x{2019}\pZ]*(%|\p{Sc}|\)|-)?$"
_SPELLED_DATE = r"^(\d{1,4}[./ -](\d{1,2}|\pL{3,9})[./ -]\d{2,4}|\pL{3,9}\.? \d{1,2},? \d{4})"
_MOST = 0.8
_ROWS_NAMED = 3


def doubt_about(name: str, texts: pa.ChunkedArray) -> str | None:
    cells = without_missing_words(texts)
    filled = len(cells) - cells.null_count
    if not filled:
        return None

    def mostly(matches: pa.ChunkedArray) -> bool:
        return bool(pc.sum(matches).as_py() >= _MOST * filled)

    opening = f"Column {name!r} is read as categorical"
    numbers = pc.match_substring_regex(cells, _PLAIN_NUMBER)
    rows = pc.indices_nonzero(pc.invert(numbers))[:_ROWS_NAMED].to_pylist()
    if not rows:
        return f"{opening}, to keep its leading zeros or long ids as typed. `column_types` can make it numeric."
    strays = ", ".join(f"{cells[row].as_py()[:50]!r} in row {row + 1}" for row in rows)
    if mostly(numbers):
        return f"{opening}, although most of it is numbers, because of {strays}. Empty such cells to make it numeric."
    if mostly(pc.match_substring_regex(cells, _SPELLED_DATE)):
        return f"{opening}, although it looks like dates ({strays}). Write them all as 2024-12-31 to make it datetime."
    if mostly(pc.match_substring_regex(cells, _SPELLED_NUMBER)):
        return f"{opening}, although it looks like numbers ({strays}). Write them as 1234.5 to make it numeric."
    return None
