"""The input and the output of every format's reader: `InputFile` and `OpenTable`."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.read_options import ReadOptions, SettableType
from gpu_core.tables.sizes import SizeLimits

_AS_FOUND = ReadOptions()


@dataclass(frozen=True)
class InputFile:
    """A file to be read, with the options, limits and scratch space for reading it."""

    path: Path
    options: ReadOptions
    limits: SizeLimits | None
    expected: frozenset[str]  # A model's or an earlier version's columns, which help to find the header.
    to_score: bool  # Then empty rows are kept, since each is owed an answer.
    stack: ExitStack  # It closes with the table.
    scratch: Callable[[], AbstractContextManager[Path]]

    def start(self) -> bytes:
        """The file's first bytes, which tell its format."""
        with self.path.open("rb") as file:
            return file.read(4096)

    def new_path(self) -> Path:
        """A scratch path, which lasts until the table is closed."""
        return self.stack.enter_context(self.scratch())


@dataclass
class OpenTable:
    """A table whose columns are named but not yet typed. One from a file lasts while `open_table` holds it open."""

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
    problems: list[Problem] = field(default_factory=list)  # They wait, to be reported with those of typing.
    in_memory: pa.Table | None = None  # All the rows, if they need no reading.

    @classmethod
    def of(cls, table: pa.Table, options: ReadOptions = _AS_FOUND) -> Self:
        """Wrap an Arrow table that is already in memory."""

        def batches() -> Iterator[pa.RecordBatch]:
            return iter(table.to_batches() or [pa.RecordBatch.from_pylist([], schema=table.schema)])

        return cls("memory", options, table.schema, frozenset(), batches, in_memory=table)

    @property
    def is_sheet(self) -> bool:
        return self.format in ("csv", "xlsx")

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        return dict(zip(self.schema.names, self.schema.types, strict=True))

    def tables(self, size: int) -> Iterator[pa.Table]:
        """Read the table once, in pieces of up to `size` rows. No rows give one empty piece."""
        pieces = (pa.Table.from_batches([batch]) for batch in self.batches())
        for piece in pieces if self.in_memory is None else [self.in_memory]:
            for start in range(0, len(piece) or 1, size):
                yield piece if len(piece) <= size else piece.slice(start, size)

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)


@contextmanager
def renumbering_rows(place_in_table: Callable[[int], int]) -> Iterator[None]:
    """Renumber the rows in errors about part of a table as rows of the whole. `place_in_table` counts from 0."""

    def moved(problem: Problem) -> Problem:
        if problem.row is None:
            return problem
        row = int(place_in_table(problem.row - 1)) + 1
        return replace(problem, row=row, message=re.sub(rf"(?<=\b[Rr]ow ){problem.row}\b", str(row), problem.message))

    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(*map(moved, error.problems)) from None
