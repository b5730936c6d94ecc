"""A study from submission to its end, and the thread that advances it whenever one of its jobs has ended.

Nothing holds a study between steps, so it takes no worker's slot and outlives every process.
"""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import ColumnElement, exists, func, or_, select, update
from sqlalchemy.orm import Session

from app.core import audit
from app.core.actors import Actor, acting_as
from app.core.context import Context
from app.core.database import DATABASE_OUTAGE, now
from app.core.errors import ServiceError
from app.core.idempotency import Idempotency
from app.core.leases import MOST_TAKEOVERS
from app.jobs import lifecycle as jobs
from app.jobs.submission import check_queue, lock_inputs, submitting
from app.jobs.tables import Job, Status
from app.studies import cross_validation, feature_evaluation, tuning
from app.studies.base import StudyKind, StudyPlan, StudyUpdate, children_of, pinned, spec_of, unfinished
from app.studies.request import StudyCreate
from app.studies.schemas import Kind, StudyDryRun
from app.studies.tables import STUDY_LEASE, Study
from app.webhooks.outbox import publish
from boostyard.pipeline.names import new_id
from boostyard.pipeline.storage import StorageError
from gpu_core.api.options import read_metric
from gpu_core.errors import InvalidInput

KINDS: dict[Kind, StudyKind] = {
    "cross_validation": cross_validation,
    "tuning": tuning,
    "feature_evaluation": feature_evaluation,
}

# Built once, because every look takes a core from any trainer on this machine for a moment.
_ANY_UNFINISHED = select(exists().where(Study.unfinished()))

log = logging.getLogger(__name__)


def check(context: Context, request: StudyCreate) -> StudyDryRun:
    plan = KINDS[request.kind].begin(context, request)
    return StudyDryRun(
        kind=request.kind, job=plan.outline, jobs=plan.job_count, settings=plan.settings, warnings=_warnings(plan)
    )


def submit(context: Context, request: StudyCreate, key: str | None) -> Study:
    idempotency = Idempotency.of(key, request.model_dump)
    return idempotency.create_once(context.database, Study, lambda: _enqueue(context, request, idempotency))


def _enqueue(context: Context, request: StudyCreate, idempotency: Idempotency) -> Study:
    # Once a study is in, its later jobs are not refused. Few of them wait at a time.
    with context.database.read() as session:
        check_queue(session, context.settings)
    plan = KINDS[request.kind].begin(context, request)
    study = Study(
        id=new_id("std"),
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
        kind=request.kind,
        request=request.model_dump(exclude_unset=True),
        job=pinned(request.job, plan.outline).model_dump(exclude_unset=True),
        outline=plan.outline.model_dump(),
        settings=plan.settings,
        larger_is_better=read_metric(plan.outline.resolved_params["eval_metric"]).larger_is_better,
        warnings=_warnings(plan),
        job_count=plan.job_count,
    )
    with submitting(context) as (session, add_job):
        check_queue(session, context.settings, len(plan.jobs))
        lock_inputs(session, plan.outline)  # No trial has the eval dataset, which the refit will need.
        study.created_at = now(session)
        session.add(study)
        audit.record(session, "study.submitted", study.id)
        for job in plan.jobs:
            job.study_id = study.id
            add_job(job)
    return study


def _warnings(plan: StudyPlan) -> list[str]:
    return list(dict.fromkeys([*plan.outline.warnings, *plan.warnings]))


def end(session: Session, which: ColumnElement[bool], status: Status, **values: Any) -> None:
    """End a study and cancel its unfinished jobs. Every study ends here, so that its event is written once."""
    ending = update(Study).where(which, Study.unfinished())
    ending = ending.values(status=status, finished_at=now(session), lease_expires_at=None, **values)
    if not (study_id := session.scalar(ending.returning(Study.id))):
        return
    own = Job.study_id == study_id
    for job_id in session.scalars(select(Job.id).where(own, Job.unfinished())).all():
        jobs.cancel(session, job_id)
    # A refit may have registered its model just before a cancel.
    count, model_id = session.execute(select(func.count(), func.max(Job.model_id)).where(own)).one()
    totals = update(Study).filter_by(id=study_id).values(jobs_done=count, job_count=count, model_id=model_id)
    published = (Study.id, Study.kind, Study.status, Study.score, Study.model_id, Study.error)
    publish(session, f"study.{status}", session.execute(totals.returning(*published)).one()._asdict())


