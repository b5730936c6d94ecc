"""What keeps a job from waiting or "running" for ever. Every process sweeps, and none needs to lead."""

from contextlib import AbstractContextManager
from datetime import timedelta
from typing import get_args

from sqlalchemy import delete, select

from app.context import Context
from app.database import now
from app.devices import Device
from app.jobs.lifecycle import queues_for, requeue
from app.jobs.tables import Job
from app.periodic import every
from app.workers.tables import Worker


def sweeping(context: Context) -> AbstractContextManager[None]:
    return every(context.settings.heartbeat_seconds, lambda: sweep(context))


def sweep(context: Context) -> None:
    queues: set[Device] = set()
    with context.database.write() as session:
        moment = now(session)
        # Locked rows are skipped, so that one frozen transaction cannot hold up the rest.
        jobs = select(Job).order_by(Job.id).with_for_update(skip_locked=True)
        for job in session.scalars(jobs.where(Job.status == "running", Job.lease_expires_at < moment)).all():
            queues.update(requeue(session, job, crash="its worker stopped answering"))
        # A woken worker takes every job that it can run, so one reminder for the oldest of each kind is enough.
        overdue = moment - timedelta(seconds=context.settings.lease_seconds / 3)
        for required in (None, *get_args(Device)):
            oldest = session.scalar(jobs.filter_by(status="queued", required_device=required).limit(1))
            if oldest and oldest.woken_at < overdue:
                oldest.woken_at = moment
                queues.update(queues_for(session, required))
        session.execute(delete(Worker).where(Worker.lease_expires_at < moment))
    context.queue.wake(queues)
    context.queue.forget_delivered()
