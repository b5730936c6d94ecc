"""A request's rows, a batch at a time, so that the size of a file or dataset costs no memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from app.context import Context
from app.datasets import service as datasets
from app.datasets.large_files import read_in_pieces, read_parquet_in_pieces
from app.datasets.sizes import check_file
from app.datasets.stored import dataset_folder
from app.errors import TooLarge
from app.models.inputs import Batch, JsonBatch, TableBatch, exact_type
from app.models.schemas import PredictRequest

Source = PredictRequest | Path


@dataclass
class Batches:
    """Gives at least one batch, if only an empty one, so that the columns are checked and the reply has its shape."""

    context: Context
    source: Source
    keep: Sequence[str]
    size: int
    _empty_rows: int = 0

    def __iter__(self) -> Iterator[Batch]:
        if isinstance(self.source, Path):
            yield from self._of_file(self.source)
        elif self.source.dataset is not None:
            yield from self._of_dataset(self.source.dataset)
        else:
            yield from self._of_rows(self.source.records())

    def warnings(self) -> list[str]:
        if not self._empty_rows:
            return []
        return [f"Rows with every cell empty were scored as missing values, to keep the order: {self._empty_rows}."]

    def _of_file(self, path: Path) -> Iterator[Batch]:
        check_file(path, self.context.settings, read_whole=False)
        for piece in read_in_pieces(self.context.storage, path):
            if piece.is_text:
                self._empty_rows += pc.sum(piece.empty_rows(), min_count=0).as_py()
            yield from self._of_table(piece.table)

    def _of_dataset(self, reference: str) -> Iterator[Batch]:
        dataset = datasets.get(self.context, reference)
        with self.context.storage.reading(f"{dataset_folder(dataset.id)}/table.parquet") as path:
            for table in read_parquet_in_pieces(path):
                yield from self._of_table(table)

    def _of_table(self, table: pa.Table) -> Iterator[Batch]:
        for start in range(0, table.num_rows or 1, self.size):
            yield TableBatch(table.slice(start, self.size))

    def _of_rows(self, rows: Sequence[Mapping[str, Any]]) -> Iterator[Batch]:
        if len(rows) > self.context.settings.max_json_rows:
            limit = self.context.settings.stated("max_json_rows")
            raise TooLarge(f"The request has {len(rows):,} rows, over {limit}. Send them as a CSV or Parquet file.")
        kept_types = {name: exact_type([row.get(name) for row in rows]) for name in self.keep}
        for start in range(0, len(rows) or 1, self.size):
            yield JsonBatch(rows[start : start + self.size], kept_types)
