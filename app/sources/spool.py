"""A source's rows on their way to a dataset. Typing may read them twice, so they wait in a file and not in memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from app.core.storage.errors import disk_failures
from app.sources.deadline import Deadline
from gpu_core.api.tables import SizeLimits, check_decompressed
from gpu_core.errors import InvalidInput, Problem


class Spool:
    """Collects batches whose types may differ, and gives them back with one schema that holds them all."""

    def __init__(self, path: Path, limits: SizeLimits, deadline: Deadline) -> None:
        self.schema = pa.schema([])
        self.rows = 0
        self._path = path
        self._limits = limits
        self._deadline = deadline
        self._offsets = [0]  # Each batch is an Arrow stream of its own, since a stream has one schema.

    def add(self, batch: pa.RecordBatch) -> None:
        self._deadline.check()
        check_decompressed(self._offsets[-1] + batch.nbytes, self._limits)
        try:
            self.schema = pa.unify_schemas([self.schema, batch.schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise InvalidInput(Problem(f"A column changes its type after row {self.rows:,}. {error}")) from error
        with disk_failures(), self._path.open("ab") as file:
            with pa.ipc.new_stream(file, batch.schema) as stream:
                stream.write_batch(batch)
            self._offsets.append(file.tell())
        self.rows += batch.num_rows

    def batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self._path)) as file:
            for start, end in pairwise(self._offsets):
                batch = pa.ipc.open_stream(file.get_stream(start, end - start)).read_next_batch()
                yield pa.record_batch([_widened(batch[field.name], field) for field in self.schema], self.schema)


def _widened(values: pa.Array, field: pa.Field) -> pa.Array:
    if pa.types.is_decimal(values.type) and pa.types.is_floating(field.type):
        values = values.cast(pa.string())  # Arrow's direct cast does not always give the nearest float.
    try:
        return values.cast(field.type)
    except pa.ArrowException as error:
        message = f"Column {field.name!r} has both {values.type} and {field.type} values, and no type holds them all."
        raise InvalidInput(Problem(message, column=field.name)) from error
