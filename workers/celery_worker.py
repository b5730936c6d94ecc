"""The Celery worker of a service with Redis. Its one task means "look for work"."""

import warnings

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready, worker_shutting_down

from app.core.redis_broker import WAKE_TASK, RedisBroker
from boostyard.pipeline.devices import Device
from workers.supervisor import Supervisor


def work_from_redis(broker: RedisBroker, supervisor: Supervisor, device: Device) -> None:
    """Run the queued jobs at each wake-up, until a signal comes and the running job has been put back."""

    def wake() -> None:
        supervisor.run_queued_jobs()

    broker.celery.task(wake, name=WAKE_TASK)
    # Jobs may have been queued while no worker listened.
    worker_ready.connect(lambda **_: broker.wake([device]), weak=False)
    worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)
    # Celery's warning to root recommends an option of its own command, which ours does not have.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Threads, because a prefork child is daemonic and sees no shutdown flag. The training is in a process anyway.
    worker = broker.celery.Worker(
        pool="threads",
        concurrency=1,
        queues=sorted({"cpu", device}),
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    # After a task, Celery's event loop listens to Redis again only when it next wakes, up to a second later.
    worker.timer.call_repeatedly(0.1, lambda: None)
    worker.start()
