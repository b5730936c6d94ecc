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
    if not (isinstance(table, Mapping) or hasattr(table, "__arrow_c_stream__")):
        raise TypeError(
            "Data needs named columns: a pandas or Polars DataFrame, an Arrow table, a dict of columns, or the path of "
            f"a file. This is a {type(table).__name__}."
        )
    import pyarrow.parquet

    from gpu_core.api.tables import arrow_table

    with TemporaryDirectory() as folder:
        pyarrow.parquet.write_table(arrow_table(table), path := Path(folder, "table.parquet"))
        yield path


def as_records(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Rows for a JSON body, in which pandas' own missing values are None."""
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("Columns match by name, so each row in a list must be a dict.")
    pandas = sys.modules.get("pandas")
    missing = {id(pandas.NA), id(pandas.NaT)} if pandas else set()  # By identity, since NA cannot be compared.
    return [{name: None if id(value) in missing else value for name, value in row.items()} for row in rows]
