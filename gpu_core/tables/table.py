"""What the reader of every format is given, and what it gives."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from gpu_core.tables.options import ReadOptions, SettableType
from gpu_core.tables.sizes import SizeLimits


@dataclass(frozen=True)
class InputFile:
    path: Path
    options: ReadOptions
    limits: SizeLimits | None
    expected: frozenset[str]  # A model's or an earlier version's columns, which help to find the header.
    keep_empty_rows: bool  # For a caller that owes an answer to every row.
    stack: ExitStack  # It closes with the table.
    scratch: Callable[[], AbstractContextManager[Path]]

    def start(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(4096)

    def new_path(self) -> Path:
        return self.stack.enter_context(self.scratch())


@dataclass
class OpenTable:
    """A file's table, valid while `open_table` holds the file open."""

    format: str
    used: ReadOptions  # The given options, and the separator, encoding, sheet and header that were found.
    schema: pa.Schema
    # Their cells are trimmed strings, null where blank, and still need typing. The rest have the file's own types.
    text_columns: frozenset[str]
    # Yields the rows in bounded memory, or one batch of none. Each call is a new pass.
    batches: Callable[[], Iterator[pa.RecordBatch]]
    declared_types: dict[str, SettableType] = field(default_factory=dict)
    # The text columns in which the format itself wrote the numbers, with a decimal point whatever the locale.
    decimal_point_columns: frozenset[str] = frozenset()
    warnings: list[str] = field(default_factory=list)  # Complete after a full pass.

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)
