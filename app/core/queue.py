"""How the service's processes tell each other to look at the database.

A message names no job: the database says what there is to do, so losing or repeating one is harmless.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Event, Lock
from typing import TYPE_CHECKING

from app.core.periodic import every
from app.core.pipes import Pipes
from app.core.settings import Settings
from boostyard.pipeline.devices import Device

if TYPE_CHECKING:
    from app.core.redis_broker import RedisBroker

_CHANGES = "changes"
_POLL_SECONDS = 1  # For a change that nobody announced, such as a cancel or a lease that ran out.


class Queue:
    """Wake-ups for workers, and notices of change for all. They go through Redis, or with no settings through pipes."""

    def __init__(self, settings: Settings) -> None:
        self.broker = _open_broker(settings)
        self._subscribers: list[Callable[[], object]] = []
        self._lock = Lock()

    def wake(self, devices: Iterable[Device]) -> None:
        """Wake the workers of these devices.

        Call it after the commit. A broker that is down delays the job until a sweep, and does not refuse it.
        """
        self.broker.wake(devices)

    def announce(self) -> None:
        """Tell every process that a job, a study or a schedule's run has moved on. Call it after the commit."""
        self.broker.notify(_CHANGES)

    def listening(self) -> AbstractContextManager[None]:
        """Pass what is announced on to this process's subscribers while the block runs."""
        return self.broker.listening(_CHANGES, self._tell_subscribers)

    @contextmanager
    def subscribed(self, on_change: Callable[[], object]) -> Iterator[None]:
        """Have another thread call `on_change`, which must not block, at each announcement while the block runs."""
        with self._lock:
            self._subscribers.append(on_change)
        try:
            yield
        finally:
            with self._lock:
                self._subscribers.remove(on_change)

    @contextmanager
    def on_each_change(self, action: Callable[[], None]) -> Iterator[None]:
        """Repeat the action on a thread of its own while the block runs: at each announcement, and now and then."""
        changed = Event()
        with self.subscribed(changed.set), every(_POLL_SECONDS, action, changed):
            yield

    def check(self) -> None:
        """Raise an error unless the broker answers."""
        self.broker.check()

    def _tell_subscribers(self) -> None:
        with self._lock:
            for on_change in self._subscribers:
                on_change()


def _open_broker(settings: Settings) -> "Pipes | RedisBroker":
    if not settings.broker_url:
        return Pipes(settings.data_dir / "pipes")
    from app.core.redis_broker import RedisBroker  # Celery is slow to import.

    return RedisBroker(settings.broker_url)
