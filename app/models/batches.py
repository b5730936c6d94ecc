"""A request's rows, a batch at a time, so that the size of a file or dataset costs no memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.context import Context
from app.datasets import service as datasets
from app.datasets.stored import open_dataset
from app.models.file_batches import FileBatches
from app.models.inputs import Batch, JsonBatch, exact_type
from app.models.schemas import PredictRequest
from gpu_core.errors import TooLarge
from gpu_core.tables.options import ReadOptions

Source = PredictRequest | Path


@dataclass
class Batches:
    """Gives at least one batch, if only an empty one, so that the columns are checked and the reply has its shape."""

    context: Context
    source: Source
    keep: Sequence[str]
    reading: ReadOptions
    files: FileBatches

    def __iter__(self) -> Iterator[Batch]:
        if isinstance(self.source, Path):
            yield from self.files.read(self.source, self.reading, self.context.settings)
        elif self.source.dataset is not None:
            yield from self._of_dataset(self.source.dataset)
        else:
            yield from self._of_rows(self.source.records())

    def _of_dataset(self, reference: str) -> Iterator[Batch]:
        dataset = datasets.get(self.context, reference)
        with open_dataset(self.context.storage, dataset.id) as stored:
            table = stored.as_open_table(ReadOptions(), self.files.size)
            yield from self.files.read_table(lambda: nullcontext(table), ReadOptions())

    def _of_rows(self, rows: Sequence[Mapping[str, Any]]) -> Iterator[Batch]:
        if len(rows) > self.context.settings.max_json_rows:
            limit = self.context.settings.stated("max_json_rows")
            raise TooLarge(f"The request has {len(rows):,} rows, over {limit}. Send them as a CSV or Parquet file.")
        kept_types = {name: exact_type([row.get(name) for row in rows]) for name in self.keep}
        for start in range(0, len(rows) or 1, self.files.size):
            yield JsonBatch(rows[start : start + self.files.size], kept_types, self.files.model.spellings)
