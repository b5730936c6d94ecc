"""What runs in a Dask worker: one shard, of one job at a time."""

import asyncio
import gc
import hashlib
import logging
import weakref
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
from distributed import get_worker

import gpu_core
from app.core.machine import Device
from app.core.storage import Storage
from app.datasets.stored import open_dataset
from app.jobs.planning import open_tables
from app.jobs.request import JobCreate, JobInputs, option_problems
from gpu_core.api.training import Packed, ShardServer, gpu_count, open_backend, portable_error, release_gpu_memory
from gpu_core.errors import DeviceUnavailable
from workers.errors import ClusterLost, ClusterMismatch, reason_of
from workers.messages import Placement
from workers.sharding.connection import accept_connections

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShardJob:
    """All that a shard is told of its job. A bucket's credentials come from the Dask worker's own environment."""

    placement: Placement
    storage_url: str
    request: dict[str, Any]
    inputs: JobInputs
    resolved_params: dict[str, Any]


@dataclass(frozen=True)
class WorkerStatus:
    """What a Dask worker has for a job, and whether it is free."""

    engine_digest: str
    has_gpu: bool
    threads: int
    is_free: bool


async def worker_status(job: ShardJob, wants_gpu: bool, dask_worker: Any) -> WorkerStatus:
    """Describe this Dask worker to a job that is looking for workers."""
    # Loading CuPy takes seconds, in which other jobs' pings must pass.
    has_gpu = wants_gpu and await asyncio.to_thread(_has_gpu)
    return WorkerStatus(engine_digest(), has_gpu, dask_worker.state.nthreads, ShardActor.is_free_for(job.placement))


@cache
def engine_digest() -> str:
    """A hash of the engine's source, since two builds can differ under one version number."""
    root, digest = Path(gpu_core.__file__).parent, hashlib.sha256()
    for path in sorted(path for path in root.rglob("*") if path.suffix in (".py", ".cu", ".cuh")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class ShardActor:
    """A shard as a Dask actor. Its plain methods run in one thread, and its coroutines in the worker's event loop.

    The scheduler drops it when its client goes, however that goes, and the worker is then free again.
    """

    owns_process: ClassVar[bool] = False  # The workers of a given scheduler may serve others too.
    _claimed_by: ClassVar["weakref.WeakSet[ShardActor]"] = weakref.WeakSet()  # At most one.

    def __init__(self, job: ShardJob) -> None:
        self._job = job
        self._device: Device = "cpu"
        self._server: ShardServer | None = None

    def __del__(self) -> None:
        self._drop_rows()

    @classmethod
    def is_free_for(cls, wanted: Placement) -> bool:
        """Whether no other job holds this worker.

        An earlier attempt of the same job gives way: its machine may be frozen, with its connections open.
        """
        held = [actor._job.placement for actor in cls._claimed_by]
        return all(place.job_id == wanted.job_id and place.attempt < wanted.attempt for place in held)

    async def claim(self) -> bool:
        """Take this worker for the job. False if another job has it."""
        if not self.is_free_for(self._job.placement):
            return False
        while self._claimed_by:
            self._claimed_by.pop()._drop_rows()
        self._claimed_by.add(self)
        accept_connections(get_worker())
        return True

    async def ping(self) -> None:
        """Do nothing. It is answered even in the middle of a computation, since kernels release the GIL."""

    def open(self, device: Device, threads: int) -> Exception | None:
        """Open the data and the device. An error is returned, because one that is raised could as well be Dask's."""
        job, self._device = self._job, device
        if problems := option_problems(job.resolved_params):
            return ClusterMismatch(f"a Dask worker lacks a plug-in of the job's: {problems[0].message.rstrip('.')}")
        if self.owns_process:
            pa.set_memory_pool(pa.system_memory_pool())  # As in a training process.
        try:
            storage = Storage(job.storage_url)
            for dataset_id in filter(None, (job.inputs.dataset_id, job.inputs.eval_dataset_id)):
                with open_dataset(storage, dataset_id):
                    pass
        except (FileNotFoundError, PermissionError):
            return ClusterMismatch(
                "a Dask worker cannot see the job's dataset. Each needs the storage's folder at the same path, or "
                "the same bucket"
            )
        except OSError as error:
            log.warning("The storage cannot be read: %s", error)
            return ClusterLost(f"a Dask worker could not read the storage ({reason_of(error)})")
        try:
            backend = open_backend(device, threads)
        except Exception as error:
            log.exception("The device could not be opened")
            return portable_error(error)
        request = JobCreate.model_validate(job.request)
        self._server = ShardServer(backend, partial(open_tables, storage, request, job.inputs))
        return None

    def handle(self, message: Packed) -> Packed:
        if (server := self._server) is None:
            raise RuntimeError("A later attempt has taken this worker.")
        return server.handle(message)

    def _drop_rows(self) -> None:
        if self._server is not None:
            self._server = None
            gc.collect()
            pa.default_memory_pool().release_unused()
            pa.system_memory_pool().release_unused()
            if self._device == "gpu":
                release_gpu_memory()


@cache
def _has_gpu() -> bool:
    try:
        return gpu_count() > 0
    except DeviceUnavailable:
        log.exception("This worker's GPU cannot be used")
        return False
