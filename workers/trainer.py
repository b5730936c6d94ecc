"""The training process. It loads its kernels ahead of time, then trains what it is handed. It knows nothing of SQL.

Run as `python -m workers.trainer SOCKET_FD STORAGE_URL`.
"""

import gc
import logging
import os
import signal
import sys
from functools import cache
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Lock, Semaphore, Thread

import pyarrow as pa

from app.core import logs
from app.core.compiling import log_compilation
from app.core.processes import offer_to_memory_killer
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.errors import explain
from boostyard.pipeline.training.messages import (
    AttemptOutcome,
    Busy,
    JobAttempt,
    Ready,
    Recorded,
    Saved,
    Suspend,
    Suspended,
    Update,
)
from boostyard.pipeline.training.snapshots import SnapshotKeeper, TrainingSuspended
from gpu_core import IterationRecord
from gpu_core.api.training import open_backend, release_gpu_memory, warm_up, warm_up_planning
from workers.kinds import train

_REPORT_SECONDS = 0.4  # How far the database lags behind the trees.

log = logging.getLogger("workers.trainer")


class SupervisorLink:
    """The training process's end of the socket to its supervisor.

    The socket closes however the supervisor dies, and this process goes with it, even in the middle of a tree.
    """

    def __init__(self, connection: Connection) -> None:
        self.attempts = SimpleQueue[JobAttempt]()
        self.must_suspend = False
        self._connection = connection
        self._sending = Lock()
        self._unsent: list[Ready | Busy | Update | AttemptOutcome] = []
        self._recorded = Semaphore(0)
        Thread(target=self._listen, daemon=True).start()

    def send(self, message: Ready | Busy | Update | AttemptOutcome) -> None:
        """Send a message. A tree's record waits for the next report, since each one wakes the supervisor."""
        with self._sending:
            self._unsent.append(message)
        if not isinstance(message, IterationRecord):
            self._report()

    def record(self, saved: Saved) -> None:
        self.send(saved)
        self._recorded.acquire()

    def suspend(self) -> None:
        self.must_suspend = True

    def _report(self) -> None:
        with self._sending:
            if self._unsent:
                self._connection.send(self._unsent)
                self._unsent = []

    def _listen(self) -> None:
        try:
            while True:
                while not self._connection.poll(_REPORT_SECONDS):
                    self._report()
                match message := self._connection.recv():
                    case JobAttempt():
                        self.attempts.put(message)
                    case Suspend():
                        self.suspend()
                    case Recorded():
                        self._recorded.release()
        finally:
            os._exit(1)


def serve(link: SupervisorLink, storage_url: str) -> None:
    # A service manager may signal every process of the worker, and this one must live to save its snapshot.
    signal.signal(signal.SIGTERM, lambda *_: link.suspend())
    offer_to_memory_killer()
    # Arrow's own allocator sets tens of megabytes aside for each thread that reads a column.
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        storage = Storage(storage_url)
        warm_up(open_backend("cpu"))
        warm_up_planning()
    except Exception as error:
        log.exception("The training process could not start")
        link.send(explain(error))
        return
    gc.freeze()  # What is loaded by now stays, so later collections need not walk it.
    link.send(Ready())
    while True:
        link.send(_run(link.attempts.get(), storage, link))
        gc.collect()
        pa.default_memory_pool().release_unused()
        release_gpu_memory()


def _run(attempt: JobAttempt, storage: Storage, link: SupervisorLink) -> AttemptOutcome:
    with logs.job_context(attempt.job_id), SnapshotKeeper(storage, attempt, link) as keeper:
        try:
            if attempt.assignment.device == "gpu" and attempt.assignment.request.get("shards", 1) == 1:
                _warm_up_gpu(link)
            return train(attempt.assignment, storage, link.send, keeper)
        except TrainingSuspended:
            return Suspended()
        except Exception as error:
            log.exception("Training failed")
            return explain(error)


@cache
def _warm_up_gpu(link: SupervisorLink) -> None:
    """Load the CUDA kernels, for the first job that trains on this process's GPU. No other job depends on it."""
    warm_up(open_backend("gpu"))
    link.send(Ready())  # So that CUDA's libraries do not count as memory that the job left behind.


if __name__ == "__main__":
    logs.configure()
    log_compilation("training")
    serve(SupervisorLink(Connection(int(sys.argv[1]))), sys.argv[2])
