"""Runs jobs one at a time in a training process, so that a crash or an out-of-memory kill is only an exit code."""

import logging
import time
from contextlib import suppress
from threading import Event

from app.core.context import Context
from app.core.database import DATABASE_OUTAGE
from app.core.logs import job_context
from app.jobs.submission import runs_on_given_cluster
from app.jobs.tables import Job
from boostyard.pipeline.devices import Device
from boostyard.pipeline.jobs.request import JobCreate, JobInputs, StudyJobSpec
from boostyard.pipeline.jobs.stored import attempt_folder, read_snapshots, snapshots_folder
from boostyard.pipeline.models.stored import model_folder
from boostyard.pipeline.training.messages import (
    Assignment,
    AttemptOutcome,
    Crash,
    Failure,
    JobAttempt,
    Placement,
    Recorded,
    Saved,
    Success,
    Suspend,
    Suspended,
    Update,
)
from gpu_core import IterationRecord
from workers.job_store import JobStore
from workers.process import TrainingProcess

# How long a cancelled job may go on. The trainer reports more often than this, and so sets the pace.
_POLL_SECONDS = 0.5
# For the tree in hand and a snapshot. Docker kills a container 10 s after SIGTERM.
_SUSPEND_SECONDS = 7

log = logging.getLogger(__name__)


