"""A table's counts and digest. One column at a time, so width costs no memory.

A summary is saved with the hashes behind each column's count of distinct values, so an append continues it from the
new rows alone. The file is a cache: only a name's latest version keeps one, and one that is missing is computed again.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from app.datasets.hashes import EXACT_LIMIT, MISSING, DistinctCount, RowHashSums, cell_hashes
from app.datasets.schemas import Column
from boostyard.pipeline.datasets.manifest import dataset_folder
from boostyard.pipeline.datasets.stored import StoredTable, open_dataset
from boostyard.pipeline.storage import Storage
from gpu_core.api.planning import Hashes
from gpu_core.api.tables import SettableType, VectorLengthCheck, map_columns, type_of
from gpu_core.errors import Problem

SUMMARY = "summary.zip"
_COUNTS = "summary.json"
_BYTES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Summary:
    rows: int
    unpacked_bytes: int
    columns: list[Column]  # With no reasons.
    uneven: list[Problem]  # For each embedding, the first vector of another length.
    row_sum: int  # It depends on the order of the rows.
    part_sums: list[int]  # These do not, so parts with the same rows have the same one.
    digest: str

    @property
    def is_worth_storing(self) -> bool:
        """False for a short table of one part, which is read as quickly as its hashes and may be smaller."""
        return len(self.part_sums) > 1 or self.rows > EXACT_LIMIT


@dataclass(frozen=True)
class SavedSummary:
    summary: Summary
    archive: ZipFile

    def distinct(self, position: int) -> DistinctCount:
        column, hashes = self.summary.columns[position], np.frombuffer(self.archive.read(str(position)), np.uint64)
        return DistinctCount(hashes, column.distinct_is_estimate, self.summary.rows - column.missing)


_SUMMARY = TypeAdapter(Summary)
_NO_ROWS = Summary(0, 0, [], [], 0, [], "")


def summarize(table: StoredTable, path: Path, earlier: SavedSummary | None = None) -> Summary:
    """Summarize the table, and save that at `path`. `earlier` covers its first parts, which are then not read."""
    before, names = earlier.summary if earlier else _NO_ROWS, table.schema.names
    counter, columns = _Counter(table, earlier, before), []
    unpacked_bytes, uneven = before.unpacked_bytes, {problem.column: problem for problem in before.uneven}
    with ZipFile(path, "w") as archive:
        counts = map_columns(table.num_rows - before.rows, counter.count, range(len(names)), names)
        for position, counted in enumerate(counts):
            archive.writestr(str(position), counted.hashes.tobytes())
            columns.append(counted.column)
            unpacked_bytes += counted.unpacked_bytes
            if counted.uneven:
                uneven.setdefault(counted.column.name, counted.uneven)
        sums = [
            counter.rows.sums(part.start, part.start + part.rows) for part in table.parts()[len(before.part_sums) :]
        ]
        row_sum = (before.row_sum + sum(ordered for ordered, _ in sums)) % 2**64
        part_sums = before.part_sums + [unordered for _, unordered in sums]
        types = [
            (column.name, column.type, str(kind)) for column, kind in zip(columns, table.schema.types, strict=True)
        ]
        digest = hashlib.sha256(json.dumps([table.num_rows, types, row_sum]).encode()).hexdigest()
        summary = Summary(table.num_rows, unpacked_bytes, columns, list(uneven.values()), row_sum, part_sums, digest)
        archive.writestr(_COUNTS, _SUMMARY.dump_json(summary))
    return summary


def open_summary(storage: Storage, dataset_id: str, stack: ExitStack) -> SavedSummary:
    """A stored version's summary, which closes with `stack`."""
    try:
        file = storage.open(f"{dataset_folder(dataset_id)}/{SUMMARY}")
    except FileNotFoundError:
        with storage.scratch() as path, open_dataset(storage, dataset_id) as table:
            summarize(table, path)
            file = path.open("rb")
    archive = ZipFile(stack.enter_context(file))
    return SavedSummary(_SUMMARY.validate_json(archive.read(_COUNTS)), archive)


@dataclass(frozen=True)
class _Counted:
    column: Column
    hashes: Hashes
    unpacked_bytes: int
    uneven: Problem | None


class _Counter:
    """Counts a column's values in the rows that follow the earlier summary's, and adds them to the rows' hashes."""

    def __init__(self, table: StoredTable, earlier: SavedSummary | None, before: Summary) -> None:
        self._table, self._earlier = table, earlier
        self._groups, self._texts = table.row_groups(before.rows), set(table.texts())
        self._uneven = {problem.column for problem in before.uneven}
        self.rows = RowHashSums(before.rows, table.num_rows, len(table.schema))

    def count(self, position: int, name: str) -> _Counted:
        table, earlier = self._table, self._earlier
        kind: SettableType = "text" if name in self._texts else type_of(table.schema.field(position).type)
        distinct, unpacked_bytes = earlier.distinct(position) if earlier else DistinctCount(), 0
        vectors = VectorLengthCheck(name, earlier.summary.columns[position].vector_length if earlier else None)
        for start, values in self._pieces(name):
            cells = cell_hashes(values)
            self.rows.add(position, start, cells)
            unpacked_bytes += values.nbytes
            if kind == "embedding":
                vectors.add(values)
                distinct.total += len(values) - values.null_count  # Vectors are not told apart.
            else:
                distinct.add(cells[cells != MISSING])
        spellings = table.spellings()
        column = Column(
            name=name,
            type=kind,
            missing=table.num_rows - distinct.total,
            distinct=None if kind == "embedding" else distinct.count,
            distinct_is_estimate=distinct.is_estimate,
            vector_length=None if name in self._uneven else vectors.length,
            decimal_mark=spellings.decimal_marks.get(name),
            date_order=spellings.date_orders.get(name),
            first_year=spellings.first_years.get(name),
            is_yes_no=name in spellings.yes_no_columns,
        )
        return _Counted(column, distinct.hashes, unpacked_bytes, vectors.problem)

    def _pieces(self, name: str) -> Iterator[tuple[int, pa.Array]]:
        """Each piece and its first row. A row group's size is bounded, however long its values are."""
        for start, stop in self._groups:
            position = start
            for chunk in self._table.column_run(name, start, stop).chunks:
                step = len(chunk) * _BYTES_AT_ONCE // max(chunk.nbytes, 8 * len(chunk), 1) + 1
                yield from ((position + first, chunk[first : first + step]) for first in range(0, len(chunk), step))
                position += len(chunk)
