"""A job's files: snapshots, the kept model's scores on the eval rows, and the rows that a schedule has it leave out.

Each attempt writes under names of its own, so a stale one harms nothing.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from app.core.storage import Storage
from gpu_core import Model
from gpu_core.api.tables import Rows, as_floats

_ROWS_PER_GROUP = 50_000  # A page reads only the groups that it needs.


class SavedSnapshot(TypedDict):
    """Where a snapshot is, and the progress that it stands for."""

    folder: str
    pass_number: int  # 0 for the job's first pass, and from 1 for its refits.
    trees: int  # Rows of the job's history, which a refit does not add to.
    elapsed_seconds: float


def read_snapshots(stored: Sequence[Mapping[str, Any]] | None) -> tuple[SavedSnapshot, ...]:
    """The snapshots in a job's row. 0.1.0 had two passes at most, and stored `refit` in place of the number."""
    return tuple(
        SavedSnapshot(
            folder=saved["folder"],
            pass_number=saved["pass_number"] if "pass_number" in saved else int(saved["refit"]),
            trees=saved["trees"],
            elapsed_seconds=saved["elapsed_seconds"],
        )
        for saved in stored or ()
    )


def job_folder(job_id: str) -> str:
    return f"jobs/{job_id}"


def attempt_folder(job_id: str, attempt: int) -> str:
    return f"{job_folder(job_id)}/attempt-{attempt}"


def random_holdout_folder(attempt_folder: str) -> str:
    """Where a job with a time column keeps the eval predictions of its pass with a holdout from all times."""
    return f"{attempt_folder}/random-holdout"


def snapshots_folder(job_id: str) -> str:
    return f"{job_folder(job_id)}/snapshots"


def store_eval_predictions(storage: Storage, folder: str, model: Model, rows: Rows, raw: NDArray[np.float64]) -> None:
    predictions, probabilities = model.outputs(raw)
    columns = {
        "row": rows.numbers() + 1,
        "target": _targets(rows, model),
        "prediction": predictions if predictions.ndim == 1 else per_row(predictions),
        "raw": per_row(raw),
    }
    if probabilities is not None:
        columns["probabilities"] = per_row(probabilities)
    write_eval_predictions(storage, folder, pa.table(columns, metadata={"classes": json.dumps(model.classes)}))


def write_eval_predictions(storage: Storage, folder: str, table: pa.Table) -> None:
    with storage.writing(f"{folder}/eval-predictions.parquet") as path:
        pq.write_table(table.sort_by("row"), path, row_group_size=_ROWS_PER_GROUP, use_dictionary=False)


def read_all_eval_predictions(storage: Storage, folder: str) -> pa.Table:
    with storage.reading(f"{folder}/eval-predictions.parquet") as path, pq.ParquetFile(path) as file:
        return file.read()


def read_eval_predictions(storage: Storage, folder: str, after: int, limit: int) -> pa.Table:
    """Up to `limit` rows, of those numbered above `after`. The schema's metadata holds the `classes`."""
    with storage.reading(f"{folder}/eval-predictions.parquet") as path, pq.ParquetFile(path) as file:
        numbers = file.read(["row"])["row"].to_numpy()
        first_group, skipped = divmod(int(np.searchsorted(numbers, after, "right")), _ROWS_PER_GROUP)
        groups = range(file.num_row_groups)[first_group : first_group + 1 + (skipped + limit) // _ROWS_PER_GROUP]
        return file.read_row_groups(groups).slice(skipped, limit)


def _targets(rows: Rows, model: Model) -> pa.Array | pa.ChunkedArray:
    if isinstance(model.target, str):
        return rows.column(model.target)
    return per_row(np.column_stack([as_floats(rows.column(name)) for name in model.target]))


def per_row(scores: NDArray[Any]) -> pa.Array:
    """Values [rows] as a column, or [rows, outputs] as a column of lists."""
    return pa.array(scores) if scores.ndim == 1 else pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1])


class RowSelection(NamedTuple):
    """The rows that a schedule has a job leave out, as masks over its dataset."""

    set_aside: NDArray[np.bool_]  # never used
    compared: NDArray[np.bool_]  # left out of the comparison model alone, which is trained if there are any


def store_selection(storage: Storage, key: str, selection: RowSelection) -> None:
    with storage.writing(key) as path, path.open("wb") as file:
        np.savez_compressed(file, set_aside=selection.set_aside, compared=selection.compared)


def load_selection(storage: Storage, key: str) -> RowSelection:
    with storage.reading(key) as path, np.load(path) as archive:
        return RowSelection(archive["set_aside"], archive["compared"])
