"""Finding the row that names the columns, among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from gpu_core.tables.accents import composed
from gpu_core.tables.columns.words import MISSING_WORDS

Row = Sequence[str]  # Trimmed cells.

_FIGURE = re.compile(r"[-+]?[.,]?\d[\d.,:/ T+-]*+([eE][-+]?\d+)?Z?")
_MOST_TITLE_ROWS = 30


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. Rows of a single cell count only where there are no others."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_header(rows: Sequence[Row], expected: frozenset[str]) -> int:
    """The header's position. Some row must have a cell."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    matches = {
        position: len(expected.intersection(map(composed, rows[position]))) for position in filled[:_MOST_TITLE_ROWS]
    }
    known = max(matches, key=matches.__getitem__)
    if matches[known] > max(len(expected) / 2, 1):
        return known
    width = usual_width(rows)
    occupied = sorted({column for row in rows if len(row) == width for column, cell in enumerate(row) if cell})

    def is_complete(row: Row) -> bool:
        # The first column may be an index, which has no name.
        return len(row) == width and all(row[column] for column in occupied[1:])

    def is_wide(row: Row) -> bool:
        return sum(map(bool, row)) > len(occupied) / 2 or is_complete(row)

    first, *later = [position for position in filled if is_wide(rows[position])] or filled
    stands_apart = rows[first][0].startswith("# ") or (bool(later) and later[0] > first + 1)
    if is_complete(rows[first]) and not stands_apart:
        return first
    # A title of several cells, or an untidy header. It is a title if a row of words follows, with figures below.
    for position, below in pairwise(later[:_MOST_TITLE_ROWS]):
        if is_complete(rows[position]) and not rows[position][0].startswith("# "):
            is_header = below == position + 1 and not _figures(rows[position]) and _figures(rows[below])
            return position if is_header else first
    return first


def header_warnings(rows: Sequence[Row], position: int, line: int) -> list[str]:
    """What to say of a header that was found and not given. `line` is its number in the file."""
    warnings, names = [], [name for name in rows[position] if name]
    if titles := [row for row in rows[:position] if any(row)]:
        title = next(filter(None, titles[0]))[:50]
        warnings.append(
            f"Line {line} was taken for the header. Lines above it, from {title!r}, were left out: {len(titles)}. "
            "`header` can name another line."
        )
    below = [row for row in rows[position + 1 :] if any(row) and len(row) == len(rows[position])]
    if below and below[0] != rows[position] and _looks_like_header(below[0], below[1:]):
        warnings.append(
            f"Line {line} was taken for the header, but the row below it, from {next(filter(None, below[0]))[:50]!r}, "
            f"looks like one too. If line {line} is a title, set `header` to the line that names the columns."
        )
    figures = _figures(names)
    # Years and positions are usual names, and they rise.
    rising = all(name.isdecimal() for name in figures) and figures == sorted(
        figures, key=lambda name: (len(name), name)
    )
    if not rising and (len(figures) >= len(names) / 2 or any(re.fullmatch(r"-?\d+[.,]\d+", name) for name in figures)):
        warnings.append(f"A column is named {figures[0][:50]!r}. If no line names the columns, set `header` to 0.")
    return warnings


def _looks_like_header(row: Row, below: Sequence[Row]) -> bool:
    """Different words, each unlike its column wherever that is all figures or a few categories."""
    names = [cell for cell in row if cell.lower() not in MISSING_WORDS]
    if _figures(row) or len(set(names)) < max(len(row) - 1, 2):  # An index has no name.
        return False
    signs = 0
    for name, *cells in zip(row, *below, strict=True):
        values = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
        if name in values:
            return False
        if name in names and values:
            # Figures are enough in one column. An honest row often has one rare category.
            signs += 2 if len(_figures(values)) == len(values) else 5 * len(set(values)) <= len(values)
    return signs >= 2


def _figures(row: Row) -> list[str]:
    """The cells that are numbers or dates."""
    return [cell for cell in row if _FIGURE.fullmatch(cell)]
