"""Opening a data file, whatever its format."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from app.datasets.files import read_file
from app.limits import Limits
from app.reading.options import ReadOptions
from app.reading.table import OpenTable


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    limits: Limits | None = None,
    *,
    scratch: Callable[[], AbstractContextManager[Path]] | None = None,
    expected: Collection[str] = (),
    keep_empty_rows: bool = False,
) -> Iterator[OpenTable]:
    file = read_file(path)
    texts = frozenset(file.table.column_names if file.is_text else ())
    yield OpenTable(
        "csv" if file.is_text else "parquet", options, file.table.schema, texts, lambda: iter(file.table.to_batches())
    )
