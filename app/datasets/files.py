"""Reading an uploaded file: Parquet with its own types, or comma-separated UTF-8 with every cell as text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from gpu_core.errors import InvalidInput, Problem

_WHAT_WORKS = "Send Parquet, or comma-separated UTF-8 text whose first line names the columns."
_JSON_ROWS = "JSON rows for prediction need the header `Content-Type: application/json`."
_OTHER_FORMATS = {
    b"\x1f\x8b": "compressed with gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"ARROW1": "an Arrow file",
}
_OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}
_RAGGED_ROW = re.compile(r"Row #(\d+): Expected (\d+) columns, got (\d+)")
_SAMPLE_BYTES = 4096


@dataclass(frozen=True)
class DataFile:
    table: pa.Table
    is_text: bool  # Its columns have no types yet.

    def empty_rows(self) -> pa.ChunkedArray:
        """For each row, whether it is only commas, as a spreadsheet leaves between and after its tables."""
        return reduce(pc.and_, map(pc.is_null, self.table.columns))


def read_file(path: Path) -> DataFile:
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    if not start.strip():
        raise InvalidInput(Problem(f"The file is empty. {_WHAT_WORKS}"))
    if re.match(rb'\s*(\[\s*)?\{\s*"', start):
        raise InvalidInput(Problem(f"The file is JSON. {_WHAT_WORKS} {_JSON_ROWS}"))
    for signature, kind in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise InvalidInput(Problem(f"The file is {kind}. {_WHAT_WORKS}"))
    table = _read_parquet(path) if is_parquet(start) else _read_csv(path, start)
    refuse_repeated_names(table.column_names)
    return DataFile(table, is_text=not is_parquet(start))


def is_parquet(start: bytes) -> bool:
    """Its mark goes on with a page header or a footer, whose first byte is a control character."""
    return start.startswith((b"PAR1\x15", b"PAR1\x19"))


def refuse_repeated_names(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InvalidInput(
            *(Problem(f"Several columns are named {name!r}; give each its own name.", column=name) for name in repeated)
        )


@contextmanager
def open_parquet(path: Path, **options: object) -> Iterator[pyarrow.parquet.ParquetFile]:
    # Opened first, so that a missing file is not called damaged, and no message about the content holds the path.
    with pa.OSFile(str(path)) as source:
        try:
            yield pyarrow.parquet.ParquetFile(source, **options)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InvalidInput(Problem(f"The Parquet file is damaged or cut short: {error}")) from error


def _read_parquet(path: Path) -> pa.Table:
    with open_parquet(path) as file:
        table = file.read()
        table.validate(full=True)
    return table


def _read_csv(path: Path, start: bytes) -> pa.Table:
    if b"\0" in start:
        raise InvalidInput(Problem(f"The file is binary, or text in UTF-16. {_WHAT_WORKS}"))
    header = start.lstrip().splitlines()[0]
    unquoted = re.sub(rb'"[^"]*"', b"", header)
    for separator, name in _OTHER_SEPARATORS.items():
        if unquoted.count(separator.encode()) > unquoted.count(b","):
            raise InvalidInput(Problem(f"The file's columns are separated by {name}. {_WHAT_WORKS}"))
    try:
        table = pyarrow.csv.read_csv(
            path,
            # Only a single thread can number a ragged row.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24),
            # With one column, an empty line is a missing value.
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=b"," in header),
            pyarrow.csv.ConvertOptions(default_column_type=pa.string(), strings_can_be_null=False),
        )
        names = [name.strip() for name in table.column_names]
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise InvalidInput(explain_failure(error)) from error
    refuse_open_quote(path, table)
    return pa.Table.from_arrays([trimmed(column) for column in table.columns], names)


def explain_failure(error: Exception) -> Problem:
    if ragged := _RAGGED_ROW.search(str(error)):
        line, expected, found = map(int, ragged.groups())
        message = f"Row {line - 1} has {found} cells, but the first line has {expected}. {_WHAT_WORKS}"
        return Problem(message, row=line - 1)
    return Problem(f"The file cannot be read ({error}). {_WHAT_WORKS}")


def refuse_open_quote(path: Path, table: pa.Table) -> None:
    """A quote left open in the last column takes the rest of the file into one cell, and Arrow accepts that."""
    if table.num_rows and "\n" in table.columns[-1][-1].as_py():
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _SAMPLE_BYTES, 0))
            if not file.read().rstrip().endswith(b'"'):
                message = f"Row {table.num_rows} opens a quote that is never closed."
                raise InvalidInput(Problem(message, column=table.column_names[-1], row=table.num_rows))


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)
