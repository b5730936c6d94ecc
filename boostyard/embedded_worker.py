"""The worker that `boostyard serve` runs beside the API."""

import fcntl
import logging
import socket
import subprocess
import sys
import time
from pathlib import Path
from threading import Event, Thread
from typing import BinaryIO, Self

from sqlalchemy import select

from app.core.context import Context
from app.core.processes import start_module
from app.jobs.tables import Worker

_RESTART_SECONDS = 1
_SHUTDOWN_SECONDS = 10

log = logging.getLogger(__name__)


def lock_folder(data_dir: Path) -> BinaryIO:
    """Keep a second `serve` out while the file is open. The system lets go however this process ends."""
    data_dir.mkdir(parents=True, exist_ok=True)
    lock = (data_dir / "serve.lock").open("wb")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        sys.exit("Error: another `boostyard serve` is using this data folder. Stop it, or choose another --data-dir.")
    return lock


class EmbeddedWorker:
    """A `boostyard worker` process that is started again if it dies, and stops with this one."""

    def __init__(self, context: Context, device: str) -> None:
        self._context = context
        self._arguments = ("worker", "--attached", f"--device={device}", f"--data-dir={context.settings.data_dir}")
        self._stopping = Event()
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._process.terminate()
        try:
            self._process.wait(_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def wait_until_alive(self) -> None:
        """A first request then finds the worker listed, so a GPU job is not refused for want of one."""
        ours = select(Worker.id).filter_by(hostname=socket.gethostname(), pid=self._process.pid)
        while self._process.poll() is None:
            with self._context.database.read() as session:
                if session.scalar(ours):
                    Thread(target=self._keep_alive, daemon=True).start()
                    return
            time.sleep(0.05)
        sys.exit("Error: the worker could not start; its reason is above.")

    def _keep_alive(self) -> None:
        while True:
            code = self._process.wait()
            if self._stopping.wait(_RESTART_SECONDS):
                return
            log.warning("The worker ended with code %d, and is started again", code)
            self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        return start_module("boostyard", *self._arguments, stdin=subprocess.PIPE)
