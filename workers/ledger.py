"""Everything that a worker writes to the database. Each write about a job is fenced by the attempt that it claimed."""

import os
import socket
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, func, insert, or_, select, update
from sqlalchemy.orm import Session

from app.context import Context
from app.database import now
from app.devices import Device
from app.ids import new_id
from app.jobs import lifecycle
from app.jobs.tables import Job, JobMetric
from app.models.tables import ModelVersion
from app.versions import next_version
from app.workers.tables import Worker
from gpu_core.boosting.history import IterationRecord
from workers.host import memory_bytes
from workers.messages import Failure, Success


class Ledger:
    def __init__(self, context: Context, device: Device) -> None:
        self._context = context
        self._database = context.database
        self._device = device
        self._worker_id = new_id("wrk")

    def announce(self) -> None:
        """Say that this worker is alive. The sweep may have removed its row while it could not."""
        with self._database.write() as session:
            moment = now(session)
            worker = session.get(Worker, self._worker_id, with_for_update=True) or Worker(
                id=self._worker_id,
                created_at=moment,
                hostname=socket.gethostname(),
                pid=os.getpid(),
                device=self._device,
                memory_bytes=memory_bytes(),
            )
            worker.seen_at, worker.lease_expires_at = moment, self._lease_end(session)
            session.add(worker)

    def retire(self) -> None:
        with self._database.write() as session:
            session.execute(delete(Worker).filter_by(id=self._worker_id))

    def claim(self) -> Job | None:
        """Take the oldest queued job that this worker can run."""
        runnable = or_(Job.required_device.is_(None), Job.required_device.in_({"cpu", self._device}))
        oldest = select(Job.id).where(Job.status == "queued", runnable).order_by(Job.id).limit(1)
        # The status is checked again outside the subquery, or two workers that saw the same row would both win.
        claim = update(Job).where(
            Job.id == oldest.with_for_update(skip_locked=True).scalar_subquery(), Job.status == "queued"
        )
        with self._database.write() as session:
            running = claim.values(
                status="running",
                attempt=Job.attempt + 1,
                worker_id=self._worker_id,
                device=func.coalesce(Job.required_device, self._device),
                started_at=now(session),
                lease_expires_at=self._lease_end(session),
            )
            return session.scalar(running.returning(Job))

    def report(self, job: Job, records: Sequence[IterationRecord]) -> bool:
        """Add metrics and renew the lease. False if the job was cancelled or has gone to another worker."""
        with self._database.write() as session:
            return self._report(session, job, records)

    def succeed(self, job: Job, records: Sequence[IterationRecord], model_id: str, success: Success) -> bool:
        with self._database.write() as session:
            if not self._report(session, job, records):
                # A commit whose answer was lost is tried again, and the files of its model must not be removed.
                return session.get(ModelVersion, model_id) is not None
            model = ModelVersion(
                id=model_id,
                created_at=now(session),
                name=job.model_name,
                version=next_version(session, ModelVersion, job.model_name),
                job_id=job.id,
                dataset_id=job.dataset_id,
                details=success.model_details,
            )
            session.add(model)
            return lifecycle.succeed(
                session,
                job,
                model_id=model_id,
                device=success.device,
                best_iteration=success.best_iteration,
                stop_reason=success.stop_reason,
                warnings=[*job.warnings, *success.warnings],
                profile=success.profile,
            )

    def fail(self, job: Job, records: Sequence[IterationRecord], failure: Failure) -> None:
        with self._database.write() as session:
            if self._report(session, job, records):
                lifecycle.fail(session, job, failure.code, failure.message)

    def requeue(self, job: Job, crash: str | None = None) -> None:
        with self._database.write() as session:
            queues = lifecycle.requeue(session, job, crash=crash)
        self._context.queue.wake(queues)

    def _report(self, session: Session, job: Job, records: Sequence[IterationRecord]) -> bool:
        values: dict[str, object] = {"lease_expires_at": self._lease_end(session)}
        if records:
            last = records[-1]
            values["finished_trees"] = last.iteration + 1
            values |= {"elapsed_seconds": last.elapsed_seconds, "remaining_seconds": last.remaining_seconds}
        if not lifecycle.fenced_update(session, job, **values):
            return False
        if rows := [{"job_id": job.id, **vars(record)} for record in records if record.learn]:
            session.execute(insert(JobMetric), rows)
        return True

    def _lease_end(self, session: Session) -> datetime:
        return now(session) + timedelta(seconds=self._context.settings.lease_seconds)
