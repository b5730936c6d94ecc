"""The caller's tables and files: the forms in which they are sent, and saving a reply as a file."""

import csv
import io
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Protocol

from boostyard.client.connection import Request
from boostyard.client.errors import BoostyardError

MEDIA_TYPES = {".csv": "text/csv", ".parquet": "application/vnd.apache.parquet", ".json": "application/json"}


@dataclass(frozen=True)
class TableFile:
    """A file with options for reading it, wherever a path is taken. Those left out are found or inherited.

    `header` is the line that names the columns, from 1, or 0 for none. `missing_values` are more words for missing, in
    every column. `column_description` is the path of a CatBoost .cd file.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    separator: str | None = None
    quoting: Literal["standard", "none"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["DMY", "MDY", "YMD"] | None = None
    first_year: int | None = None
    missing_values: Sequence[str] | None = None
    column_description: str | os.PathLike[str] | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @property
    def read_options(self) -> dict[str, Any]:
        """The options that were given, as the engine takes them."""
        options = {name: value for name, value in asdict(self).items() if value is not None and name != "path"}
        if self.column_description is not None:
            options["column_description"] = Path(self.column_description).read_text("utf-8-sig", errors="replace")
        return options


def read_fields(data: object) -> dict[str, str]:
    """A `TableFile`'s options as the text of a query or a form. Other data has none."""
    if not isinstance(data, TableFile):
        return {}
    fields = {name: str(value) for name, value in data.read_options.items()}
    if data.missing_values is not None:
        fields["missing_values"] = csv_line(data.missing_values)
    return fields


def csv_line(words: Sequence[str]) -> str:
    """Write a list as a line of CSV, which is how a query holds one."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="").writerow([words] if isinstance(words, str) else words)
    return line.getvalue()


class ArrowStream(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table or reader."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath = str | PathLike[str]
Table = FilePath | ArrowStream | Mapping[str, Any]
Records = Sequence[Mapping[str, Any]]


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


def as_records(rows: Records) -> list[dict[str, Any]]:
    """Rows for a JSON body, in which pandas' own missing values are None."""
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("Columns match by name, so each row in a list must be a dict.")
    pandas = sys.modules.get("pandas")
    missing = {id(pandas.NA), id(pandas.NaT)} if pandas else set()  # By identity, since NA cannot be compared.
    return [{name: None if id(value) in missing else value for name, value in row.items()} for row in rows]


@contextmanager
def carrying(request: Request, rows: Table | Records) -> Iterator[Request]:
    """The request with all of the rows' columns as its body: a list as JSON, and anything else as a file."""
    if isinstance(rows, Sequence) and not isinstance(rows, str):
        yield replace(request, json={"rows": as_records(rows)})
    else:
        with as_file(rows) as path:
            yield replace(request, file=path)


def media_type(path: Path, endings: Collection[str] = MEDIA_TYPES) -> str:
    if path.suffix.lower() not in endings:
        raise BoostyardError(f"The name {path.name!r} must end in one of {', '.join(endings)}.")
    return MEDIA_TYPES[path.suffix.lower()]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole, so that a broken transfer spoils no file."""
    path = path.resolve()  # A link stays a link.
    if path.exists() and not path.is_file():
        raise BoostyardError(f"{path} is a folder or a device. Give the name of a file.")
    path.parent.stat()  # If the folder is missing, the error names it and not the draft.
    with TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder, "draft")
        Path(folder, "draft").replace(path)
