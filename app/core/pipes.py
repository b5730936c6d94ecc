"""The broker of a service with no Redis: named pipes in the data folder, one for each listener."""

import errno
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from boostyard.pipeline.devices import Device

WORK = "work"  # the topic of wake-ups

log = logging.getLogger(__name__)


class Pipes:
    """Carries a notice, which is one byte, to every process on this machine that listens to its topic."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def wake(self, devices: Iterable[Device]) -> None:
        """Wake every worker, whatever its device. One that can run none of the jobs goes back to sleep."""
        if any(devices):
            self.notify(WORK)

    def check(self) -> None:
        """There is no server that could be down."""

    def notify(self, topic: str) -> None:
        for path in self._folder.glob(f"{topic}.*"):
            try:
                pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno == errno.ENXIO:  # Its listener was killed.
                    path.unlink(missing_ok=True)
                elif error.errno != errno.ENOENT:
                    log.warning("A process took no notice, so it will find out by polling: %s", error)
            else:
                _ring(pipe)
                os.close(pipe)

    @contextmanager
    def listening(self, topic: str, on_notice: Callable[[], None]) -> Iterator[None]:
        """Call `on_notice` from a thread while the block runs, once for all the notices that have gathered."""
        path, stopped = self._folder / f"{topic}.{uuid4().hex}", Event()
        pipe = _make_pipe(path)
        if pipe is None:
            yield
            return

        def listen() -> None:
            while os.read(pipe, 1 << 16) and not stopped.is_set():
                on_notice()

        thread = Thread(target=listen, daemon=True)
        thread.start()
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            stopped.set()
            _ring(pipe)
            thread.join()
            os.close(pipe)


def _make_pipe(path: Path) -> int | None:
    """Make a named pipe and open it. None if that fails, as it does on a full disk and on some file systems."""
    unopened = path.with_name(f".{path.name}")  # Under its own name, `notify` would take it for a dead listener's.
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        os.mkfifo(unopened)
        pipe = os.open(unopened, os.O_RDWR)  # With a writer of its own, it never reads an end of file.
        unopened.rename(path)
    except OSError as error:
        log.warning("The data folder takes no named pipe (%s), so this process only polls.", error.strerror)
        return None
    return pipe


def _ring(pipe: int) -> None:
    with suppress(BlockingIOError, BrokenPipeError):  # It is full of earlier notices, or its listener has just gone.
        os.write(pipe, b"\0")
