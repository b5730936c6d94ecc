"""Cross-validation: a job for each fold, and the mean and spread of their metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from app.core.context import Context
from app.jobs import submission
from app.jobs.tables import Job, is_automatic
from app.studies.base import (
    Floats,
    StudyPlan,
    StudyUpdate,
    options_to_state,
    pinned,
    prepare_child,
    problems_within_job,
    read_curves,
    seen_rows_warnings,
    spec_of,
    splitting_of,
    study_folder,
    unfinished,
    with_params,
)
from app.studies.request import StudyCreate
from app.studies.schemas import CrossValidationResult, Curve
from app.studies.tables import Study
from boostyard.pipeline.jobs.request import JobCreate, StudyJobSpec
from boostyard.pipeline.jobs.stored import attempt_folder, read_all_eval_predictions, write_eval_predictions
from boostyard.pipeline.storage import Storage
from gpu_core.api.planning import Fold
from gpu_core.errors import InvalidInput, Problem

_DEFAULT_FOLDS = 5
_IDLE_BECAUSE = {
    "eval_dataset": "the folds are the eval rows",
    "eval_fraction": "the folds are the eval rows",
    "refit": "it makes no model",
    "model_name": "it makes no model",
}


def begin(context: Context, request: StudyCreate) -> StudyPlan:
    count, job = request.folds or _DEFAULT_FOLDS, request.job.model_copy(update={"eval_fraction": 0.0})
    with problems_within_job():
        if problems := list(_idle_problems(request.job)):
            raise InvalidInput(*problems)
        outline = submission.check(context, job, Fold(0, count))
        job = pinned(job, outline)
        if is_automatic(outline.resolved_params):
            job = with_params(job, _default_jobs_options(context, job, Fold(0, count)))
            outline = submission.check(context, job, Fold(0, count))
        parts = (StudyJobSpec(role="fold", number=number, fold=Fold(number, count)) for number in range(count))
        jobs = [prepare_child(context, job, part) for part in parts]
    warnings = [*(warning for fold in jobs for warning in fold.warnings), *seen_rows_warnings(job)]
    return StudyPlan(outline, {"folds": count, "splitting": splitting_of(job, outline)}, jobs, count, warnings)


def step(context: Context, study: Study, children: Sequence[Job]) -> StudyUpdate:
    folds = {spec_of(job).number: job for job in children if job.status == "succeeded"}
    result = _result(context, study, list(folds.values())) if folds else None
    score = result.mean if result else None
    if unfinished(children):
        return StudyUpdate(result, score)
    if len(folds) < 2:
        failure = f"{len(folds)} of {len(children)} folds succeeded, and two are needed. `warnings` has the causes."
        return StudyUpdate(result, score, failure=failure)
    store_fold_predictions(context.storage, study.id, folds)
    return StudyUpdate(result, score, done=True, warnings=list(_fold_warnings(study, list(folds.values()))))


def _fold_warnings(study: Study, folds: Sequence[Job]) -> Iterator[str]:
    """What training found, once for all folds. Warnings that differ only in the figures after a colon count as one."""
    alike: dict[str, list[str]] = {}
    for job in folds:
        for warning in job.warnings:
            if warning not in study.warnings:
                alike.setdefault(warning.partition(":")[0], []).append(warning)
    for found in alike.values():
        yield found[0] if len(found) >= len(folds) else f"In {len(found)} of {len(folds)} folds: {found[0]}"


def _default_jobs_options(context: Context, job: JobCreate, fold: Fold) -> dict[str, Any]:
    """The options with which folds are trained as the job itself would be, however many rows they have."""
    try:
        alone = submission.check(context, job.model_copy(update={"eval_fraction": None}))
    except InvalidInput:  # It needs eval rows, and has too few rows for a holdout.
        return {}
    return options_to_state(context, job, alone, fold)


def _idle_problems(job: JobCreate) -> Iterator[Problem]:
    for name, reason in _IDLE_BECAUSE.items():
        if getattr(job, name):
            yield Problem(f"`{name}` would have no effect in cross-validation: {reason}. Leave it out.", name)


def _result(context: Context, study: Study, folds: Sequence[Job]) -> CrossValidationResult:
    curves = _summaries(context, folds, "eval")
    judged = curves.get(study.metric, Curve(mean=[], std=[]))
    losses = {position: study.loss_of(mean) for position, mean in enumerate(judged.mean) if mean is not None}
    best = min(losses, key=losses.__getitem__, default=None)
    return CrossValidationResult(
        splitting=study.settings["splitting"],
        folds=len(folds),
        best_tree_count=None if best is None else best + 1,
        mean=None if best is None else judged.mean[best],
        std=None if best is None else judged.std[best],
        learn=_summaries(context, folds, "learn"),
        eval=curves,
    )


def _summaries(context: Context, folds: Sequence[Job], side: Literal["learn", "eval"]) -> dict[str, Curve]:
    by_fold = [read_curves(context, job, side) for job in folds]
    return {name: _summary([curves[name] for curves in by_fold]) for name in by_fold[0]}


def _summary(curves: Sequence[Floats]) -> Curve:
    """The mean and spread over the folds in which the metric is defined. One that stopped keeps its last value."""
    length = max(map(len, curves))
    defined = [curve for curve in curves if not np.isnan(curve).all()] or curves
    values = np.ma.masked_invalid([np.pad(curve, (0, length - len(curve)), "edge") for curve in defined])
    values[:, np.ma.getmaskarray(values).any(axis=0)] = np.ma.masked  # Such as the trees that metric_period skips.
    return Curve(mean=values.mean(axis=0).tolist(), std=values.std(axis=0, ddof=1).tolist())


def store_fold_predictions(storage: Storage, study_id: str, folds: Mapping[int, Job]) -> None:
    """Store the out-of-fold predictions, in the form of a job's eval predictions."""
    tables = []
    for number, job in folds.items():
        table = read_all_eval_predictions(storage, attempt_folder(job.id, job.attempt))
        tables.append(table.add_column(1, "fold", pa.repeat(number, table.num_rows)))
    write_eval_predictions(storage, study_folder(study_id), pa.concat_tables(tables))
