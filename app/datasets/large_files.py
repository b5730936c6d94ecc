"""Reading a data file a piece at a time, under the rules and with the messages of an upload."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from app.datasets.files import (
    DataFile,
    explain_failure,
    is_parquet,
    open_parquet,
    read_file,
    refuse_open_quote,
    refuse_repeated_names,
    trimmed,
)
from app.datasets.row_numbers import numbering_rows_after
from app.storage import Storage
from gpu_core.errors import InvalidInput

_PIECE_BYTES = 1 << 21
_PIECE_CELLS = 1 << 20


def read_in_pieces(storage: Storage, path: Path) -> Iterator[DataFile]:
    with path.open("rb") as file:
        start = file.read(_PIECE_BYTES)
    # However small a Parquet file is, it may unpack to any size.
    if is_parquet(start):
        yield from (DataFile(table, is_text=False) for table in read_parquet_in_pieces(path))
    elif len(start) < _PIECE_BYTES:
        yield read_file(path)
    else:
        yield from _read_csv_in_pieces(storage, path, start)


def read_parquet_in_pieces(path: Path) -> Iterator[pa.Table]:
    # Without a buffer size, Arrow reads a whole row group at once.
    with open_parquet(path, buffer_size=1 << 16, pre_buffer=False) as file:
        names = file.schema_arrow.names
        refuse_repeated_names(names)
        if not file.metadata.num_rows:
            yield file.schema_arrow.empty_table()
        for batch in file.iter_batches(_PIECE_CELLS // max(len(names), 16), use_threads=False):
            batch.validate(full=True)
            yield pa.Table.from_batches([batch])


def _read_csv_in_pieces(storage: Storage, path: Path, start: bytes) -> Iterator[DataFile]:
    with storage.scratch() as first_line:
        first_line.write_bytes(b"".join(start.lstrip().splitlines(keepends=True)[:1]))
        names = read_file(first_line).table.column_names  # This refuses other formats and repeated names.
    last, rows_before = pa.table(dict.fromkeys(names, pa.array([], pa.string()))), 0
    yield DataFile(last, is_text=True)
    try:
        with pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_PIECE_BYTES),
            pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=len(names) > 1),
            pyarrow.csv.ConvertOptions(default_column_type=pa.string(), strings_can_be_null=False),
        ) as reader:
            for batch in reader:
                rows_before += last.num_rows
                last = pa.Table.from_batches([batch])
                yield DataFile(pa.Table.from_arrays([trimmed(column) for column in last.columns], names), is_text=True)
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise InvalidInput(explain_failure(error)) from error
    with numbering_rows_after(rows_before):
        refuse_open_quote(path, last)
