"""The thread, in every API process and worker, that moves a study on when one of its jobs has ended.

Nothing holds a study between steps, so it takes no worker's slot and outlives every process.
"""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, func, or_, select, update
from sqlalchemy.orm import Session

from app.audit.actors import Actor, acting_as
from app.context import Context
from app.database import DATABASE_OUTAGE, now
from app.errors import ServiceError
from app.jobs.tables import UNFINISHED, Job
from app.periodic import every
from app.storage import StorageError
from app.studies import lifecycle
from app.studies.frame import Step, children_of, part_of, unfinished
from app.studies.kinds import KINDS
from app.studies.tables import Study
from gpu_core.errors import InvalidInput

_STEP_SECONDS = 0.25  # A worker may idle for so long between two trials.
_MOST_TAKEOVERS = 3
# Built once, because every look takes a core from any trainer on this machine for a moment.
_ANY_UNFINISHED = select(exists().where(Study.status.in_(UNFINISHED)))

log = logging.getLogger(__name__)


def stepping(context: Context) -> AbstractContextManager[None]:
    return every(_STEP_SECONDS, lambda: advance(context))


def advance(context: Context) -> None:
    """Do every step that is ready."""
    while study := claim(context):
        with acting_as(Actor(study.created_by)):
            _hold_and_step(context, study)


def claim(context: Context) -> Study | None:
    with context.database.read() as session:
        if not session.scalar(_ANY_UNFINISHED):
            return None
    own = Job.study_id == Study.id
    ended = select(func.count()).where(own, Job.status.not_in(UNFINISHED)).scalar_subquery()
    has_begun = (Study.status == "queued") & exists().where(own, Job.attempt > 0)
    # Looking needs no write lock, and nearly every look finds nothing.
    with context.database.read() as session:
        unheld = or_(Study.lease_expires_at.is_(None), Study.lease_expires_at < now(session))
        ready = (Study.status.in_(UNFINISHED), unheld, or_(ended != Study.jobs_done, has_begun))
        seen = session.execute(select(Study.id, Study.claims, Study.lease_expires_at).where(*ready).order_by(Study.id))
        candidates = seen.all()
    for study_id, claims, lease in candidates:
        with context.database.write() as session:
            claimed = update(Study).where(Study.id == study_id, Study.claims == claims, *ready)
            claimed = claimed.values(
                claims=claims + 1,
                takeovers=Study.takeovers + int(lease is not None),
                lease_expires_at=_lease_end(context, session),
            )
            study: Study | None = session.scalar(claimed.returning(Study))
            if study:
                return study
    return None


def _hold_and_step(context: Context, study: Study) -> None:
    with every(context.settings.heartbeat_seconds, lambda: _renew(context, study)):
        error = _step(context, study)
    if error:
        with context.database.write() as session:
            lifecycle.end(session, _still_ours(study), "failed", error={"code": error[0], "message": error[1]})


def _step(context: Context, study: Study) -> tuple[str, str] | None:
    """The code and cause of the study's failure, if it cannot go on."""
    if study.takeovers >= _MOST_TAKEOVERS:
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
            session.execute(update(Study).where(_still_ours(study)).values(takeovers=0))
        raise
    except (InvalidInput, ServiceError) as error:
        return "invalid_input", str(error)
    except Exception as error:
        log.exception("Study %s failed", study.id)
        return "internal_error", f"The service failed unexpectedly with {type(error).__name__}; its log has the cause."
    return None


def _record(context: Context, study: Study, children: Sequence[Job], step: Step) -> None:
    changes = update(Study).where(_still_ours(study))
    changes = changes.values(
        status="running" if study.started_at else "queued",
        started_at=study.started_at,
        lease_expires_at=None,
        takeovers=0,
        jobs_done=len(children) - len(unfinished(children)),
        job_count=step.job_count or study.job_count,
        result=step.result and step.result.model_dump(mode="json"),
        score=step.score,
        warnings=list(dict.fromkeys([*study.warnings, *step.warnings, *_lost_job_warnings(children)])),
    )
    with context.database.write() as session:
        if not session.scalar(changes.returning(Study.id)):
            return  # It was cancelled, or taken over.
        queues = lifecycle.add_jobs(session, study.id, step.jobs)
        if step.failure:
            lifecycle.end(session, _still_ours(study), "failed", error={"code": "jobs_failed", "message": step.failure})
        elif step.done:
            lifecycle.end(session, _still_ours(study), "succeeded")
    context.queue.wake(queues)


def _lost_job_warnings(children: Sequence[Job]) -> list[str]:
    return [
        f"The result lacks {part_of(job).role} {part_of(job).number}, since {job.id} "
        + (f"failed: {job.error['message']}" if job.error else "was cancelled.")
        for job in children
        if job.status in ("failed", "cancelled")
    ]


def _renew(context: Context, study: Study) -> None:
    held = update(Study).where(_still_ours(study), Study.lease_expires_at.is_not(None))
    with context.database.write() as session:
        session.execute(held.values(lease_expires_at=_lease_end(context, session)))


def _still_ours(study: Study) -> ColumnElement[bool]:
    return (Study.id == study.id) & (Study.claims == study.claims) & Study.status.in_(UNFINISHED)


def _lease_end(context: Context, session: Session) -> datetime:
    return now(session) + timedelta(seconds=context.settings.lease_seconds)
