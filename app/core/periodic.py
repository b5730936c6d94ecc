"""Work that repeats on a thread of its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from sqlalchemy.exc import OperationalError

_LAST_STEP_SECONDS = 5  # A step that waits for a frozen server must not keep the process from ending.

log = logging.getLogger(__name__)


@contextmanager
def every(seconds: float, action: Callable[[], None], sooner: Event | None = None) -> Iterator[None]:
    """Repeat the action while the block runs. A failure, such as a database outage, is logged and tried again.

    Setting `sooner` ends the wait for the next turn.
    """
    stopped, due = Event(), sooner or Event()

    def repeat() -> None:
        while not stopped.is_set():
            due.wait(seconds)
            due.clear()
            if stopped.is_set():
                return
            try:
                action()
            except OperationalError as error:
                log.warning("A periodic step waits for the database: %s", error.orig)
            except Exception:
                log.exception("A periodic step failed, and will run again in %.1f s", seconds)

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        due.set()
        thread.join(_LAST_STEP_SECONDS)
