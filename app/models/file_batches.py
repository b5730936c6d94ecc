"""A file's rows, a batch at a time, read with the types and spellings that a model has settled."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from app.limits import Limits
from app.models.inputs import TableBatch, absent_column, input_columns
from gpu_core.errors import InvalidInput, Problem
from gpu_core.model.model import Model
from gpu_core.tables.columns.readers import lists_given_a_type
from gpu_core.tables.columns.rereading import Opener, Rereader
from gpu_core.tables.opening import open_table
from gpu_core.tables.options import ReadOptions


@dataclass
class FileBatches:
    model: Model
    scratch: Callable[[], AbstractContextManager[Path]]
    size: int
    warnings: list[str] = field(default_factory=list)  # Complete once the rows are read.

    def read(self, path: Path, options: ReadOptions, limits: Limits | None = None) -> Iterator[TableBatch]:
        """Its errors count rows from the file's start."""
        names = [column.name for column in input_columns(self.model)]
        opened = partial(open_table, path, options, limits, scratch=self.scratch, expected=names, keep_empty_rows=True)
        return self.read_table(opened, options)

    def read_table(self, opened: Opener, options: ReadOptions) -> Iterator[TableBatch]:
        types, settled = {column.name: column.kind for column in input_columns(self.model)}, self.model.spellings
        marks = dict.fromkeys(types, options.decimal_mark) if options.decimal_mark else settled.decimal_marks
        with opened() as table:
            names, reader, empty_rows = set(table.names), Rereader(table, opened, types, settled), 0
            absent = [absent_column(name, table.names, "the model needs") for name in types if name not in names]
            if absent and table.used.sheet and not options.sheet:
                absent.append(Problem(f"The sheet {table.used.sheet!r} was read; `sheet` can name another.", "sheet"))
            absent += lists_given_a_type(reader.readers)
            for batch in table.batches():
                if table.text_columns:
                    empty_rows += reduce(pc.and_, map(pc.is_null, batch.columns)).true_count
                for start in range(0, len(batch) or 1, self.size):
                    rows = pa.Table.from_batches([batch.slice(start, self.size)])
                    typed, problems = reader.read(rows)
                    if absent or problems:
                        raise InvalidInput(*absent, *problems)
                    yield TableBatch(rows, typed, marks)
            self.warnings += table.warnings + reader.warnings()
        if empty_rows:
            self.warnings.append(
                f"Rows with every cell empty were scored as missing values, to keep the order: {empty_rows}."
            )