def advancing_studies(context: Context) -> AbstractContextManager[None]:
    return context.queue.on_each_change(lambda: advance_studies(context))


def advance_studies(context: Context) -> None:
    """Do every step that is ready."""
    while study := claim(context):
        with acting_as(Actor(study.created_by)):
            _step_under_lease(context, study)
        context.queue.announce()


def claim(context: Context) -> Study | None:
    """Take the oldest study whose first job has started, or one of whose jobs has ended, since its last step."""
    with context.database.read() as session:
        if not session.scalar(_ANY_UNFINISHED):
            return None
    own = Job.study_id == Study.id
    ended = select(func.count()).where(own, ~Job.unfinished()).scalar_subquery()
    has_begun = (Study.status == "queued") & exists().where(own, Job.attempt > 0)
    return STUDY_LEASE.claim_oldest(context, or_(ended != Study.jobs_done, has_begun), Study.takeovers)


def _step_under_lease(context: Context, study: Study) -> None:
    with STUDY_LEASE.renewing(context, study):
        error = _step(context, study)
    if error:
        with context.database.write() as session:
            end(session, STUDY_LEASE.fence(study), "failed", error={"code": error[0], "message": error[1]})


def _step(context: Context, study: Study) -> tuple[str, str] | None:
    """Do the study's next step. Return the code and the cause of its failure, if it cannot go on."""
    if study.takeovers >= MOST_TAKEOVERS:
        cause = f"The process working on this study stopped answering {study.takeovers} times. It may lack memory."
        return "internal_error", cause
    try:
        with context.database.read() as session:
            children = children_of(session, study.id)
        study.started_at = study.started_at or min((job.started_at for job in children if job.started_at), default=None)
        _record(context, study, children, KINDS[study.kind].step(context, study, children))
    except (*DATABASE_OUTAGE, StorageError):
        # An outage is not the study's fault. Its lease runs out, and the step is tried again.
        with context.database.write() as session:
            STUDY_LEASE.write(session, study, takeovers=0)
        raise
    except (InvalidInput, ServiceError) as error:
        return "invalid_input", str(error)
    except Exception as error:
        log.exception("Study %s failed", study.id)
        return "internal_error", f"The service failed unexpectedly with {type(error).__name__}; its log has the cause."
    return None


def _record(context: Context, study: Study, children: Sequence[Job], outcome: StudyUpdate) -> None:
    changes = {
        "status": "running" if study.started_at else "queued",
        "started_at": study.started_at,
        "jobs_done": len(children) - len(unfinished(children)),
        "job_count": outcome.job_count or study.job_count,
        "result": outcome.result and outcome.result.model_dump(mode="json"),
        "score": outcome.score,
        "warnings": list(dict.fromkeys([*study.warnings, *outcome.warnings, *_lost_job_warnings(children)])),
    }
    with submitting(context) as (session, add_job):
        if not STUDY_LEASE.write(session, study, lease_expires_at=None, takeovers=0, **changes):
            return  # It was cancelled, or taken over.
        for job in outcome.jobs:
            job.study_id = study.id
            add_job(job)
        if outcome.failure:
            end(session, STUDY_LEASE.fence(study), "failed", error={"code": "jobs_failed", "message": outcome.failure})
        elif outcome.done:
            end(session, STUDY_LEASE.fence(study), "succeeded")


def _lost_job_warnings(children: Sequence[Job]) -> list[str]:
    return [
        f"The result lacks {spec_of(job).role} {spec_of(job).number}, since {job.id} "
        + (f"failed: {job.error['message']}" if job.error else "was cancelled.")
        for job in children
        if job.status in ("failed", "cancelled")
    ]
