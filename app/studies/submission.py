"""Checking a study against its data, and queueing its first jobs."""

from app.core import audit
from app.core.context import Context
from app.core.database import now
from app.core.idempotency import Idempotency
from app.core.names import new_id
from app.jobs.capacity import check_queue
from app.jobs.submission import lock_inputs, submitting
from app.studies.frame import Beginning, pinned
from app.studies.kinds import KINDS
from app.studies.request import StudyCreate
from app.studies.schemas import StudyDryRun
from app.studies.tables import Study
from gpu_core.api.options import read_metric


def check(context: Context, request: StudyCreate) -> StudyDryRun:
    begun = KINDS[request.kind].begin(context, request)
    return StudyDryRun(
        kind=request.kind, job=begun.outline, jobs=begun.job_count, settings=begun.settings, warnings=_warnings(begun)
    )


def submit(context: Context, request: StudyCreate, key: str | None) -> Study:
    idempotency = Idempotency.of(key, request.model_dump)
    return idempotency.create_once(context.database, Study, lambda: _enqueue(context, request, idempotency))


def _enqueue(context: Context, request: StudyCreate, idempotency: Idempotency) -> Study:
    # Once a study is in, its later jobs are not refused. Few of them wait at a time.
    with context.database.read() as session:
        check_queue(session, context.settings)
    begun = KINDS[request.kind].begin(context, request)
    study = Study(
        id=new_id("std"),
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
        kind=request.kind,
        request=request.model_dump(exclude_unset=True),
        job=pinned(request.job, begun.outline).model_dump(exclude_unset=True),
        outline=begun.outline.model_dump(),
        settings=begun.settings,
        larger_is_better=read_metric(begun.outline.resolved_params["eval_metric"]).larger_is_better,
        warnings=_warnings(begun),
        job_count=begun.job_count,
    )
    with submitting(context) as (session, add_job):
        check_queue(session, context.settings, len(begun.jobs))
        lock_inputs(session, begun.outline)  # No trial has the eval dataset, which the refit will need.
        study.created_at = now(session)
        session.add(study)
        audit.record(session, "study.submitted", study.id)
        for job in begun.jobs:
            job.study_id = study.id
            add_job(job)
    return study


def _warnings(begun: Beginning) -> list[str]:
    return list(dict.fromkeys([*begun.outline.warnings, *begun.warnings]))
