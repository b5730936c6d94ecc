"""What runs in a Dask worker: one shard, of one job at a time."""

import asyncio
import gc
import hashlib
import logging
import socket
import ssl
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
from distributed import Security, get_worker
from distributed.comm import get_address_host

import gpu_core
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.devices import Device
from boostyard.pipeline.jobs.planning import open_tables
from boostyard.pipeline.jobs.request import JobCreate, JobInputs, option_problems
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.errors import ClusterLost, ClusterMismatch, reason_of
from boostyard.pipeline.training.messages import Placement
from gpu_core.api.training import Backend, ShardServer, gpu_count, open_backend, portable_error, release_gpu_memory
from gpu_core.errors import DeviceUnavailable, ShardLost
from workers.sharding.handshake import Address, Credentials, listen, tls_context
from workers.sharding.mesh import Mesh

# One thread runs every job's shard, so a job starts only once the last has freed its rows.
_SHARD_THREAD = ThreadPoolExecutor(1, "shard")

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
    is_free: bool


async def worker_status(job: ShardJob, wants_gpu: bool) -> WorkerStatus:
    """Describe this Dask worker to a job that is looking for workers."""
    # Loading CuPy takes seconds, in which other jobs' pings must pass.
    has_gpu = wants_gpu and await asyncio.to_thread(_has_gpu)
    return WorkerStatus(engine_digest(), has_gpu, ShardActor.is_free_for(job.placement))


@cache
def engine_digest() -> str:
    """A hash of the engine's source, since two builds can differ under one version number."""
    root, digest = Path(gpu_core.__file__).parent, hashlib.sha256()
    for path in sorted(path for path in root.rglob("*") if path.suffix in (".py", ".cu", ".cuh")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class ShardActor:
    """A shard as a Dask actor. Dask starts and pings it, and all else travels on the shard's own links.

    The scheduler drops it when its client goes, however that goes, and the worker is free once the shard has stopped.
    """

    owns_process: ClassVar[bool] = False  # The workers of a given scheduler may serve others too.
    _claimed_by: ClassVar["weakref.WeakSet[_RunningShard]"] = weakref.WeakSet()  # At most one.

    def __init__(self, job: ShardJob) -> None:
        self._shard = _RunningShard(job)

    def __del__(self) -> None:
        self._shard.stop()

    @classmethod
    def is_free_for(cls, wanted: Placement) -> bool:
        """Whether no other job holds this worker.

        An earlier attempt of the same job gives way: its machine may be frozen, with its connections open.
        """
        held = [shard.job.placement for shard in cls._claimed_by]
        return all(place.job_id == wanted.job_id and place.attempt < wanted.attempt for place in held)

    async def claim(self) -> bool:
        """Take this worker for the job. False if another job has it."""
        if not self.is_free_for(self._shard.job.placement):
            return False
        while self._claimed_by:
            self._claimed_by.pop().stop()
        self._claimed_by.add(self._shard)
        return True

    async def ping(self) -> None:
        """Do nothing. It is answered even in the middle of a computation, since kernels release the GIL."""

    async def open(self, device: Device, threads: int) -> Address | Exception:
        """Open the data and the device, and return where the shard listens.

        An error is returned, because one that is raised could as well be Dask's.
        """
        refusal = await asyncio.wrap_future(_SHARD_THREAD.submit(self._shard.open, device, threads))
        return refusal or self._shard.listen(get_address_host(get_worker().address))

    async def start(self, own: Credentials, addresses: Sequence[Address]) -> None:
        """Have the shard open its links, and then serve its coordinator."""
        worker, shard = get_worker(), self._shard
        serving = _SHARD_THREAD.submit(shard.serve, own, addresses, worker.address, worker.security)
        # A worker that is shut down could not exit while the thread serves on.
        finished = asyncio.ensure_future(worker.finished())
        finished.add_done_callback(lambda _: shard.stop())
        asyncio.wrap_future(serving).add_done_callback(lambda _: finished.cancel())


class _RunningShard:
    """What `_SHARD_THREAD` works on. It does not refer to its actor, which Dask can therefore drop at any time."""

    def __init__(self, job: ShardJob) -> None:
        self.job = job
        self._backend: Backend | None = None
        self._listener: socket.socket | None = None
        self._alarm, self._trigger = socket.socketpair()

    def __del__(self) -> None:
        for each in filter(None, (self._alarm, self._trigger, self._listener)):
            each.close()

    def stop(self) -> None:
        """End `serve` at its next wait, from any thread."""
        self._trigger.close()

    def listen(self, host: str) -> Address:
        self._listener = listen(host)
        return host, self._listener.getsockname()[1]

    def open(self, device: Device, threads: int) -> Exception | None:
        """Check the plug-ins and the storage, and open the device. Returns what is in the way, if anything."""
        job = self.job
        if problems := option_problems(job.resolved_params):
            return ClusterMismatch(f"a Dask worker lacks a plug-in of the job's: {problems[0].message.rstrip('.')}")
        if ShardActor.owns_process:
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
            self._backend = open_backend(device, threads)
        except Exception as error:
            log.exception("The device could not be opened")
            return portable_error(error)
        return None

    def serve(self, own: Credentials, addresses: Sequence[Address], dask_address: str, security: Security) -> None:
        """Open the links, answer the coordinator until it goes, and free the rows."""
        is_on_gpu = self._backend is not None and self._backend.name == "gpu"
        try:
            tls = [tls_context(dask_address, security, "worker", listens=each) for each in (False, True)]
            self._answer(Mesh(own, addresses, self._alarm), *tls)
        except ShardLost as ending:
            log.debug("The shard has stopped: %r", ending)
        except Exception:
            log.exception("The shard has failed")  # Its coordinator finds the link closed.
        self._backend = None
        gc.collect()
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()
        if is_on_gpu:
            release_gpu_memory()

    def _answer(self, mesh: Mesh, as_client: ssl.SSLContext | None, as_server: ssl.SSLContext | None) -> None:
        assert self._backend and self._listener
        job = self.job
        with closing(mesh):
            with self._listener:
                mesh.open(self._listener, as_client, as_server)
            tables = partial(open_tables, Storage(job.storage_url), JobCreate.model_validate(job.request), job.inputs)
            mesh.serve(ShardServer(self._backend, tables, mesh.peers))


@cache
def _has_gpu() -> bool:
    try:
        return gpu_count() > 0
    except DeviceUnavailable:
        log.exception("This worker's GPU cannot be used")
        return False
