"""Scoring rows with the champion for the label checks, and finding the sound rows to compare them with."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from app.core.context import Context
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.schedules import label_checks
from app.schedules.label_checks import Floats, ScoredLabels, cross_validated
from boostyard.pipeline.jobs.stored import attempt_folder, random_holdout_folder, read_all_eval_predictions
from boostyard.pipeline.models.stored import random_holdout_model_key, read_model
from gpu_core import Model, load_model
from gpu_core.api.planning import encode_target, value_hashes
from gpu_core.api.scoring import PROBABILITY_LINKS, read_labelled
from gpu_core.api.tables import Mask, Rows

_MOST_ROWS = 10_000  # A sample of this size shows whatever more rows would.
_FEWEST_REFERENCE_ROWS = 10


def why_rows_suspect(model: Model, reference: ScoredLabels, rows: Rows, one_label: float | None = None) -> str | None:
    """What is wrong with these rows' labels, or None. They pass if a share of `one_label` or more are of one class."""
    rows = _sample(model, rows)
    usable, batch = _scored_rows(model, rows)
    # A class under another name takes the place of one, where a new class comes beside the others.
    if 2 * len(usable) < len(rows) and len(np.unique(batch.labels, axis=0)) < len(model.classes or ()):
        return "most of their labels are classes that the champion does not know"
    if one_label and model.output not in ("value", "log_value") and _commonest_share(batch.labels) >= one_label:
        return None
    fresh_scores = cache(lambda: cross_validated(model, _model_columns(model, usable), batch.labels))
    if len(model.targets) > 1:
        for column, target in enumerate(model.targets):
            if why := _why_target_suspect(column, batch, reference, fresh_scores):
                return f"in {target!r}, {why}"
    return label_checks.why_suspect(batch, reference, fresh_scores)


def _why_target_suspect(
    column: int, batch: ScoredLabels, reference: ScoredLabels, fresh: Callable[[], Floats]
) -> str | None:
    batch, reference = (ScoredLabels(each.scores[:, [column]], each.labels[:, [column]]) for each in (batch, reference))
    return label_checks.why_suspect(batch, reference, lambda: fresh()[:, [column]])


def unknown_labels(model: Model, rows: Rows) -> Mask:
    """Which rows' labels are no class of the model."""
    assert model.labels
    return np.asarray(encode_target(rows.column(model.targets[0]), model.labels) < 0)


def model_and_reference(context: Context, version: ModelVersion) -> tuple[Model, ScoredLabels | None]:
    """A model from before this version's refit, and its job's scores for the rows that it did not learn.

    There are no scores if the job had no eval rows or has been deleted, or for a ranker, since they lack the groups.
    """
    storage = context.storage
    model = read_model(storage, version.id, holdout_model=True)
    with context.database.read() as session:
        job = session.get(Job, version.job_id) if version.job_id else None
    if job is None or not model.metrics.get("eval") or model.output == "rank":
        return model, None
    folder = attempt_folder(job.id, job.attempt)
    # A model that held out the latest rows knows nothing of a recent change, so this one is better if there is one.
    with suppress(FileNotFoundError), storage.reading(random_holdout_model_key(version.id)) as path:
        model, folder = load_model(path), random_holdout_folder(folder)
    predictions = read_all_eval_predictions(storage, folder)
    predictions = predictions.take(_positions(len(predictions)))
    raw = np.array(predictions["raw"].to_pylist())
    if len(model.targets) > 1:
        return model, _scored(model, raw, np.array(predictions["target"].to_pylist()).T)
    found = read_labelled(replace(model, group_id=None), pa.table({model.target: predictions["target"]}))
    return model, _scored(model, raw[found.rows], found.target)


def reference_of_rows(model: Model, rows: Rows) -> ScoredLabels | None:
    """Score rows that the model did not learn, as a reference for the label checks. None if there are too few."""
    usable, scored = _scored_rows(model, _sample(model, rows))
    return scored if len(usable) >= _FEWEST_REFERENCE_ROWS else None


def _model_columns(model: Model, rows: Rows) -> pa.Table:
    """The columns that the model reads."""
    present = [name for name in (*model.features, *model.baseline) if name in rows.table.schema.names]
    return pa.table({name: rows.column(name) for name in present})


def _scored_rows(model: Model, rows: Rows) -> tuple[Rows, ScoredLabels]:
    """The rows whose labels the model knows, and their scores."""
    found = read_labelled(replace(model, group_id=None), rows.table, among=rows.numbers())
    rows = Rows(rows.table, found.rows)
    scored = _scored(model, model.score(model.reader.read(rows)), found.target)
    if (groups := _groups(model, rows)) is not None:
        # A ranker's task is the order within each group.
        scored = ScoredLabels(_centred(scored.scores, groups), _centred(scored.labels, groups))
    return rows, scored


def _scored(model: Model, raw: Floats, target: Floats) -> ScoredLabels:
    if model.labels and model.dimensions > 1:
        return ScoredLabels(PROBABILITY_LINKS[model.output](raw), np.eye(model.dimensions)[target.astype(np.intp)])
    labels = np.column_stack(list(np.atleast_2d(target)))
    # Of several quantiles, or a mean and a spread, the first follows the target.
    return ScoredLabels(raw.reshape(len(raw), model.dimensions)[:, : labels.shape[1]], labels)


def _groups(model: Model, rows: Rows) -> NDArray[np.int64] | None:
    """A number for each row's group, if the model is a ranker."""
    if model.output != "rank" or model.group_id is None or model.group_id not in rows.table.schema.names:
        return None
    return np.unique(value_hashes(rows.table, [model.group_id])[rows.numbers()], return_inverse=True)[1]


def _centred(values: Floats, groups: NDArray[np.int64]) -> Floats:
    """One column, less the mean of each row's group."""
    means: Floats = np.bincount(groups, values[:, 0]) / np.bincount(groups)
    return values - means[groups, None]


def _sample(model: Model, rows: Rows) -> Rows:
    groups = _groups(model, rows)
    return rows.take(_positions(len(rows)) if groups is None else np.sort(np.argsort(groups)[:_MOST_ROWS]))


def _positions(count: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _MOST_ROWS), replace=False))


def _commonest_share(labels: Floats) -> float:
    return float(np.unique(labels, axis=0, return_counts=True)[1].max() / len(labels))
