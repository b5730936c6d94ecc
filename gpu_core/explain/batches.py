"""Some of a table's rows, a batch at a time, so that a large table's features are never in memory together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.data.table import Rows, Table

_BATCH_CELLS = 1 << 22


class BatchedTable(Table, Protocol):
    """A `pyarrow.Table`, or a lazy reader that looks like one."""

    def to_batches(self, max_chunksize: int, /) -> Iterable[pa.RecordBatch]: ...


@dataclass(frozen=True, eq=False)
class _Batch(Rows):
    start: int = 0

    def take(self, order: NDArray[np.integer]) -> Rows:
        return _Batch(self.table, super().take(order).indices, self.start)

    def numbers(self) -> NDArray[np.int64]:
        """In the whole table, which is how an error must name a row."""
        return super().numbers() + self.start


def in_batches(table: BatchedTable, ascending: NDArray[np.int64]) -> Iterator[tuple[slice, Rows]]:
    """The rows with these numbers. Each batch comes with its place in `ascending`."""
    start = 0
    for batch in table.to_batches(_BATCH_CELLS // len(table.schema) + 1):
        place = slice(*np.searchsorted(ascending, [start, start + batch.num_rows]))
        if len(numbers := ascending[place]):
            indices = None if len(numbers) == batch.num_rows else numbers - start
            yield place, _Batch(pa.Table.from_batches([batch]), indices, start)
        start += batch.num_rows
