"""Which rows a model trained on, so that it is never judged on them.

The file is a NumPy archive with a JSON header and an array of identities for each run of training that the model has
had. Each run names the columns that its identities come from, so a column added later does not disguise a row.
"""

import json
import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boostyard.pipeline.storage import Storage
from gpu_core.api.planning import Copies, Hashes, Plan, Roles, identity_columns
from gpu_core.api.tables import Mask, Rows, Table

_VERSION = 1
_STANDARD_ERRORS = 4  # by which a table's share of matching rows must exceed chance


class UnknownTrainingRows(Exception):
    """The model's training rows cannot be recognised. The message says why, as the end of a sentence."""


class _TrainingRun(NamedTuple):
    columns: list[str]
    identities: Hashes
    # Where rows repeat by nature, the share of new rows that will equal one of the run's; else 0. 0.1.0 stored none.
    chance: float | None


@dataclass(frozen=True)
class TrainingRows:
    runs: list[_TrainingRun]
    complete: bool  # False if the model, or one that it continues, was trained elsewhere


def store_training_rows(
    storage: Storage, model_id: str, plan: Plan, init_model_id: str | None, *, holdout_model: bool = False
) -> None:
    earlier = _load(storage, init_model_id, holdout_model) if init_model_id else TrainingRows([], complete=True)
    columns = list(identity_columns(plan))
    copies = Copies(plan.rows, columns, plan.roles)
    runs = [
        *earlier.runs,
        _TrainingRun(columns, copies.identities[copies.first_copies[plan.learn.numbers()]], _chance(copies)),
    ]
    header = {
        "version": _VERSION,
        "complete": earlier.complete,
        "columns": [run.columns for run in runs],
        "chance": [run.chance for run in runs],
    }
    with storage.writing(_key(model_id, holdout_model)) as path, path.open("wb") as file:
        np.savez(file, *(run.identities for run in runs), header=json.dumps(header))


def copy_training_rows(storage: Storage, source_id: str, model_id: str) -> None:
    for holdout_model in (False, True):
        with (
            suppress(FileNotFoundError),  # as in `_load`
            storage.reading(_key(source_id, holdout_model)) as source,
            storage.writing(_key(model_id, holdout_model)) as path,
        ):
            shutil.copyfile(source, path)


def trained_on(
    storage: Storage,
    model_id: str,
    table: Table,
    *,
    holdout_model: bool = False,
    same_dataset: bool = True,
    elsewhere: Mask | None = None,
) -> Mask:
    """For each row of the table, whether the model trained on it or on a copy of it.

    `holdout_model` asks about the model that a refit took its tree count from, or the model itself if it is no refit.
    Rows that repeat by nature are told apart by their rank, which means something only in a version of the
    `same_dataset`. In another table they count only if more of them match than chance explains.
    `elsewhere` stands for the rows that an imported model learned, or the one that this model continues.
    """
    rows = _load(storage, model_id, holdout_model)
    if not rows.complete and elsewhere is None:
        raise UnknownTrainingRows("it was imported, or continues an imported model, so its training rows are unknown")
    seen = np.zeros(table.num_rows, np.bool_) if elsewhere is None else elsewhere.copy()
    for run in rows.runs:
        if absent := [name for name in run.columns if name not in table.schema.names]:
            raise UnknownTrainingRows(f"it recognises its training rows by the column {absent[0]!r}, which is absent")
        seen |= _seen_in(run, table, same_dataset)
    return seen


def rows_among(table: Table, earlier: Table, features: Sequence[str]) -> Mask:
    """For each row of the table, whether an earlier version of its dataset had a row with the same features."""
    columns = [name for name in features if name in table.schema.names and name in earlier.schema.names]
    if not columns:
        raise UnknownTrainingRows("it was imported, and the dataset then had none of its features")
    copies = Copies(Rows(earlier), columns, Roles(target=()))
    return _seen_in(_TrainingRun(columns, copies.identities, _chance(copies)), table, same_dataset=True)


def count_training_rows(storage: Storage, model_id: str) -> int:
    """How many different rows the model trained on, or 0 if that is unknown."""
    rows = _load(storage, model_id, False)
    return len(np.unique(np.concatenate([run.identities for run in rows.runs]))) if rows.complete else 0


def _seen_in(run: _TrainingRun, table: Table, same_dataset: bool) -> Mask:
    copies = Copies(Rows(table), run.columns, Roles(target=()))
    by_rank = np.isin(copies.identities, run.identities)
    by_value = np.isin(copies.first_equals, copies.first_equals[by_rank])
    # Rows may begin to repeat in a later version, as ids do in a second week of the same customers.
    chance = run.chance or (_chance(copies) if same_dataset or run.chance is None else 0.0)
    if not chance:
        return by_value
    if same_dataset or by_value.mean() > chance + _STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / table.num_rows):
        return by_rank
    if chance > 0.5:
        raise UnknownTrainingRows("most of its rows repeat by nature, so it recognises them only in its own dataset")
    return np.zeros(table.num_rows, np.bool_)


def _chance(copies: Copies) -> float:
    return copies.repeated_share if copies.repeat_by_nature else 0.0


def _key(model_id: str, holdout_model: bool) -> str:
    return f"models/{model_id}/{'holdout-rows' if holdout_model else 'rows'}.npz"


def _load(storage: Storage, model_id: str, holdout_model: bool) -> TrainingRows:
    try:
        with storage.reading(_key(model_id, holdout_model)) as path, np.load(path) as archive:
            header = json.loads(str(archive["header"]))
            chances = header.get("chance", [None] * len(header["columns"]))
            runs = [
                _TrainingRun(columns, archive[f"arr_{n}"], chances[n]) for n, columns in enumerate(header["columns"])
            ]
    except FileNotFoundError:  # Only a refit has a holdout model, and an imported model has no record at all.
        return _load(storage, model_id, False) if holdout_model else TrainingRows([], complete=False)
    return TrainingRows(runs, header["complete"])
