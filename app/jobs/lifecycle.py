"""A job's changes of state, each one conditional UPDATE, and the sweep that recovers lost jobs.

The sweep keeps a job from staying queued or running for ever. Every process sweeps, and none needs to lead.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, get_args

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from app.core import removals
from app.core.context import Context
from app.core.database import end_stalled_writes, now
from app.core.periodic import every
from app.jobs.tables import JOB_LEASE, UNFINISHED, Job, JobMetric, Status, Worker, count_live
from app.webhooks.outbox import publish
from boostyard.pipeline.devices import Device
from boostyard.pipeline.jobs.stored import snapshots_folder
from boostyard.pipeline.training.messages import ErrorCode

MOST_CRASHES = 3

# Locked rows are skipped, so that one frozen transaction cannot hold up the rest.
_UNLOCKED_JOBS = select(Job).order_by(Job.id).with_for_update(skip_locked=True)
_ENDED = [status for status in get_args(Status) if status not in UNFINISHED]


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
    """Cancel the job. False, and nothing happens, if it has already ended."""
    return _end(session, (Job.id == job_id) & Job.unfinished(), "cancelled", remaining_seconds=None)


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
    """End a job. Every job ends here, so that its event is written once, by the transaction that wins."""
    ending = update(Job).where(which).values(status=status, finished_at=now(session), **values)
    published = (Job.id, Job.status, Job.dataset_id, Job.model_name, Job.model_id, Job.error)
    ended = session.execute(ending.returning(*published, Job.study_id)).one_or_none()
    if ended:
        removals.give_up_writes(session, ended.id)
    if ended and not ended.study_id:  # A study has one event for all its jobs.
        publish(session, f"job.{status}", {column.key: getattr(ended, column.key) for column in published})
    return ended is not None


@contextmanager
def sweeping(context: Context) -> Iterator[None]:
    """Sweep, and remove ended jobs' snapshots, while the block runs."""
    seconds = context.settings.heartbeat_seconds
    # On a thread each, so that slow storage holds no job up.
    with every(seconds, Sweeper(context).sweep), every(seconds, lambda: remove_spent_snapshots(context)):
        yield


class Sweeper:
    """Requeues the jobs whose leases have expired, and repeats wake-ups that seem to be lost.

    An outage of the database ends every lease at once, so leases count only once it has answered for a whole one.
    """

    def __init__(self, context: Context, clock: Callable[[], float] = time.monotonic) -> None:
        self._context = context
        self._clock = clock
        self._answering_since: float | None = None

    def sweep(self) -> None:
        lease = self._context.settings.lease_seconds
        since, self._answering_since = self._answering_since, None
        asked = self._clock()
        with self._context.database.write() as session:
            moment = now(session)
            end_stalled_writes(session)
            if since is None or self._clock() - asked > lease / 2:  # One that hangs gives no error.
                since = self._clock()
            queues = expire_leases(session, moment) if self._clock() - since >= lease else set()
            queues |= _remind(session, moment, timedelta(seconds=lease / 3))
        self._answering_since = since
        self._context.queue.wake(queues)


def expire_leases(session: Session, moment: datetime) -> set[Device]:
    """Requeue the jobs, and remove the workers, whose leases have expired. Returns the queues to wake."""
    queues: set[Device] = set()
    for job in session.scalars(_UNLOCKED_JOBS.where(Job.status == "running", Job.lease_expires_at < moment)).all():
        queues.update(requeue(session, job, crash="its worker stopped answering"))
    silent = select(Worker.id).where(Worker.lease_expires_at < moment).with_for_update(skip_locked=True)
    session.execute(delete(Worker).where(Worker.id.in_(silent)))
    return queues


def remove_spent_snapshots(context: Context) -> None:
    with context.database.read() as session:
        spent = session.scalars(select(Job.id).where(Job.snapshots.is_not(None), Job.status.in_(_ENDED))).all()
    for job_id in spent:
        context.storage.delete(snapshots_folder(job_id))
        with context.database.write() as session:
            session.execute(update(Job).filter_by(id=job_id).values(snapshots=None))


def _remind(session: Session, moment: datetime, patience: timedelta) -> set[Device]:
    """The queues to wake again, for jobs that have waited too long.

    A woken worker takes every job that it can run, so one reminder for the oldest of each kind is enough.
    """
    queues: set[Device] = set()
    for required in (None, *get_args(Device)):
        oldest = session.scalar(_UNLOCKED_JOBS.filter_by(status="queued", required_device=required).limit(1))
        if oldest and oldest.woken_at < moment - patience:
            oldest.woken_at = moment
            queues.update(queues_for(session, required))
    return queues
