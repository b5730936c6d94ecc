"""Runs jobs one at a time in a training process, so that a crash or an out-of-memory kill is only an exit code."""

import logging
from threading import Event

from sqlalchemy.exc import OperationalError

from app.context import Context
from app.devices import Device
from app.ids import new_id
from app.jobs.request import JobInputs
from app.jobs.stored import attempt_folder
from app.jobs.tables import Job
from app.models.stored import model_folder
from gpu_core.boosting.history import IterationRecord
from workers.ledger import Ledger
from workers.messages import Assignment, Crash, Failure, Success
from workers.process import TrainingProcess

# How far the database lags behind the trainer, and how long a cancelled job goes on.
_REPORT_SECONDS = 0.4

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, context: Context, ledger: Ledger, device: Device) -> None:
        self._context = context
        self._ledger = ledger
        self._device = device
        self._stopping = Event()
        self._process = TrainingProcess(device, context.settings.storage)

    def run_queued_jobs(self) -> None:
        while not self._stopping.is_set() and (job := self._ledger.claim()):
            log.info("Training %s, attempt %d, on the %s", job.id, job.attempt, job.device)
            # A profile's peak memory is that of its whole process, so it must not include an earlier job's.
            if not self._process.is_alive or (job.is_profiled and self._process.has_trained):
                self._replace_process()
            keep_process = False
            try:
                keep_process = self._run(job) and not self._process.is_bloated
            finally:
                if not keep_process and not self._stopping.is_set():
                    self._replace_process()

    def stop(self) -> None:
        """Have the running job put back in the queue, and claim no other. A signal handler may call it."""
        self._stopping.set()

    def close(self) -> None:
        self._process.kill()

    def _run(self, job: Job) -> bool:
        """Whether the job succeeded. If not, whatever the attempt stored is removed."""
        assignment = Assignment(
            request=job.request,
            inputs=JobInputs(job.dataset_id, job.eval_dataset_id, job.init_model_id),
            device=job.required_device or self._device,
            model_id=new_id("mdl"),
            result_folder=attempt_folder(job.id, job.attempt),
        )
        self._process.assign(assignment)
        if self._follow(job, assignment.model_id):
            log.info("%s succeeded with model %s", job.id, assignment.model_id)
            return True
        self._process.kill()
        self._context.storage.delete_folder(model_folder(assignment.model_id))
        self._context.storage.delete_folder(assignment.result_folder)
        return False

    def _follow(self, job: Job, model_id: str) -> bool:
        records: list[IterationRecord] = []
        outcome: Success | Failure | Crash | None = None
        while not self._stopping.is_set():
            outcome = outcome or self._process.collect(records, _REPORT_SECONDS)
            try:
                match outcome:
                    case Success():
                        return self._ledger.succeed(job, records, model_id, outcome)
                    case Failure():
                        log.warning("%s failed: %s", job.id, outcome.message)
                        self._ledger.fail(job, records, outcome)
                        return False
                    case Crash():
                        log.warning("%s crashed: %s", job.id, outcome.cause)
                        self._ledger.requeue(job, outcome.cause)
                        return False
                if not self._ledger.report(job, records):
                    log.info("%s was cancelled, or has gone to another worker", job.id)
                    return False
                records.clear()
            except OperationalError as error:
                log.warning("The database failed; training goes on, and the write will be tried again: %s", error.orig)
                self._stopping.wait(_REPORT_SECONDS)
        self._ledger.requeue(job)
        return False

    def _replace_process(self) -> None:
        self._process.kill()
        self._process = TrainingProcess(self._device, self._context.settings.storage)
