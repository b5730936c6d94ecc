"""The worker: it reports that it is alive, and looks for work whenever it is woken."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock

from sqlalchemy.exc import DBAPIError

from app.background import background_work
from app.cleanup.housekeeping import clearing_scratch
from app.core.context import Context
from app.core.outage import failing_fast
from app.core.periodic import every
from app.core.pipes import WORK, Pipes
from boostyard.pipeline.devices import Device
from boostyard.pipeline.training.device_choice import choose_device
from workers.job_store import JobStore
from workers.supervisor import Supervisor

_LOOK_SECONDS = 1  # For a job whose wake-up was lost.
_SIGNAL_SECONDS = 0.05

log = logging.getLogger(__name__)


def run_worker(context: Context, wanted: Device | None, *, attached: bool = False) -> None:
    """Train jobs until SIGTERM or SIGINT, which snapshot the running one and put it back in the queue."""
    device, gpu_problem = choose_device(wanted)
    if gpu_problem:
        log.warning("This worker trains on the CPU. %s", gpu_problem)
    store = JobStore(context, device, gpu_problem)
    if attached:
        _take_over(store, context.settings.data_dir / "worker.id")
    supervisor = Supervisor(context, store, device)
    store.report_alive()
    with failing_fast(context.database):
        try:
            with (
                every(context.settings.heartbeat_seconds, store.report_alive),
                background_work(context),
                clearing_scratch(context),
            ):
                if isinstance(broker := context.queue.broker, Pipes):
                    _work_from_pipes(broker, supervisor, store.has_work)
                else:
                    from workers.celery_worker import work_from_redis

                    work_from_redis(broker, supervisor, device)
        finally:
            supervisor.stop()
            supervisor.close()
            with suppress(DBAPIError):  # A sweep removes the row once its lease has run out.
                store.retire()


def _work_from_pipes(pipes: Pipes, supervisor: Supervisor, has_work: Callable[[], bool]) -> None:
    """Run the queued jobs at each wake-up, until a signal comes and the running job has been put back."""
    signals, woken, busy = SimpleQueue[int](), Event(), Lock()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.put(received))

    def look() -> None:
        with busy:
            if has_work():  # Unlike a claim, it needs no write lock.
                supervisor.run_queued_jobs()

    with pipes.listening(WORK, woken.set), every(_LOOK_SECONDS, look, woken):
        woken.set()  # Jobs may have been queued while no worker listened.
        # Another thread may take the signal, as when it starts a trainer. The handler runs only once this one wakes.
        while signals.empty():
            time.sleep(_SIGNAL_SECONDS)
        supervisor.stop()
        with busy:
            return


def _take_over(store: JobStore, note: Path) -> None:
    """Requeue the job of the worker that `serve` ran before this one.

    `serve` locks its folder and runs one worker, so the one before this is gone, whatever its lease says.
    """
    if note.exists():
        store.release(note.read_text())
    note.write_text(store.worker_id)
