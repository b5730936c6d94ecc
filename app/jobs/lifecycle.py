"""Changes of state that the API, the workers and the sweep share. Each is one conditional UPDATE."""

from typing import Any

from sqlalchemy import ColumnElement, delete, update
from sqlalchemy.orm import Session

from app.database import now
from app.devices import Device
from app.jobs.tables import UNFINISHED, Job, JobMetric, Status
from app.webhooks.outbox import publish
from app.workers.service import count_live

MOST_CRASHES = 3


def queues_for(session: Session, required: Device | None) -> list[Device]:
    """The queues that wake a worker for the job. With no GPU worker, messages for one would only pile up."""
    if required:
        return [required]
    return ["gpu", "cpu"] if count_live(session, "gpu") else ["cpu"]


def fenced_update(session: Session, job: Job, **values: Any) -> bool:
    """Change the job only if this attempt is still running it. A worker begins every transaction with this."""
    return session.scalar(update(Job).where(_still_ours(job)).values(values).returning(Job.id)) is not None


def succeed(session: Session, job: Job, **results: Any) -> bool:
    return _end(session, _still_ours(job), "succeeded", remaining_seconds=0.0, **results)


def fail(session: Session, job: Job, code: str, message: str) -> None:
    _end(session, _still_ours(job), "failed", remaining_seconds=None, error={"code": code, "message": message})


def cancel(session: Session, job_id: str) -> None:
    """Nothing happens to a job that has already ended."""
    _end(session, (Job.id == job_id) & Job.status.in_(UNFINISHED), "cancelled", remaining_seconds=None)


def requeue(session: Session, job: Job, *, crash: str | None = None) -> list[Device]:
    """Let the job start again from its first tree, unless it keeps crashing. Gives the queues to wake."""
    crashes = job.crashes + (crash is not None)
    if crashes >= MOST_CRASHES:
        fail(session, job, "crashed", f"Training stopped without a result {crashes} times. The last time, {crash}.")
        return []
    warnings = [*job.warnings, f"Attempt {job.attempt} was lost: {crash}."] if crash else job.warnings
    reset = {"finished_trees": 0, "elapsed_seconds": 0.0, "remaining_seconds": None, "device": None, "worker_id": None}
    if not fenced_update(
        session, job, status="queued", crashes=crashes, warnings=warnings, woken_at=now(session), **reset
    ):
        return []
    session.execute(delete(JobMetric).filter_by(job_id=job.id))
    return queues_for(session, job.required_device)


def _still_ours(job: Job) -> ColumnElement[bool]:
    return (Job.id == job.id) & (Job.attempt == job.attempt) & (Job.status == "running")


def _end(session: Session, which: ColumnElement[bool], status: Status, **values: Any) -> bool:
    """Every job ends here, so that its event is written once, by the transaction that wins."""
    ending = update(Job).where(which).values(status=status, finished_at=now(session), **values)
    told = (Job.id, Job.status, Job.dataset_id, Job.model_name, Job.model_id, Job.error)
    ended = session.execute(ending.returning(*told)).one_or_none()
    if ended:
        publish(session, f"job.{status}", ended._asdict())
    return ended is not None
