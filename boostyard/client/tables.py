"""The caller's tables, in the forms that the service reads."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol


class ArrowStream(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table or reader."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath = str | PathLike[str]
Table = FilePath | ArrowStream | Mapping[str, Any]


@contextmanager
def as_file(table: Table) -> Iterator[Path]:
    """A path as it is, and anything else as temporary Parquet, which keeps the types and can be sent again."""
    if isinstance(table, str | PathLike):
        yield Path(table)
        return
    import pyarrow.parquet

    batches = _batches(table)
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        with pyarrow.parquet.ParquetWriter(path, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        yield path


def as_records(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Rows for a JSON body, in which pandas' own missing values are None."""
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("Columns match by name, so each row in a list must be a dict.")
    pandas = sys.modules.get("pandas")
    missing = {id(pandas.NA), id(pandas.NaT)} if pandas else set()  # By identity, since NA cannot be compared.
    return [{name: None if id(value) in missing else value for name, value in row.items()} for row in rows]


def _batches(table: object) -> Any:
    import pyarrow as pa

    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        # Arrow would make a column of the index, and the service a feature of that.
        return pa.Table.from_pandas(table, preserve_index=False).to_reader()
    if isinstance(table, Mapping):
        if any(isinstance(values, str) or not hasattr(values, "__len__") for values in table.values()):
            raise TypeError("A dict holds a list of values for each column. Put a single row in a list: [row].")
        # A matrix is a vector for each row.
        columns = {name: list(cells) if getattr(cells, "ndim", 1) == 2 else cells for name, cells in table.items()}
        return pa.table(columns).to_reader()
    if hasattr(table, "__arrow_c_stream__") and not (pandas and isinstance(table, pandas.Series)):
        reader = pa.RecordBatchReader.from_stream(table)
        return reader.cast(pa.schema(map(_writable, reader.schema)))
    raise TypeError(
        "Data needs named columns: a pandas or Polars DataFrame, an Arrow table, a dict of columns, or the path of a "
        f"file. This is a {type(table).__name__}."
    )


def _writable(column: Any) -> Any:
    """Polars hands its categories over as views, which Parquet's writer refuses."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
        return column.with_type(pa.dictionary(column.type.index_type, pa.large_string()))
    return column
