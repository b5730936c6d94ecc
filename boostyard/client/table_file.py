"""A file, with what its content cannot say about how to read it."""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class TableFile:
    """It goes wherever a path does, in the client and in the engine. What is left out is found or inherited.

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
        """Those that were given, as the engine takes them."""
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
    """How a query holds a list."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="").writerow([words] if isinstance(words, str) else words)
    return line.getvalue()
