"""Everything that a worker writes to the database. Each write about a job is fenced by the attempt that it claimed."""

import os
import socket
from collections.abc import Sequence

from sqlalchemy import Select, case, delete, func, insert, or_, select
from sqlalchemy.orm import Session

from app.core import removals
from app.core.context import Context
from app.core.database import now
from app.core.leases import expiry_in
from app.core.machine import Device, memory_bytes
from app.core.names import new_id
from app.core.versions import next_version
from app.jobs import lifecycle
from app.jobs.stored import attempt_folder, snapshots_folder
from app.jobs.tables import JOB_LEASE, UNFINISHED, Job, JobMetric, Worker
from app.models.stored import model_folder
from app.models.tables import ModelVersion
from gpu_core import IterationRecord
from workers.messages import Crash, Discarded, Failure, Notice, Placed, Saved, Success, Update


class JobStore:
    """A worker's reads and writes of its own row and of the jobs that it claims."""

    def __init__(self, context: Context, device: Device, gpu_problem: str | None = None) -> None:
        self._context = context
        self._database = context.database
        self._device = device
        self._gpu_problem = gpu_problem
        self._lease_seconds = context.settings.lease_seconds
        self.worker_id = new_id("wrk")

    def report_alive(self) -> None:
        """Say that this worker is alive. The sweep may have removed its row while it could not."""
        with self._database.write() as session:
            moment = now(session)
            worker = session.get(Worker, self.worker_id, with_for_update=True) or Worker(
                id=self.worker_id,
                created_at=moment,
                hostname=socket.gethostname(),
                pid=os.getpid(),
                device=self._device,
                gpu_problem=self._gpu_problem,
                memory_bytes=memory_bytes(),
            )
            worker.seen_at, worker.lease_expires_at = moment, expiry_in(session, self._lease_seconds)
            session.add(worker)

    def retire(self) -> None:
        with self._database.write() as session:
            session.execute(delete(Worker).filter_by(id=self.worker_id))

    def release(self, worker_id: str) -> None:
        """Queue again the job of a worker that is known to be gone, without waiting for its lease."""
        with self._database.write() as session:
            for job in session.scalars(select(Job).filter_by(status="running", worker_id=worker_id)).all():
                lifecycle.requeue(session, job, crash="its worker was killed")
            session.execute(delete(Worker).filter_by(id=worker_id))

    def claim(self) -> Job | None:
        """Take the oldest queued job that this worker can run."""
        oldest = self._oldest().with_for_update(skip_locked=True).scalar_subquery()
        with self._database.write() as session:
            job = JOB_LEASE.claim(
                session,
                self._lease_seconds,
                Job.id == oldest,
                Job.status == "queued",  # Checked again here, or two workers that saw the same row would both win.
                status="running",
                resumed_from=case((Job.attempt > 0, Job.finished_trees)),
                worker_id=self.worker_id,
                device=func.coalesce(Job.required_device, self._device),
                started_at=now(session),
            )
            if job:
                results = (model_folder(job.attempt_model_id), attempt_folder(job.id, job.attempt))
                removals.begin_writing(session, *results, snapshots_folder(job.id), job_id=job.id)
            return job

    def has_work(self) -> bool:
        with self._database.read() as session:
            return session.scalar(self._oldest()) is not None

    def holds(self, job: Job) -> bool:
        with self._database.read() as session:
            return session.scalar(select(Job.id).where(JOB_LEASE.fence(job))) is not None

    def has_ended(self, job: Job) -> bool:
        with self._database.read() as session:
            return session.scalar(select(Job.status).filter_by(id=job.id)) not in UNFINISHED

    def report(self, job: Job, updates: Sequence[Update]) -> bool:
        """Record the updates and renew the lease. False if the job was cancelled or has gone to another worker."""
        with self._database.write() as session:
            return self._report(session, job, updates) is not None

    def succeed(self, job: Job, updates: Sequence[Update], success: Success) -> bool:
        """Record the job's success and register its model. False if the lease was lost."""
        model_id = job.attempt_model_id
        with self._database.write() as session:
            if not (held := self._report(session, job, updates)):
                # A commit whose answer was lost is tried again, and its files must not be removed.
                ours = select(Job.id).filter_by(id=job.id, attempt=job.attempt, status="succeeded")
                return bool(session.scalar(ours) or session.get(ModelVersion, model_id))
            removals.keep(session, attempt_folder(job.id, job.attempt))
            if success.model_details is not None:
                removals.keep(session, model_folder(model_id))
                model = ModelVersion(
                    id=model_id,
                    created_at=now(session),
                    created_by=job.created_by,
                    name=job.model_name,
                    version=next_version(session, ModelVersion, job.model_name),
                    job_id=job.id,
                    dataset_id=job.dataset_id,
                    details=success.model_details,
                    gate="pending" if job.run_id else None,
                )
                model.set_tags(held.tags, held.description)
                session.add(model)
            return lifecycle.succeed(
                session,
                job,
                model_id=None if success.model_details is None else model_id,
                device=success.device,
                best_iteration=success.best_iteration,
                stop_reason=success.stop_reason,
                warnings=[*held.warnings, *success.warnings],
                profile=success.profile,
                findings=success.findings,
            )

    def fail(self, job: Job, updates: Sequence[Update], failure: Failure) -> None:
        with self._database.write() as session:
            if self._report(session, job, updates):
                lifecycle.fail(session, job, failure.code, failure.message)

    def requeue(self, job: Job, updates: Sequence[Update] = (), crash: Crash | None = None) -> None:
        with self._database.write() as session:
            self._report(session, job, updates)
            if crash:
                queues = lifecycle.requeue(session, job, crash=crash.cause, code=crash.code)
            else:
                queues = lifecycle.requeue(session, job)
        self._context.queue.wake(queues)

    def move_to_cpu(self, job: Job, updates: Sequence[Update], warning: str) -> None:
        """Queue the job again, to go on from its last snapshot on the CPU of any worker."""
        with self._database.write() as session:
            if held := self._report(session, job, updates):
                held.required_device = "cpu"
                lifecycle.warn(held, warning)
            queues = lifecycle.requeue(session, job)
        self._context.queue.wake(queues)

    def _report(self, session: Session, job: Job, updates: Sequence[Update]) -> Job | None:
        """Renew the lease, which locks the row, and record the messages. Safe to repeat after an unanswered commit."""
        if not (held := JOB_LEASE.write(session, job, lease_expires_at=expiry_in(session, self._lease_seconds))):
            return None
        records: list[IterationRecord] = []
        for message in updates:
            match message:
                case IterationRecord():
                    records.append(message)
                case Saved():
                    held.snapshots, held.crashes = list(message.snapshots), 0
                case Discarded():  # It comes before the attempt's first tree.
                    held.snapshots = list(message.snapshots)
                    lifecycle.rewind(session, held)
                    held.resumed_from = held.finished_trees
                case Notice():
                    lifecycle.warn(held, message.warning)
                case Placed():
                    held.device = message.device
        _add_metrics(session, held, records)
        return held

    def _oldest(self) -> Select[str]:
        runnable = or_(Job.required_device.is_(None), Job.required_device.in_({"cpu", self._device}))
        return select(Job.id).where(Job.status == "queued", runnable).order_by(Job.id).limit(1)


def _add_metrics(session: Session, held: Job, records: Sequence[IterationRecord]) -> None:
    new = (record for record in records if (record.learn or record.eval) and record.iteration >= held.finished_trees)
    rows = [{"job_id": held.id, **vars(record)} for record in new]
    if records:
        last = records[-1]
        held.finished_trees = last.iteration + 1
        held.elapsed_seconds, held.remaining_seconds = last.elapsed_seconds, last.remaining_seconds
    if rows:
        session.execute(insert(JobMetric), rows)
