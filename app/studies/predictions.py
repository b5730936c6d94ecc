"""Out-of-fold predictions, a page at a time or as a whole file."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.studies.base import study_folder
from app.studies.schemas import FoldPrediction, FoldPredictions
from app.studies.service import find
from boostyard.pipeline.jobs.stored import read_all_eval_predictions, read_eval_predictions
from boostyard.pipeline.models.outputs import WRITERS, BatchResult, output_column
from boostyard.pipeline.storage import spool


def page(context: Context, study_id: str, after: int, limit: int) -> FoldPredictions:
    table = read_eval_predictions(context.storage, _folder(context, study_id), after, limit + 1)
    items = [FoldPrediction(**row) for row in table.slice(0, limit).to_pylist()]
    cursor = str(items[-1].row) if table.num_rows > limit else None
    return FoldPredictions(items=items, next=cursor, classes=json.loads(table.schema.metadata[b"classes"]))


def whole_file(context: Context, study_id: str, *, as_csv: bool) -> IO[bytes]:
    result, file = _Flat(read_all_eval_predictions(context.storage, _folder(context, study_id))), spool()
    if as_csv:
        with ExitStack() as cleanup:
            WRITERS["text/csv"](file, cleanup).add({}, result)
    else:
        pq.write_table(pa.table(dict(result.columns())), file)
    return file


class _Flat(BatchResult):
    """Predictions as flat columns. A list for each row becomes a column for each class, or for each position."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._classes = json.loads(table.schema.metadata[b"classes"]) or ()

    def constants(self) -> dict[str, object]:
        return {"classes": self._classes}

    def lists(self) -> dict[str, list[Any]]:
        return dict(self._table.to_pydict())

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        for name, column in zip(self._table.column_names, self._table.columns, strict=True):
            if not pa.types.is_fixed_size_list(column.type):
                yield name, column
                continue
            size, prefix = column.type.list_size, "probability" if name == "probabilities" else name
            for position, suffix in enumerate(self._classes if len(self._classes) == size else range(size)):
                yield output_column(prefix, suffix), pc.list_element(column, position)


def _folder(context: Context, study_id: str) -> str:
    with context.database.read() as session:
        study = find(session, study_id)
    if study.kind != "cross_validation":
        raise NotFound(f"Study {study_id} is of the kind {study.kind}; only cross-validation has predictions.")
    if study.status != "succeeded":
        raise Conflict(f"Study {study_id} is {study.status}; only a study that has succeeded has predictions.")
    return study_folder(study.id)
