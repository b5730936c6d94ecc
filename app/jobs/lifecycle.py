"""Changes of state that the API, the workers and the sweep share. Each is one conditional UPDATE."""

from typing import Any

from sqlalchemy import ColumnElement, delete, update
from sqlalchemy.orm import Session

from app.core import removals
from app.core.database import now
from app.core.errors import ErrorCode
from app.core.machine import Device
from app.jobs.tables import JOB_LEASE, UNFINISHED, Job, JobMetric, Status, count_live
from app.webhooks.outbox import publish

MOST_CRASHES = 3


def queues_for(session: Session, required: Device | None) -> list[Device]:
    """The queues that wake a worker for the job. With no GPU worker, messages for one would only pile up."""
    if required:
        return [required]
    return ["gpu", "cpu"] if count_live(session, "gpu") else ["cpu"]


def succeed(session: Session, job: Job, **results: Any) -> bool:
    return _end(session, JOB_LEASE.fence(job), "succeeded", remaining_seconds=0.0, **results)


def fail(session: Session, job: Job, code: ErrorCode, message: str) -> None:
    _end(session, JOB_LEASE.fence(job), "failed", remaining_seconds=None, error={"code": code, "message": message})


def cancel(session: Session, job_id: str) -> bool:
    """False, and nothing happens, if the job has already ended."""
    return _end(session, (Job.id == job_id) & Job.status.in_(UNFINISHED), "cancelled", remaining_seconds=None)


def requeue(session: Session, job: Job, *, crash: str | None = None, code: ErrorCode = "crashed") -> list[Device]:
    """Let the job go on from its last snapshot, unless it keeps crashing with no new one. Gives the queues to wake."""
    moment = now(session)
    if not (held := JOB_LEASE.write(session, job, lease_expires_at=moment)):
        return []
    if crash:
        held.crashes += 1
        if held.crashes >= MOST_CRASHES:
            message = f"Training stopped {held.crashes} times in a row without progress. The last time, {crash}."
            fail(session, held, code, message)
            return []
        warn(held, f"Attempt {held.attempt} was lost: {crash}.")
    held.status, held.woken_at, held.device, held.worker_id = "queued", moment, None, None
    rewind(session, held)
    return queues_for(session, held.required_device)


def rewind(session: Session, held: Job) -> None:
    """Forget the progress since the last snapshot, which will be made again."""
    last = held.snapshots[-1] if held.snapshots else None
    held.finished_trees, held.elapsed_seconds = (last["trees"], last["elapsed_seconds"]) if last else (0, 0.0)
    held.remaining_seconds = None
    session.execute(delete(JobMetric).where(JobMetric.job_id == held.id, JobMetric.iteration >= held.finished_trees))


def warn(held: Job, warning: str) -> None:
    if warning not in held.warnings:
        held.warnings = [*held.warnings, warning]


def _end(session: Session, which: ColumnElement[bool], status: Status, **values: Any) -> bool:
    """Every job ends here, so that its event is written once, by the transaction that wins."""
    ending = update(Job).where(which).values(status=status, finished_at=now(session), **values)
    told = (Job.id, Job.status, Job.dataset_id, Job.model_name, Job.model_id, Job.error)
    ended = session.execute(ending.returning(*told, Job.study_id)).one_or_none()
    if ended:
        removals.give_up_writes(session, ended.id)
    if ended and not ended.study_id:  # A study has one event for all its jobs.
        publish(session, f"job.{status}", {column.key: getattr(ended, column.key) for column in told})
    return ended is not None
