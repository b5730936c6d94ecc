"""JSON Lines: an object on each line. A first pass finds every key, and a key that a line lacks is missing there."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Any

from pydantic_core import from_json

from gpu_core.errors import InvalidInput, Problem, TooLarge
from gpu_core.tables.formats.cells import CellTypes
from gpu_core.tables.formats.grid import Grid, Piece, table_from_grid
from gpu_core.tables.formats.text import LONGEST_ROW, lines_of
from gpu_core.tables.sizes import JsonSize, batch_rows, check_columns, check_decompressed
from gpu_core.tables.table import InputFile, OpenTable

_MOST_VALUES = 1 << 22  # on one line, which is parsed whole
_PIECE_BYTES = 1 << 20
_JSON_LINES_ADVICE = (
    "JSON Lines has one object on each line, and nothing around them. "
    "JSON rows for prediction need the header `Content-Type: application/json`."
)


def is_json(lines: Sequence[str]) -> bool:
    """Whether an object comes first. A comment or a code fence above it is passed over, to be refused as not JSON."""
    below = dropwhile(lambda line: line.startswith(("//", "# ", "```")), lines)
    return re.match(r'\s*(\[\s*)?\{\s*["}]', "".join(line[:1000] for line in below)) is not None


def open_json_lines(file: InputFile) -> OpenTable:
    columns, rows = defaultdict[str, CellTypes](CellTypes), 0
    for records in _records(file, batch_rows(0) // 8):
        cells = defaultdict[str, list[Any]](list)
        for record in records:
            for name, cell in record.items():
                cells[name].append(cell)
        for name, values in cells.items():
            columns[name].add(values)
        rows += len(records)
        check_columns(len(columns), file.limits)
        # Lines with keys of their own make a table far larger than the file.
        check_decompressed(rows * len(columns), file.limits)

    def pieces() -> Iterator[Piece]:
        for records in _records(file, batch_rows(len(columns))):
            yield Piece([kinds.array([record.get(name) for record in records]) for name, kinds in columns.items()])

    grid = Grid(
        "jsonl",
        list(columns),
        [kinds.arrow_type for kinds in columns.values()],
        pieces,
        texts=[position for position, kinds in enumerate(columns.values()) if kinds.is_text],
        decimal_points=[position for position, kinds in enumerate(columns.values()) if kinds.has_decimal_points],
    )
    return table_from_grid(grid, file)


def _records(file: InputFile, count: int) -> Iterator[list[dict[str, Any]]]:
    """Yield the parsed lines, up to `count` at a time."""
    records, size, is_first = [], 0, True
    for number, line in enumerate(lines_of(file.path), 1):
        if not line.strip():
            continue
        if len(line) > _PIECE_BYTES:
            _check_values(line, number)
        try:
            record = from_json(line)
        except ValueError as error:
            cause = re.sub(r" at line \d+ column", " at character", str(error))
            raise InvalidInput(Problem(f"Line {number} is not complete JSON: {cause}. {_JSON_LINES_ADVICE}")) from error
        if not isinstance(record, dict) or (is_first and _is_request(record)):
            raise InvalidInput(Problem(f"Line {number} is JSON, but not one row. {_JSON_LINES_ADVICE}"))
        records.append(record)
        size, is_first = size + len(line), False
        if len(records) == count or size > LONGEST_ROW // 4:
            yield records
            records, size = [], 0
    if records:
        yield records


def _check_values(line: bytes, number: int) -> None:
    size = JsonSize()
    for start in range(0, len(line), _PIECE_BYTES):
        size.add(line[start : start + _PIECE_BYTES])
        if size.values > _MOST_VALUES:
            raise TooLarge(
                f"Line {number} holds over {_MOST_VALUES:,} values, too many for one row. {_JSON_LINES_ADVICE}"
            )


def _is_request(record: dict[str, Any]) -> bool:
    """Whether the object is the JSON body of a prediction request, sent as if it were a file."""
    rows = record.get("rows")
    return isinstance(rows, list) and any(isinstance(row, dict | list) for row in rows)
