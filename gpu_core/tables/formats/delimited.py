"""CSV, TSV and their like. Every cell is read as text, because only a whole column can tell its type."""

import csv
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.accents import composed, text_of
from gpu_core.tables.formats.blocks import row_blocks
from gpu_core.tables.formats.column_description import Description, describe
from gpu_core.tables.formats.dialect import Dialect, find_dialect
from gpu_core.tables.formats.grid import Grid, Piece, table_of, trimmed
from gpu_core.tables.formats.header import are_alike
from gpu_core.tables.formats.text import count_lines, text_start
from gpu_core.tables.table import InputFile, OpenTable

# A block grows with the number of columns, for the reason that `batch_rows` gives.
_BLOCK_BYTES = 1 << 22
_BLOCK_BYTES_PER_COLUMN = 1 << 13
_LARGEST_BLOCK = 1 << 26
# ASCII text with none of these has nothing to trim. A quote may hold a line break.
_SIGNS_OF_PADDING = ' \t\v\f\x1c\x1d\x1e\x1f"'


def open_delimited(file: InputFile, lines: Sequence[str]) -> OpenTable:
    options = file.options
    separator, header = options.separator, options.header
    if options.column_description is not None:
        separator, header = separator or "\t", header or 0
    dialect = find_dialect(lines, separator, header, file.expected, has_quotes=options.quoting != "none")
    description = Description(dialect.names, {}, [], [])
    if options.column_description is not None:
        description = describe(options.column_description, dialect.names, has_header=bool(header))
    offset = text_start(file.path) + sum(len(line.encode()) for line in lines[: dialect.lines_above_rows])
    positions = range(len(dialect.names))
    grid = Grid(
        "csv",
        description.names,
        [pa.string()] * len(positions),
        lambda: _one_ahead(_pieces(file, dialect, offset)),
        texts=positions,
        decimal_points=positions if options.column_description is not None and not options.decimal_mark else (),
        unwanted=description.auxiliary,
        is_sheet=True,
        warnings=dialect.warnings + description.warnings,
    )
    used = options.model_copy(update={"separator": dialect.separator, "header": dialect.header})
    declared = {composed(name): kind for name, kind in description.types.items()}
    return replace(table_of(grid, replace(file, options=used)), declared_types=declared)


def _one_ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """The next block is parsed while the caller works on this one."""
    with ThreadPoolExecutor(1, "csv") as thread:
        coming = thread.submit(lambda: next(pieces, None))
        while (piece := coming.result()) is not None:
            coming = thread.submit(lambda: next(pieces, None))
            yield piece


def _pieces(file: InputFile, dialect: Dialect, offset: int) -> Iterator[Piece]:
    size = min(max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * len(dialect.names)), _LARGEST_BLOCK)
    signs = _SIGNS_OF_PADDING.replace(dialect.separator, "").encode()
    rows, quoting, first_line = 0, file.options.quoting, dialect.lines_above_rows + 1
    for block, line in row_blocks(file.path, offset, first_line, dialect.separator, size, has_quotes=quoting != "none"):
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
    """Two stray quotes make one cell of the rows between them. Its lines are then as wide as rows, and like them."""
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
    """Arrow counts neither empty lines nor quoted line breaks, so the block is read again to tell the line."""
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
