"""The supervisor's handle on a training process."""

import signal
import time
from contextlib import suppress
from multiprocessing import Pipe

import psutil

from app.devices import Device
from gpu_core.boosting.history import IterationRecord
from workers.launching import start_module
from workers.messages import Assignment, Crash, Failure, Ready, Success

_MOST_GROWTH_BYTES = 256 << 20


class TrainingProcess:
    """Started before there is a job for it, because loading the kernels takes longer than a small job does."""

    def __init__(self, device: Device, storage_url: str) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            socket = theirs.fileno()
            self._process = start_module("workers.trainer", str(socket), device, storage_url, pass_fds=[socket])
        self._warm_bytes = 0
        self.has_trained = False

    def assign(self, assignment: Assignment) -> None:
        self.has_trained = True
        with suppress(ConnectionError):  # `collect` reports the crash.
            self._connection.send(assignment)

    def collect(self, records: list[IterationRecord], seconds: float) -> Success | Failure | Crash | None:
        """Add to `records` for that long, or until the job has an outcome."""
        deadline = time.monotonic() + seconds
        try:
            while (left := deadline - time.monotonic()) > 0 and self._connection.poll(left):
                match message := self._connection.recv():
                    case Ready():
                        self._warm_bytes = self._resident_bytes()
                    case IterationRecord():
                        records.append(message)
                    case Success() | Failure():
                        return message
        except (EOFError, ConnectionError):
            return Crash(_describe_exit(self._process.wait()))
        return None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_bloated(self) -> bool:
        """Whether its jobs have left it holding memory that only its exit gives back."""
        return self._resident_bytes() > self._warm_bytes + _MOST_GROWTH_BYTES

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _resident_bytes(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "the training process was killed, which the system does when memory runs out"
    if code < 0:
        return f"the training process was ended by a signal ({signal.strsignal(-code)})"
    return f"the training process exited with code {code}"
