"""What keeps a job from waiting or "running" for ever. Every process sweeps, and none needs to lead."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import get_args

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.database import end_stalled_writes, now
from app.core.machine import Device
from app.core.periodic import every
from app.jobs.lifecycle import queues_for, requeue
from app.jobs.stored import snapshots_folder
from app.jobs.tables import UNFINISHED, Job, Status, Worker

# Locked rows are skipped, so that one frozen transaction cannot hold up the rest.
_JOBS = select(Job).order_by(Job.id).with_for_update(skip_locked=True)
_ENDED = [status for status in get_args(Status) if status not in UNFINISHED]


@contextmanager
def sweeping(context: Context) -> Iterator[None]:
    seconds = context.settings.heartbeat_seconds
    # On a thread each, so that slow storage holds no job up.
    with every(seconds, Sweeper(context).sweep), every(seconds, lambda: remove_spent_snapshots(context)):
        yield


class Sweeper:
    """An outage of the database ends every lease at once, so leases count only once it has answered for a whole one."""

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
        self._context.queue.forget_delivered()


def expire_leases(session: Session, moment: datetime) -> set[Device]:
    """Gives the queues to wake."""
    queues: set[Device] = set()
    for job in session.scalars(_JOBS.where(Job.status == "running", Job.lease_expires_at < moment)).all():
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
    """A woken worker takes every job that it can run, so one reminder for the oldest of each kind is enough."""
    queues: set[Device] = set()
    for required in (None, *get_args(Device)):
        oldest = session.scalar(_JOBS.filter_by(status="queued", required_device=required).limit(1))
        if oldest and oldest.woken_at < moment - patience:
            oldest.woken_at = moment
            queues.update(queues_for(session, required))
    return queues
