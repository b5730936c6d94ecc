"""Finding a delimited file's separator, its header and where its rows begin, from its first lines."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.header import Row, check_header, find_header, usual_width
from gpu_core.tables.formats.text import LONGEST_ROW

# In a tie the earlier wins: text and numbers often hold commas, and seldom tabs.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?\s*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d.]*(,\d+)?")

csv.field_size_limit(2 * LONGEST_ROW)


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: int  # Its line from 1, or 0.
    names: list[str]
    lines_above_rows: int
    warnings: list[str]


def find_dialect(
    lines: Sequence[str], separator: str | None, header: int | None, expected: frozenset[str], *, has_quotes: bool
) -> Dialect:
    hint = _EXCEL_HINT.fullmatch(lines[0])
    top = header - 1 if header else 1 if hint else 0
    unquoted = lines if has_quotes else [line.replace('"', "") for line in lines]
    separator = separator or (hint[1] if hint else _find_separator(unquoted[top:], has_header=header != 0))
    rows, ends = _split(lines[top:], separator, has_quotes=has_quotes)
    if header and not (rows and any(rows[0])):
        raise InvalidInput(Problem(f"`header` is {header}, but the file has no names on that line.", "header"))
    if not any(map(any, rows)):
        raise InvalidInput(Problem("The file is empty: it has separators, but no values."))
    if header == 0:
        width = len(next(filter(any, rows)))
        return Dialect(separator, 0, [str(position) for position in range(width)], top, [])
    position = 0 if header else find_header(rows, expected)
    line = top + (ends[position - 1] if position else 0) + 1
    below = top + ends[position]
    if has_quotes and position == len(rows) - 1 and "".join(lines[line - 1 : below]).count('"') % 2:
        raise InvalidInput(Problem(f"Line {line} opens a quote that is never closed."))
    names = _fitted(
        list(rows[position]), [row for row in rows[position + 1 :] if any(row)], lines[line - 1 : below + 1]
    )
    return Dialect(separator, line, names, below, [] if header else check_header(rows, position, line, expected))


def _split(lines: Sequence[str], separator: str, *, has_quotes: bool = True) -> tuple[list[Row], list[int]]:
    """The rows, and how many lines have been read at the end of each."""
    quoting: Any = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", quoting=quoting)
    rows, ends = list[Row](), []
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    return rows, ends


def _find_separator(lines: Sequence[str], *, has_header: bool) -> str:
    """The one that gives the steadiest number of cells."""
    filled = [line.strip() for line in lines if line.strip()]
    if has_header and filled and not set(filled[0]) & set(_SEPARATORS):
        values = filled[1:]
        if all(map(_DECIMAL_COMMA.fullmatch, values)) and any("," in value for value in values):
            return ";"  # One column of numbers with decimal commas.
    scores = {mark: _steadiness(lines, mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores and scores[best][0] else ","


def _steadiness(lines: Sequence[str], separator: str) -> tuple[float, int]:
    """The share of rows that have the usual width, and then how few cells were cut through their quotes."""
    rows = [row for row in _split(lines, separator)[0] if any(row)]
    width = usual_width(rows)
    if width == 1:
        return 0, 0
    usual = [len(row) == width for row in rows]
    table = usual[usual.index(True) :]
    if len(rows[0]) == 1 and (sum(table) < 0.8 * len(table) or sum(table) < min(2, len(rows) - 1)):
        return 0, 0  # One column, in which a few cells hold this sign.
    return sum(usual) / len(usual), -sum("".join(row).count('"') for row in rows)


def _fitted(names: list[str], rows: Sequence[Row], first_lines: Sequence[str]) -> list[str]:
    """The names, where the header or the rows alone end in a separator, or R has left the index without a cell."""
    if len({len(row) for row in rows}) != 1:
        return names
    width = len(rows[0])
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if not any(any(row[len(names) :]) for row in rows):
        return names + [""] * (width - len(names))
    labels = [row[0] for row in rows]
    counts_rows = len(rows) > 1 and labels == [str(number + 1) for number in range(len(rows))]
    are_row_names = all(line.startswith('"') for line in first_lines) and len(set(labels)) == len(labels)
    return ["", *names] if width == len(names) + 1 and (counts_rows or are_row_names) else names