class Supervisor:
    """Claims jobs, hands each to the training process, and records its progress and its outcome."""

    def __init__(self, context: Context, store: JobStore, device: Device) -> None:
        self._context = context
        self._store = store
        self._device = device
        self._stopping = Event()
        self._storage_may_be_down = False
        self._quiet_until = 0.0
        self._process = TrainingProcess(context.settings.storage)

    def run_queued_jobs(self) -> None:
        while not self._stopping.is_set() and (job := self._claim()):
            # A profile's peak memory is that of its whole process, so it must not include an earlier job's.
            if not self._process.is_alive or (job.is_profiled and self._process.has_trained):
                self._replace_process()
            keep_process = False
            try:
                with job_context(job.id):
                    keep_process = self._run(job) and not self._process.is_bloated
            finally:
                if not keep_process and not self._stopping.is_set():
                    self._replace_process()

    def stop(self) -> None:
        """Have the running job saved and put back in the queue, and claim no other. A signal handler may call it."""
        self._stopping.set()

    def close(self) -> None:
        self._process.kill()

    def _claim(self) -> Job | None:
        """Claim a job, or None. A worker that cannot reach the database or its storage waits until it can."""
        while not self._stopping.is_set():
            try:
                if self._storage_may_be_down:
                    self._context.storage.check()
                    self._storage_may_be_down = False
                return self._store.claim()
            except (*DATABASE_OUTAGE, OSError) as error:
                log.warning("No job can be claimed for now: %s", getattr(error, "orig", error))
                self._stopping.wait(self._context.settings.heartbeat_seconds)
        return None

    def _run(self, job: Job) -> bool:
        """Run one attempt at the job. Return whether it succeeded."""
        log.info(
            "Training %s, attempt %d, from tree %d, on the %s", job.id, job.attempt, job.finished_trees, job.device
        )
        settings = self._context.settings
        assignment = Assignment(
            request=job.request_as_resolved,
            inputs=JobInputs(job.dataset_id, job.eval_dataset_id, job.init_model_id, job.pairs_dataset_id),
            device=job.required_device or self._device,
            model_id=job.attempt_model_id,
            result_folder=attempt_folder(job.id, job.attempt),
            placement=Placement(settings.dask_scheduler, settings.lease_seconds, job.id, job.attempt),
            study_spec=StudyJobSpec.model_validate(job.part) if job.part else None,
            row_selection=job.row_selection,
        )
        self._process.assign(JobAttempt(job.id, job.attempt, assignment, read_snapshots(job.snapshots)))
        if job.study_id:  # The study may begin with it.
            self._context.queue.announce()
        updates: list[Update] = []
        outcome = self._monitor(job, updates)
        if not isinstance(outcome, Success):
            self._process.kill()
        try:
            succeeded = self._record_outcome(job, updates, outcome)
            self._clean_up(job, [] if succeeded else [model_folder(assignment.model_id), assignment.result_folder])
        except DATABASE_OUTAGE:
            # A commit may have gone through unanswered, so the files stay.
            log.warning("The database does not answer, so a sweep will finish with %s", job.id)
            return False
        self._context.queue.announce()
        return succeeded

    def _monitor(self, job: Job, updates: list[Update]) -> AttemptOutcome | None:
        """Record progress until there is an outcome, or None if the lease is lost. `updates` keeps the rest."""
        settings = self._context.settings
        renewed_at = answering_since = time.monotonic()
        has_grown = False
        while not (outcome := self._process.collect(updates, _POLL_SECONDS)):
            moment = time.monotonic()
            has_grown = has_grown or any(isinstance(message, IterationRecord) for message in updates)
            if self._stopping.is_set():
                return self._suspend(job, updates) if has_grown else Suspended()
            if moment - max(self._process.heard_at, answering_since) > settings.stall_seconds:
                return Crash(f"the training process made no progress for {settings.stall_seconds:g} s", "hung")
            try:
                if updates or moment - renewed_at > settings.heartbeat_seconds:
                    renewed_at, is_ours = moment, self._report(job, updates)
                else:
                    is_ours = self._store.holds(job)
            except DATABASE_OUTAGE as error:
                self._note_outage(error)
                answering_since = time.monotonic()  # The trainer may be silent because it waits for this write.
                continue
            if not is_ours:
                return None
        return outcome

    def _report(self, job: Job, updates: list[Update]) -> bool:
        if not self._store.report(job, updates):
            return False
        for message in updates:
            if isinstance(message, Saved):
                self._process.send(Recorded())
        updates.clear()
        return True

    def _suspend(self, job: Job, updates: list[Update]) -> AttemptOutcome | None:
        self._process.send(Suspend())
        deadline = time.monotonic() + _SUSPEND_SECONDS
        with suppress(*DATABASE_OUTAGE):
            while time.monotonic() < deadline:
                if not self._report(job, updates):
                    return None
                if outcome := self._process.collect(updates, _POLL_SECONDS):
                    return outcome
        return Suspended()

    def _record_outcome(self, job: Job, updates: list[Update], outcome: AttemptOutcome | None) -> bool:
        """Record how the attempt ended, however long the database is away, unless this worker has to stop."""
        if isinstance(outcome, Crash) and outcome.code == "storage_unavailable" and not self._storage_works():
            outcome = Suspended()  # An outage is not the job's fault.
        while True:
            try:
                return self._record(job, updates, outcome)
            except DATABASE_OUTAGE as error:
                self._note_outage(error)
                if self._stopping.wait(_POLL_SECONDS):
                    raise

    def _record(self, job: Job, updates: list[Update], outcome: AttemptOutcome | None) -> bool:
        match outcome:
            case Success() if self._store.succeed(job, updates, outcome):
                log.info("%s succeeded with %s", job.id, job.attempt_model_id if outcome.model_details else "no model")
                return True
            case Failure() if outcome.is_of_gpu and self._may_move_to_cpu(job):
                warning = f"Attempt {job.attempt} failed on the GPU, so the job moved to the CPU. {outcome.message}"
                self._store.move_to_cpu(job, updates, warning)
                log.warning("%s is back in the queue. %s", job.id, warning)
            case Failure():
                self._store.fail(job, updates, outcome)
                log.warning("%s failed: %s", job.id, outcome.message)
            case Crash():
                self._store.requeue(job, updates, outcome)
                log.warning("%s crashed: %s", job.id, outcome.cause)
            case Suspended():
                self._store.requeue(job, updates)
                log.info("%s is back in the queue", job.id)
            case _:
                log.info("%s was cancelled, or has gone to another worker", job.id)
        return False

    def _may_move_to_cpu(self, job: Job) -> bool:
        """Whether the job left its device to the worker. The operator's cluster chooses its own."""
        request = JobCreate.model_validate(job.request_as_resolved)
        return job.required_device is None and not runs_on_given_cluster(self._context, request)

    def _note_outage(self, error: Exception) -> None:
        """Log the outage once a lease, though writes are tried far more often."""
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + self._context.settings.lease_seconds
            cause = getattr(error, "orig", error)
            log.warning("The database failed; the job goes on, and the write will be tried again: %s", cause)

    def _storage_works(self) -> bool:
        try:
            self._context.storage.check()
        except OSError:
            self._storage_may_be_down = True
        return not self._storage_may_be_down

    def _clean_up(self, job: Job, folders: list[str]) -> None:
        with suppress(OSError):  # The database has a record of whatever stays.
            for folder in [*folders, snapshots_folder(job.id)] if self._store.has_ended(job) else folders:
                self._context.storage.delete(folder)

    def _replace_process(self) -> None:
        self._process.kill()
        self._process = TrainingProcess(self._context.settings.storage)
