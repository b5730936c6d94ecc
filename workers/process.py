"""The supervisor's handle on a training process."""

import signal
import time
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from threading import Condition, Thread

import psutil

from app.core.processes import start_module
from boostyard.pipeline.training.messages import (
    AttemptOutcome,
    Busy,
    Crash,
    JobAttempt,
    Ready,
    Recorded,
    Suspend,
    Update,
)

_MOST_GROWTH_BYTES = 256 << 20

_KERNEL_COUNTERS = Path("/proc/vmstat")


class TrainingProcess:
    """A child process that trains. It starts ahead of its job, since loading kernels takes longer than a small job.

    A thread takes in all that it says, so that it trains on while the supervisor waits for the database.
    """

    def __init__(self, storage_url: str) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            socket = theirs.fileno()
            self._process = start_module("workers.trainer", str(socket), storage_url, pass_fds=[socket])
        self._warm_bytes = 0
        self._memory_kills = out_of_memory_kills()
        self._news = Condition()
        self._updates: list[Update] = []
        self._outcome: AttemptOutcome | None = None
        self._listener = Thread(target=self._listen, daemon=True)
        self.heard_at = time.monotonic()
        self.has_trained = False
        self._listener.start()

    def assign(self, attempt: JobAttempt) -> None:
        self.has_trained = True
        self.heard_at, self._memory_kills = time.monotonic(), out_of_memory_kills()
        self.send(attempt)

    def send(self, message: JobAttempt | Suspend | Recorded) -> None:
        with suppress(OSError):  # `collect` reports the crash.
            self._connection.send(message)

    def collect(self, updates: list[Update], seconds: float) -> AttemptOutcome | None:
        """Wait that long at most for the trainer's next report. Add it to `updates`, and return any outcome."""
        with self._news:
            self._news.wait_for(lambda: self._outcome or self._updates, seconds)
            updates += self._updates
            outcome, self._outcome, self._updates = self._outcome, None, []
        return outcome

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
        self._listener.join(1)
        self._connection.close()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._receive(*self._connection.recv())
        code = self._process.wait()
        self._receive(_explain_exit(code, memory_ran_out=out_of_memory_kills() > self._memory_kills))

    def _receive(self, *messages: Ready | Busy | Update | AttemptOutcome) -> None:
        self.heard_at = time.monotonic()
        with self._news:
            for message in messages:
                if isinstance(message, Update):
                    self._updates.append(message)
                elif isinstance(message, AttemptOutcome):
                    self._outcome = self._outcome or message  # The exit that follows a failure adds nothing.
                elif isinstance(message, Ready):
                    self._warm_bytes = self._resident_bytes()
            self._news.notify()

    def _resident_bytes(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0


def _explain_exit(code: int, *, memory_ran_out: bool) -> Crash:
    if code == -signal.SIGKILL and memory_ran_out:
        return Crash("the system ran out of memory and killed the training process", "out_of_memory")
    if code == -signal.SIGKILL:
        return Crash("the training process was killed")
    if code < 0:
        return Crash(f"the training process was ended by a signal ({signal.strsignal(-code)})")
    return Crash(f"the training process exited with code {code}")


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for want of memory. Other systems do not say."""
    with suppress(OSError):
        counters = dict(line.split() for line in _KERNEL_COUNTERS.read_text().splitlines())
        return int(counters.get("oom_kill", 0))
    return 0
