"""Scoring rows with the champion for the label checks, and finding the sound rows to compare them with."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.context import Context
from app.jobs.stored import attempt_folder, read_all_eval_predictions
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.schedules import label_checks
from app.schedules.cross_validation import cross_validated
from app.schedules.intervals import Floats
from app.schedules.label_checks import Scored
from gpu_core.data.table import Rows
from gpu_core.explain.labelled import labelled
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.model import Model

_MOST_ROWS = 10_000  # A sample of this size shows whatever more rows would.
_FEWEST_REFERENCE_ROWS = 10
_ONE_WAY = 0.9


def why_suspect(model: Model, reference: Scored, rows: Rows, *, corrections: bool = False) -> str | None:
    """What is wrong with these rows' labels, or None. `corrections` are old rows whose label has changed."""
    rows = rows.take(_sample(len(rows)))
    found = labelled(replace(model, group_id=None), rows.table, among=rows.numbers())
    if 2 * len(found.rows) < len(rows):
        return "most of their labels are classes that the champion does not know"
    features = model_inputs(model, Rows(rows.table, found.rows))
    batch = _scored(model, model.predict_raw(features), found.target)
    if corrections and model.output not in ("value", "log_value") and _commonest_share(batch.labels) >= _ONE_WAY:
        return None  # They are outcomes that came in late.
    return label_checks.why_suspect(batch, reference, lambda: cross_validated(model, features, batch.labels))


def reference_of_job(context: Context, version: ModelVersion, model: Model) -> Scored | None:
    """The eval predictions of the job that made the model. None if it had none, or has been deleted."""
    with context.database.read() as session:
        job = session.get(Job, version.job_id) if version.job_id else None
    if job is None or "eval" not in model.metrics:
        return None
    predictions = read_all_eval_predictions(context.storage, attempt_folder(job.id, job.attempt))
    predictions = predictions.take(_sample(len(predictions)))
    raw = np.array(predictions["raw"].to_pylist())
    if len(model.targets) > 1:
        return _scored(model, raw, np.array(predictions["target"].to_pylist()).T)
    found = labelled(replace(model, group_id=None), pa.table({model.target: predictions["target"]}))
    return _scored(model, raw[found.rows], found.target)


def reference_of_rows(model: Model, rows: Rows) -> Scored | None:
    """From rows that the model did not learn. None if there are too few."""
    found = labelled(replace(model, group_id=None), rows.table, among=rows.numbers()[_sample(len(rows))])
    if len(found.rows) < _FEWEST_REFERENCE_ROWS:
        return None
    return _scored(model, model.predict_raw(model_inputs(model, Rows(rows.table, found.rows))), found.target)


def model_inputs(model: Model, rows: Rows) -> pa.Table:
    """The columns that the model reads. An absent one is left for the model to report."""
    present = [name for name in (*model.features, *model.baseline) if name in rows.table.schema.names]
    return pa.table({name: rows.column(name) for name in present})


def _scored(model: Model, raw: Floats, target: Floats) -> Scored:
    if model.labels and model.dimensions > 1:
        return Scored(PROBABILITY_LINKS[model.output](raw), np.eye(model.dimensions)[target.astype(np.intp)])
    labels = np.column_stack(list(np.atleast_2d(target)))
    # Of several quantiles, or a mean and a spread, the first follows the target.
    return Scored(raw.reshape(len(raw), model.dimensions)[:, : labels.shape[1]], labels)


def _sample(count: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_ROWS), replace=False))


def _commonest_share(labels: Floats) -> float:
    return float(np.unique(labels, axis=0, return_counts=True)[1].max() / len(labels))
