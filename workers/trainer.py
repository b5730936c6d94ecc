"""The training process. It loads its kernels ahead of time, then trains what it is handed. It knows nothing of SQL.

Run as `python -m workers.trainer SOCKET_FD DEVICE STORAGE_URL`.
"""

import gc
import os
import sys
import traceback
from dataclasses import asdict
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Thread
from typing import cast

import pyarrow as pa

from app.devices import Device
from app.jobs.request import JobCreate, open_plan
from app.jobs.stored import store_eval_predictions
from app.models.stored import store_model
from app.storage import Storage
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.callbacks import Callback
from gpu_core.boosting.history import IterationRecord
from gpu_core.errors import DeviceUnavailable, InvalidInput
from gpu_core.plan import warm_up_planning
from gpu_core.training import run_training, warm_up
from workers.hiding import hidden_packages
from workers.messages import Assignment, Failure, Ready, Success

_ERROR_CODES = {InvalidInput: "invalid_input", DeviceUnavailable: "device_unavailable", MemoryError: "out_of_memory"}


class Reporter(Callback):
    def __init__(self, supervisor: Connection) -> None:
        self._supervisor = supervisor

    def after_iteration(self, record: IterationRecord) -> None:
        self._supervisor.send(record)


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
            supervisor.send(_train(assignments.get(), storage, Reporter(supervisor)))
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


def _train(assignment: Assignment, storage: Storage, reporter: Reporter) -> Success:
    request = JobCreate.model_validate(assignment.request)
    with open_plan(storage, request, assignment.dataset_id, assignment.eval_dataset_id) as plan:
        result = run_training(plan, [reporter], open_backend(assignment.device, plan.options.thread_count))
        details = store_model(storage, assignment.model_id, result.model, plan)
        if plan.eval is not None and result.eval_scores is not None:
            store_eval_predictions(storage, assignment.result_folder, result.model, plan.eval, result.eval_scores)
    best_iteration = result.history.best_iteration
    profile = asdict(result.profile) if result.profile else None
    return Success(details.model_dump(), result.device, best_iteration, result.stop_reason, result.warnings, profile)


def _explain(error: Exception) -> Failure:
    for kind, code in _ERROR_CODES.items():
        if isinstance(error, kind):
            return Failure(code, str(error) or "Training ran out of memory.")
    reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error  # It names no path.
    return Failure("internal_error", f"Training failed with {type(error).__name__}: {reason}")


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), cast(Device, sys.argv[2]), Storage(sys.argv[3]))
