"""CSV, TSV and their like. Every cell is read as text, because only a whole column can tell its type.

The first lines give the dialect: the separator and the header. The rest is cut into blocks of whole rows with standard
quoting, and Arrow parses each block.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.column_description import ColumnDescription, read_column_description
from gpu_core.tables.formats.grid import Grid, Piece, table_from_grid, trimmed
from gpu_core.tables.formats.header import Row, are_alike, check_header, find_header, usual_width
from gpu_core.tables.formats.text import LONGEST_ROW, check_text, count_lines, text_start
from gpu_core.tables.table import InputFile, OpenTable
from gpu_core.tables.unicode import composed, text_of

# In a tie the earlier wins: text and numbers often hold commas, and seldom tabs.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?\s*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d.]*(,\d+)?")

_QUOTE_ADVICE = "The file may be cut short. If its quotes are only text, set `quoting` to `none`."
_QUOTE, _FEED, _RETURN = b'"\n\r'

# A block grows with the number of columns, for the reason that `batch_rows` gives.
_BLOCK_BYTES = 1 << 22
_BLOCK_BYTES_PER_COLUMN = 1 << 13
_LARGEST_BLOCK = 1 << 26
# ASCII text with none of these has nothing to trim. A quote may hold a line break.
_SIGNS_OF_PADDING = ' \t\v\f\x1c\x1d\x1e\x1f"'


csv.field_size_limit(2 * LONGEST_ROW)


@dataclass(frozen=True)
class Dialect:
    """The layout of a delimited file: its separator, its header, and where its rows start."""

    separator: str
    header: int  # Its line from 1, or 0.
    names: list[str]
    lines_above_rows: int
    warnings: list[str]


def open_delimited(file: InputFile, lines: Sequence[str]) -> OpenTable:
    """Open a UTF-8 file whose first lines are `lines`."""
    options = file.options
    separator, header = options.separator, options.header
    if options.column_description is not None:
        separator, header = separator or "\t", header or 0
    dialect = _find_dialect(lines, separator, header, file.expected, has_quotes=options.quoting != "none")
    description = ColumnDescription(dialect.names, {}, [], [])
    if options.column_description is not None:
        description = read_column_description(options.column_description, dialect.names, has_header=bool(header))
    offset = text_start(file.path) + sum(len(line.encode()) for line in lines[: dialect.lines_above_rows])
    positions = range(len(dialect.names))
    grid = Grid(
        "csv",
        description.names,
        [pa.string()] * len(positions),
        lambda: _prefetched(_pieces(file, dialect, offset)),
        texts=positions,
        decimal_points=positions if options.column_description is not None and not options.decimal_mark else (),
        unwanted=description.auxiliary,
        is_sheet=True,
        warnings=dialect.warnings + description.warnings,
    )
    used = options.model_copy(update={"separator": dialect.separator, "header": dialect.header})
    declared = {composed(name): kind for name, kind in description.types.items()}
    return replace(table_from_grid(grid, replace(file, options=used)), declared_types=declared)


def _prefetched(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Yield the pieces, parsing the next on a thread while the caller works on this one."""
    with ThreadPoolExecutor(1, "csv") as thread:
        coming = thread.submit(lambda: next(pieces, None))
        while (piece := coming.result()) is not None:
            coming = thread.submit(lambda: next(pieces, None))
            yield piece


def _pieces(file: InputFile, dialect: Dialect, offset: int) -> Iterator[Piece]:
    size = min(max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(dialect.names)), _LARGEST_BLOCK)
    signs = _SIGNS_OF_PADDING.replace(dialect.separator, "").encode()
    rows, quoting, first_line = 0, file.options.quoting, dialect.lines_above_rows + 1
    for block, line in _row_blocks(
        file.path, offset, first_line, dialect.separator, size, has_quotes=quoting != "none"
    ):
        piece = _parse(block, dialect, line, rows)
        if quoting is None and b'"' in block:
            _refuse_swallowed_rows(piece, block, dialect.separator, line)
        rows += len(piece.columns[0])
        if not block.isascii() or any(sign in block for sign in signs):
            piece = replace(piece, columns=[trimmed(column) for column in piece.columns])
        yield piece


