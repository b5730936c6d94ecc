"""The thread, in every API process and worker, that moves a study on when one of its jobs has ended.

Nothing holds a study between steps, so it takes no worker's slot and outlives every process.
"""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager

from sqlalchemy import exists, func, or_, select

from app.core.actors import Actor, acting_as
from app.core.context import Context
from app.core.database import DATABASE_OUTAGE
from app.core.errors import ServiceError
from app.core.leases import MOST_TAKEOVERS
from app.core.periodic import every
from app.core.storage import StorageError
from app.jobs.submission import submitting
from app.jobs.tables import UNFINISHED, Job
from app.studies import lifecycle
from app.studies.frame import Step, children_of, part_of, unfinished
from app.studies.kinds import KINDS
from app.studies.tables import STUDY_LEASE, Study
from gpu_core.errors import InvalidInput

_STEP_SECONDS = 0.25  # A worker may idle for so long between two trials.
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
    """Take the oldest study whose first job has started, or one of whose jobs has ended, since its last step."""
    with context.database.read() as session:
        if not session.scalar(_ANY_UNFINISHED):
            return None
    own = Job.study_id == Study.id
    ended = select(func.count()).where(own, ~Job.unfinished()).scalar_subquery()
    has_begun = (Study.status == "queued") & exists().where(own, Job.attempt > 0)
    return STUDY_LEASE.claim_oldest(context, or_(ended != Study.jobs_done, has_begun), Study.takeovers)


def _hold_and_step(context: Context, study: Study) -> None:
    with STUDY_LEASE.renewing(context, study):
        error = _step(context, study)
    if error:
        with context.database.write() as session:
            lifecycle.end(session, STUDY_LEASE.fence(study), "failed", error={"code": error[0], "message": error[1]})


def _step(context: Context, study: Study) -> tuple[str, str] | None:
    """The code and cause of the study's failure, if it cannot go on."""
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


def _record(context: Context, study: Study, children: Sequence[Job], step: Step) -> None:
    changes = {
        "status": "running" if study.started_at else "queued",
        "started_at": study.started_at,
        "jobs_done": len(children) - len(unfinished(children)),
        "job_count": step.job_count or study.job_count,
        "result": step.result and step.result.model_dump(mode="json"),
        "score": step.score,
        "warnings": list(dict.fromkeys([*study.warnings, *step.warnings, *_lost_job_warnings(children)])),
    }
    with submitting(context) as (session, add_job):
        if not STUDY_LEASE.write(session, study, lease_expires_at=None, takeovers=0, **changes):
            return  # It was cancelled, or taken over.
        for job in step.jobs:
            job.study_id = study.id
            add_job(job)
        if step.failure:
            lifecycle.end(
                session, STUDY_LEASE.fence(study), "failed", error={"code": "jobs_failed", "message": step.failure}
            )
        elif step.done:
            lifecycle.end(session, STUDY_LEASE.fence(study), "succeeded")


def _lost_job_warnings(children: Sequence[Job]) -> list[str]:
    return [
        f"The result lacks {part_of(job).role} {part_of(job).number}, since {job.id} "
        + (f"failed: {job.error['message']}" if job.error else "was cancelled.")
        for job in children
        if job.status in ("failed", "cancelled")
    ]
