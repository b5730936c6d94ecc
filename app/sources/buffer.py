"""A pull in progress: its time limit, and the file in which its rows wait, since typing may read them twice."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import copy_context
from itertools import pairwise
from pathlib import Path
from threading import Event, Thread
from typing import TypeVar

import pyarrow as pa

from boostyard.pipeline.storage.store import disk_failures
from gpu_core.api.tables import SizeLimits, check_decompressed
from gpu_core.errors import InvalidInput, Problem

Result = TypeVar("Result")


class Deadline:
    """A source's time limit. Runs take turns on one thread, so a silent source would stall every schedule."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._passed = Event()
        self.interrupt: Callable[[], None] | None = None  # A reader sets it while it waits on something that can stop.

    def check(self) -> None:
        """Raise once the time is up. Readers call this between pieces, so that they stop once nobody waits."""
        if self._passed.is_set():
            message = f"It took more than {self._seconds:g} s. The operator can raise its `timeout_seconds`."
            raise InvalidInput(Problem(message))

    def run(self, read: Callable[[], Result]) -> Result:
        """Call `read` on a thread of its own, because nothing interrupts a read from a dead mount or a silent host."""
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(read())
            except BaseException as error:
                outcome.set_exception(error)

        Thread(target=copy_context().run, args=[work], daemon=True).start()
        if not wait([outcome], self._seconds).done:
            self._passed.set()
            if interrupt := self.interrupt:
                Thread(target=interrupt, daemon=True).start()
            self.check()
        return outcome.result()


class RowBuffer:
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