def _parse(block: bytes, dialect: Dialect, line: int, rows_before: int) -> Piece:
    width, skipped = len(dialect.names), 0

    def skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal skipped
        skipped += 1
        return "error" if row.text.replace(dialect.separator, "").replace('""', "").strip() else "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=[str(position) for position in range(width)]
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,  # With one column, an empty line is a missing value.
                invalid_row_handler=skip_if_empty,
            ),
            pyarrow.csv.ConvertOptions(
                default_column_type=pa.string(), strings_can_be_null=True, null_values=[""], check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        ragged = _find_ragged(block, dialect, line, rows_before)
        raise InvalidInput(ragged or Problem(f"The file cannot be read from line {line} on: {error}")) from error
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    return Piece(columns, skipped)


def _refuse_swallowed_rows(piece: Piece, block: bytes, separator: str, first_line: int) -> None:
    """Refuse a cell whose lines look like rows: two stray quotes make one cell of the rows between them."""
    width = len(piece.columns)
    for position, column in enumerate(piece.columns):
        if b"\n" not in (text := text_of(column)) and b"\r" not in text:
            continue
        spanning = pc.and_(
            pc.match_substring_regex(column, "[\r\n]"),
            pc.greater_equal(pc.count_substring(column, separator), width - 1),
        )
        for row in pc.indices_nonzero(spanning).to_pylist():
            cells = [(each[row].as_py() or "") for each in piece.columns]
            first, *middle, last = (line.split(separator) for line in re.split("[\r\n]+", cells[position]))
            rows = [[*cells[:position], *first], *middle, [*last, *cells[position + 1 :]]]
            if {len(each) for each in rows} == {width} and are_alike(rows, position):
                line = first_line + count_lines(block[: max(block.find(f'"{first[0]}'.encode()), 0)])
                message = (
                    f"The quote that line {line} opens is closed on line {line + len(rows) - 1}, but those lines look "
                    "like rows. Set `quoting` to `none` if quotes are only text, or to `standard` if this is one cell."
                )
                raise InvalidInput(Problem(message, "quoting"))


def _find_ragged(block: bytes, dialect: Dialect, first_line: int, row: int) -> Problem | None:
    """The problem of the block's first row with the wrong number of cells.

    Arrow counts neither empty lines nor quoted line breaks, so the block is read again to tell the line.
    """
    width, line = len(dialect.names), first_line
    reader = csv.reader(map(bytes.decode, block.splitlines(keepends=True)), delimiter=dialect.separator)
    for cells in reader:
        if len(cells) == width:
            row += 1
        elif "".join(cells).strip():
            model = f"the header on line {dialect.header}" if dialect.header else "the first row"
            cause = (
                "The file may be cut short"
                if len(cells) < width
                else f"A cell that holds {dialect.separator!r} needs quotes"
            )
            message = (
                f"Row {row + 1} has {len(cells)} cells, on line {line}, but {model} has {width}. "
                f"{cause}, or `separator` or `header` must be set."
            )
            return Problem(message, row=row + 1)
        line = first_line + reader.line_num
    return None


def _find_dialect(
    lines: Sequence[str], separator: str | None, header: int | None, expected: frozenset[str], *, has_quotes: bool
) -> Dialect:
    """Detect the separator and the header from the first lines, unless they are given."""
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
    names = _fit_names_to_rows(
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
    """The separator that gives the steadiest number of cells in a row."""
    filled = [line.strip() for line in lines if line.strip()]
    if has_header and filled and not set(filled[0]) & set(_SEPARATORS):
        values = filled[1:]
        if all(map(_DECIMAL_COMMA.fullmatch, values)) and any("," in value for value in values):
            return ";"  # One column of numbers with decimal commas.
    scores = {mark: _separator_score(lines, mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores and scores[best][0] else ","


def _separator_score(lines: Sequence[str], separator: str) -> tuple[float, int]:
    """The share of rows that have the usual width and, to break ties, minus the quotes left inside cells."""
    rows = [row for row in _split(lines, separator)[0] if any(row)]
    width = usual_width(rows)
    if width == 1:
        return 0, 0
    usual = [len(row) == width for row in rows]
    table = usual[usual.index(True) :]
    if len(rows[0]) == 1 and (sum(table) < 0.8 * len(table) or sum(table) < min(2, len(rows) - 1)):
        return 0, 0  # One column, in which a few cells hold this sign.
    return sum(usual) / len(usual), -sum("".join(row).count('"') for row in rows)


def _fit_names_to_rows(names: list[str], rows: Sequence[Row], first_lines: Sequence[str]) -> list[str]:
    """Make the header as wide as the rows, where there is a known cause for the difference.

    The header or the rows alone may end in a separator, and R writes no header cell for its index.
    """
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


def _row_blocks(
    path: Path, offset: int, line: int, separator: str, size: int, *, has_quotes: bool
) -> Iterator[tuple[bytes, int]]:
    """Cut a file into blocks of whole rows, each of which Arrow can parse alone.

    Yields about `size` bytes at a time from `offset`, which is on `line`, with the line that the block starts on. The
    blocks' quoting is standard, whatever the file's was.

    Arrow's own streaming reader holds dozens of blocks ahead, accepts a quote that is never closed, and does not see a
    quote after a padding space.
    """
    quoting = _Quoting(separator, has_quotes)
    with path.open("rb") as file:
        file.seek(offset)
        rest = b""
        while True:
            more = file.read(max(size, len(rest)))
            is_last = not file.peek(1)
            text = rest + more
            if is_last:
                text = text.removesuffix(b"\x1a")  # The end mark of DOS.
            block, rest = quoting.whole_rows(text, line, is_last)
            if block:
                check_text(block, line)
                yield block, line
            if is_last:
                return
            line += count_lines(block)
            if len(rest) > LONGEST_ROW:
                message = f"The row on line {line} is over {LONGEST_ROW >> 20} MiB long, or its quote is never closed."
                raise InvalidInput(Problem(message))


class _Quoting:
    """Finds where rows end in text with quotes, and rewrites unusual quoting as standard."""

    def __init__(self, separator: str, has_quotes: bool) -> None:
        self._has_quotes = has_quotes
        bounds = re.escape(separator).encode() + rb"\r\n"
        padding = b"" if separator == " " else b" *+"
        start, end = rb"(?<![^%b])%b" % (bounds, padding), rb"(?=%b(?:[%b]|\Z))" % (padding, bounds)
        forms = (
            rb'(?P<standard>"[^"]*+(?:""[^"]*+)*+")' + end,
            rb'"(?P<escaped>(?:[^"\\]++|\\.)*+)"' + end,  # as in "a \"b\" c"
            rb'(?P<text>"[^"\r\n]*+(?:""[^"\r\n]*+)*+"[^%b]++)' % bounds,  # as in "big" one
            rb'(?P<open>"[^"]*+(?:""[^"]*+)*+)(?P<late>"?)',
        )
        self._cell = re.compile(
            start + (b"(?:%b)" % b"|".join(forms) if has_quotes else rb'(?P<text>"[^%b]*+)' % bounds)
        )
        self._may_touch_quote = np.zeros(256, bool)
        self._may_touch_quote[[ord(separator), _QUOTE, _FEED, _RETURN]] = True

    def whole_rows(self, text: bytes, line: int, is_last: bool) -> tuple[bytes, bytes]:
        """The whole rows with standard quoting, and what follows them as it was."""
        end = len(text) if is_last else _end_of_lines(text, len(text))
        if text.find(b'"', 0, end) < 0:
            return text[:end], text[end:]
        codes = np.frombuffer(text, np.uint8, end)
        quotes = np.flatnonzero(codes == _QUOTE)
        if not (self._has_quotes and self._all_pair_up(codes, quotes)):
            return self._requoted(text, end, line, is_last)
        if len(quotes) % 2 and not is_last:
            breaks = np.flatnonzero((codes == _FEED) | (codes == _RETURN))
            end = int(breaks[np.searchsorted(quotes, breaks) % 2 == 0].max(initial=-1)) + 1
        return self._requoted(text, end, line, is_last) if len(quotes) % 2 and is_last else (text[:end], text[end:])

    def _all_pair_up(self, codes: NDArray[np.uint8], quotes: NDArray[np.intp]) -> bool:
        """Whether every quote opens a cell, closes one or is doubled, as in any file that a program wrote."""
        before, after = codes.take(quotes[::2] - 1, mode="clip"), codes.take(quotes[1::2] + 1, mode="clip")
        return bool(self._may_touch_quote[before].all() and self._may_touch_quote[after].all())

    def _requoted(self, text: bytes, end: int, line: int, is_last: bool) -> tuple[bytes, bytes]:
        """The slow path of `whole_rows`, a cell at a time. A quote inside a cell, as in `5" nail`, is text."""
        pieces, done = list[bytes](), 0
        row_start, pieces_before_row, done_before_row = 0, 0, 0
        for cell in self._cell.finditer(text, 0, end):
            if (start := max(text.rfind(b"\n", done, cell.start()), text.rfind(b"\r", done, cell.start())) + 1) > 0:
                row_start, pieces_before_row, done_before_row = start, len(pieces), done
            if cell.lastgroup == "late":
                if is_last or cell["late"]:  # Else two stray quotes would join the rows between them into one cell.
                    raise _never_closed(text, cell.start("open"), line)
                return b"".join([*pieces[:pieces_before_row], text[done_before_row:row_start]]), text[row_start:]
            pieces += [text[done : cell.start()], _standard(cell)]
            done = cell.end()
        return b"".join([*pieces, text[done:end]]), text[end:]


def _standard(cell: re.Match[bytes]) -> bytes:
    """The matched cell with standard quoting."""
    assert cell.lastgroup
    value = cell[cell.lastgroup]
    if cell.lastgroup == "standard":
        return value
    if cell.lastgroup == "escaped":
        value = re.sub(rb'\\(["\\])', rb"\1", value)
    return b'"%b"' % value.replace(b'"', b'""')


def _end_of_lines(text: bytes, end: int) -> int:
    """Where the last whole line ends. A final carriage return is passed over, as a line feed may follow it."""
    return max(text.rfind(b"\n", 0, end), text.rfind(b"\r", 0, end - 1)) + 1


def _never_closed(text: bytes, position: int, first_line: int) -> InvalidInput:
    line = first_line + count_lines(text[:position])
    return InvalidInput(Problem(f"Line {line} opens a quote that is never closed. {_QUOTE_ADVICE}", "quoting"))
