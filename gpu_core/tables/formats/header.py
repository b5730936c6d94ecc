"""Finds the row that names the columns, among the first rows of a text file or a sheet.

A *figure* here is a cell that looks like a number or a date.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.columns.numbers import CURRENCIES
from gpu_core.tables.columns.words import MISSING_WORDS
from gpu_core.tables.matching import match_names

Row = Sequence[str]  # Trimmed cells.

_FIGURE = re.compile(rf"[-+]?[{CURRENCIES}]?[.,]?\d[\d.,:/ T+-]*+([eE][-+]?\d+)?[Z%{CURRENCIES}]?")
_YEAR = re.compile(r"(19|20)\d\d")
_MOST_TITLE_ROWS = 30
_TELLING_SEPARATORS = 6
_MOST_LINES_IN_A_CELL = 20  # in a table of one column


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. Rows of a single cell count only where there are no others."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_header(rows: Sequence[Row], expected: frozenset[str]) -> int:
    """The position of the header among the rows, at least one of which must have a cell."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    matches = {position: _expected_count(rows[position], expected) for position in filled[:_MOST_TITLE_ROWS]}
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


def check_header(rows: Sequence[Row], position: int, line: int, expected: frozenset[str]) -> list[str]:
    """Refuse a detected header that looks like values, or return warnings about it. `line` is its line number."""
    warnings = []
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
    is_expected = 2 * _expected_count(rows[position], expected) > len(expected) > 0
    if not is_expected and (value := _value_among_names(rows[position], below)):
        message = (
            f"Line {line} should name the columns, but {value[:50]!r} there is like the values below it. Set `header` "
            f"to 0 if no line names the columns, or to {line} if this one does."
        )
        raise InvalidInput(Problem(message, "header"))
    return warnings


def _expected_count(row: Row, expected: frozenset[str]) -> int:
    return len(match_names(expected, row))


def _value_among_names(names: Row, below: Sequence[Row]) -> str | None:
    """A cell that suggests that the row `names` is no header, or None.

    It is None if the row has a word above a column of figures, as only a header does.
    """
    others = [row for row in below if row != names]
    repeats, recurring = len(below) - len(others), []
    for name, *cells in zip(names, *others, strict=True):
        if name.lower() not in MISSING_WORDS and not _FIGURE.fullmatch(name):
            values = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
            if values and all(map(_FIGURE.fullmatch, values)):
                return None
            recurring += [name] * (name in values or repeats >= max(3, len(below) / 10))
    if (figures := _figures(names)) and not _are_plausible_names(figures, _figures(others[0]) if others else []):
        return figures[0]
    words = len(names) - len(figures)
    return recurring[0] if len(recurring) >= max(words / 2, min(words, 2), 1) else None


def _are_plausible_names(figures: Row, below: Row) -> bool:
    """Whether figures may be column names: years, positions, or a series such as dates or wavelengths."""
    if all(_YEAR.fullmatch(name) for name in figures) or list(figures) in (["0", "1"], ["1", "2"]):
        return True
    forms, forms_below = ({re.sub(r"\d+", "0", cell) for cell in cells} for cells in (figures, below))
    if len(figures) < 3 or len(forms) > 1:
        return False
    keys = [[int(digits) for digits in re.findall(r"\d{1,18}", name)] for name in figures]
    is_ordered = len({first < second for first, second in pairwise(keys)}) == 1 and len(set(figures)) == len(figures)
    has_one_step = forms == {"0"} and len({second[0] - first[0] for first, second in pairwise(keys)}) == 1
    are_dates = len(keys[0]) > 2 and forms.isdisjoint(forms_below)
    return are_dates or (is_ordered and (has_one_step or len(keys) > 5))


def _looks_like_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is of distinct words, each unlike its column where that is figures or a few categories."""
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


def are_alike(rows: Sequence[Row], ignored: int) -> bool:
    """Whether lines of one width are rows of one table: too many for chance, or with figures in the same columns."""
    width = len(rows[0])
    if (len(rows) - 1) * (width - 1) >= _TELLING_SEPARATORS or len(rows) > _MOST_LINES_IN_A_CELL:
        return True
    columns = [[cell for cell in column if cell.lower() not in MISSING_WORDS] for column in zip(*rows, strict=True)]
    return any(cells[1:] and _figures(cells) == cells for at, cells in enumerate(columns) if at != ignored)


def _figures(row: Row) -> list[str]:
    """The cells that are numbers or dates."""
    return [cell for cell in row if _FIGURE.fullmatch(cell)]
