"""A study's one file: the out-of-fold predictions, in the form of a job's eval predictions."""

from collections.abc import Mapping

import pyarrow as pa

from app.core.storage import Storage
from app.jobs.stored import attempt_folder, read_all_eval_predictions, write_eval_predictions
from app.jobs.tables import Job


def study_folder(study_id: str) -> str:
    return f"studies/{study_id}"


def store_fold_predictions(storage: Storage, study_id: str, folds: Mapping[int, Job]) -> None:
    tables = []
    for number, job in folds.items():
        table = read_all_eval_predictions(storage, attempt_folder(job.id, job.attempt))
        tables.append(table.add_column(1, "fold", pa.repeat(number, table.num_rows)))
    write_eval_predictions(storage, study_folder(study_id), pa.concat_tables(tables))
