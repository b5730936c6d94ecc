"""The training process. It loads its kernels ahead of time, then trains what it is handed. It knows nothing of SQL.

Run as `python -m workers.trainer SOCKET_FD DEVICE STORAGE_URL`.
"""

import gc
import os
import sys
import traceback
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Thread
from typing import cast

import pyarrow as pa

from app.devices import Device
from app.storage import Storage
from gpu_core.backends.selection import open_backend
from gpu_core.errors import DeviceUnavailable, InvalidInput
from gpu_core.plan import warm_up_planning
from gpu_core.training import warm_up
from workers.assignment import train
from workers.hiding import hidden_packages
from workers.messages import Assignment, Failure, Ready

_ERROR_CODES = {InvalidInput: "invalid_input", DeviceUnavailable: "device_unavailable", MemoryError: "out_of_memory"}


def serve(supervisor: Connection, device: Device, storage: Storage) -> None:
    # Arrow's own allocator sets tens of megabytes aside for each thread that reads a column.
    pa.set_memory_pool(pa.system_memory_pool())
    assignments = SimpleQueue[Assignment]()
    Thread(target=_listen, args=(supervisor, assignments), daemon=True).start()
    try:
        # Wherever these are installed, PyArrow and Numba load them once just to look: 70 MB that training never uses.
        with hidden_packages("pandas", "scipy"):
            warm_up(open_backend(device))
            warm_up_planning()
        gc.freeze()  # What is loaded by now stays, so later collections need not walk it.
        supervisor.send(Ready())
        while True:
            supervisor.send(train(assignments.get(), storage, supervisor.send))
            gc.collect()
            pa.default_memory_pool().release_unused()
    except Exception as error:
        traceback.print_exc()
        supervisor.send(_explain(error))


def _listen(supervisor: Connection, assignments: SimpleQueue[Assignment]) -> None:
    """The socket closes however the supervisor dies, and this process goes with it, even in the middle of a tree."""
    try:
        while True:
            assignments.put(supervisor.recv())
    finally:
        os._exit(1)


def _explain(error: Exception) -> Failure:
    for kind, code in _ERROR_CODES.items():
        if isinstance(error, kind):
            return Failure(code, str(error) or "Training ran out of memory.")
    reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error  # It names no path.
    return Failure("internal_error", f"Training failed with {type(error).__name__}: {reason}")


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), cast(Device, sys.argv[2]), Storage(sys.argv[3]))
