"""Changes of state that the API, the workers and the sweep share. Each is one conditional UPDATE."""

from typing import Any

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from app.database import now
from app.devices import Device
from app.jobs.tables import Job, JobMetric
from app.workers.service import count_live

MOST_CRASHES = 3


def queues_for(session: Session, required: Device | None) -> list[Device]:
    """The queues that wake a worker for the job. With no GPU worker, messages for one would only pile up."""
    if required:
        return [required]
    return ["gpu", "cpu"] if count_live(session, "gpu") else ["cpu"]


def fenced_update(session: Session, job: Job, **values: Any) -> bool:
    """Change the job only if this attempt is still running it. A worker begins every transaction with this."""
    still_ours = update(Job).filter_by(id=job.id, attempt=job.attempt, status="running")
    return session.scalar(still_ours.values(values).returning(Job.id)) is not None


def fail(session: Session, job: Job, code: str, message: str) -> None:
    error = {"code": code, "message": message}
    fenced_update(session, job, status="failed", error=error, finished_at=now(session), remaining_seconds=None)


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
