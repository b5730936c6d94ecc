"""Which rows a model trained on, so that it is never judged on them.

The file is a NumPy archive with a JSON header and an array of identities for each run of training that the model has
had. Each run names the columns that its identities come from, so a column added later does not disguise a row.
"""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.storage import Storage
from gpu_core.data.identities import identity_columns, row_identities
from gpu_core.data.raw_values import booleans_as_digits
from gpu_core.data.table import Table
from gpu_core.plan import Plan

_VERSION = 1


class UnknownTrainingRows(Exception):
    """The message says why, as the end of a sentence about the model."""


@dataclass(frozen=True)
class TrainingRows:
    runs: list[tuple[list[str], NDArray[np.uint64]]]
    complete: bool  # False if the model, or one that it continues, was trained elsewhere


class _EitherSpelling:
    """A row is the same whether its yes and no are the dataset's text or the booleans that a job made of it."""

    def __init__(self, table: Table) -> None:
        self._table, self.schema, self.num_rows = table, table.schema, table.num_rows

    def column(self, name: str, /) -> pa.ChunkedArray:
        return booleans_as_digits(self._table.column(name))


def store_training_rows(
    storage: Storage, model_id: str, plan: Plan, init_model_id: str | None, *, holdout_model: bool = False
) -> None:
    earlier = _load(storage, _key(init_model_id, False)) if init_model_id else TrainingRows([], complete=True)
    columns = list(identity_columns(plan))
    runs = [*earlier.runs, (columns, row_identities(_EitherSpelling(plan.learn.table), columns)[plan.learn.numbers()])]
    header = {"version": _VERSION, "complete": earlier.complete, "columns": [columns for columns, _ in runs]}
    with storage.writing(_key(model_id, holdout_model)) as path, path.open("wb") as file:
        np.savez(file, *(identities for _, identities in runs), header=json.dumps(header))


def trained_on(storage: Storage, model_id: str, table: Table, *, holdout_model: bool = False) -> NDArray[np.bool_]:
    """For each row of the table. `holdout_model` asks about the model that a refit took its tree count from."""
    rows = _load(storage, _key(model_id, holdout_model))
    if not rows.complete:
        raise UnknownTrainingRows("it was imported, or continues an imported model, so its training rows are unknown")
    seen = np.zeros(table.num_rows, np.bool_)
    for columns, identities in rows.runs:
        if absent := [name for name in columns if name not in table.schema.names]:
            raise UnknownTrainingRows(f"it recognises its training rows by the column {absent[0]!r}, which is absent")
        seen |= np.isin(row_identities(_EitherSpelling(table), columns), identities)
    return seen


def _key(model_id: str, holdout_model: bool) -> str:
    return f"models/{model_id}/{'holdout-rows' if holdout_model else 'rows'}.npz"


def _load(storage: Storage, key: str) -> TrainingRows:
    try:
        with storage.reading(key) as path, np.load(path) as archive:
            header = json.loads(str(archive["header"]))
            runs = [(columns, archive[f"arr_{run}"]) for run, columns in enumerate(header["columns"])]
    except FileNotFoundError:  # an imported model has none
        return TrainingRows([], complete=False)
    return TrainingRows(runs, header["complete"])
