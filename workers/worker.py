"""The Celery worker. Its one task means "look for work"."""

import warnings
from contextlib import nullcontext, suppress
from pathlib import Path
from threading import Lock

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready, worker_shutting_down
from sqlalchemy.exc import DBAPIError

from app.background import background_work
from app.cleanup.housekeeping import clearing_scratch
from app.core.context import Context
from app.core.machine import Device
from app.core.outage import failing_fast
from app.core.periodic import every
from app.core.queue import WAKE_TASK
from gpu_core.api.training import gpu_count
from gpu_core.errors import DeviceUnavailable
from workers.job_store import JobStore
from workers.supervisor import Supervisor

_LOOK_SECONDS = 0.25


def run_worker(context: Context, wanted: Device | None, *, attached: bool = False) -> None:
    """Train jobs until SIGTERM or SIGINT, which snapshot the running one and put it back in the queue."""
    device = _choose_device(wanted)
    store = JobStore(context, device)
    if attached:
        _take_over(store, context.settings.data_dir / "worker.id")
    supervisor = Supervisor(context, store, device)
    celery = context.queue.celery

    busy = Lock()

    def wake() -> None:
        with busy:
            supervisor.run_queued_jobs()

    def wake_again() -> None:
        """The embedded queue may hand a wake-up to a worker that is busy, while this one is not."""
        if not busy.locked() and store.has_work():
            context.queue.wake([device])

    celery.task(wake, name=WAKE_TASK)
    # Jobs may have been queued while no worker listened.
    worker_ready.connect(lambda **_: context.queue.wake([device]), weak=False)
    worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)
    # Celery's warning to root recommends an option of its own command, which ours does not have.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Threads, because a prefork child is daemonic and sees no shutdown flag. The training is in a process anyway.
    worker = celery.Worker(
        pool="threads",
        concurrency=1,
        queues=sorted({"cpu", device}),
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    if context.settings.broker_url:
        # After a task, Celery's event loop listens to Redis again only when it next wakes, up to a second later.
        worker.timer.call_repeatedly(0.1, lambda: None)
    store.announce()
    with failing_fast(context.database):
        try:
            with (
                every(context.settings.heartbeat_seconds, store.announce),
                nullcontext() if context.settings.broker_url else every(_LOOK_SECONDS, wake_again),
                background_work(context),
                clearing_scratch(context),
            ):
                worker.start()
        finally:
            supervisor.stop()
            supervisor.close()
            with suppress(DBAPIError):  # A sweep removes the row once its lease has run out.
                store.retire()


def _take_over(store: JobStore, note: Path) -> None:
    """Requeue the job of the worker that `serve` ran before this one.

    `serve` locks its folder and runs one worker, so the one before this is gone, whatever its lease says.
    """
    if note.exists():
        store.release(note.read_text())
    note.write_text(store.worker_id)


def _choose_device(wanted: Device | None) -> Device:
    if wanted == "cpu":
        return "cpu"
    if gpu_count():
        return "gpu"
    if wanted == "gpu":
        raise DeviceUnavailable("This machine has no GPU that CuPy can use. Install boostyard[cuda12] or [cuda13].")
    return "cpu"
