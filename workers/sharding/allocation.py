"""Allocating Dask workers to a job. A worker holds one shard at a time, and a job takes all that it needs or none."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from distributed import Client, Future
from distributed.versions import get_versions

from boostyard.pipeline.devices import Device
from boostyard.pipeline.training.errors import ClusterMismatch, ClusterUnavailable
from boostyard.pipeline.training.messages import Busy, Notice, Send
from workers.sharding.actor import ShardActor, ShardJob, WorkerStatus, engine_digest, worker_status

_PACKAGES = ["boostyard", "numba", "numpy", "pyarrow", "dask", "distributed"]
_JOINING_SECONDS = 10  # For a worker that is being restarted.
_IMPORT_SECONDS = 60  # A worker's first job has it import the engine, and it answers nothing meanwhile.
_WAITING = "The job had to wait for Dask workers that other jobs were using."
_QUIET_SECONDS = 3  # The job before this one may still be letting go.
_PING_SECONDS = 1.0

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShardRequirements:
    shards: int
    device: Device | None  # None takes GPUs if there are enough.
    thread_count: int  # Of all the shards together, or -1 for all that their workers have.


@dataclass(frozen=True)
class AllocatedShard:
    address: str
    threads: int
    future: Future[Any]
    actor: Any


class ShardAllocator:
    def __init__(self, client: Client, job: ShardJob, required: ShardRequirements, send: Send) -> None:
        self._client = client
        self._job = job
        self._required = required
        self._send = send
        self._patience = job.placement.patience_seconds
        self._mismatches: dict[str, str] = {}
        self._threads: dict[str, int] = {}  # of each worker

    async def allocate(self) -> tuple[Device, list[AllocatedShard]]:
        """Start an actor for each shard, and return them with their device.

        It waits while other jobs hold the workers. After a first attempt, fewer than were asked for will do.
        """
        started = complete_at = time.monotonic()
        has_warned = False
        while True:
            device, statuses = self._choose_device(await self._gather_statuses())
            size = min(self._required.shards, len(statuses))
            if size == self._required.shards:
                complete_at = time.monotonic()
            if size == self._required.shards or time.monotonic() - complete_at > min(self._patience, _JOINING_SECONDS):
                self._check_enough(size, device)
                free = [address for address, found in statuses.items() if found.is_free][:size]
                if len(free) == size and (shards := await self._claim(free)):
                    return device, shards
                if not has_warned and time.monotonic() - started > _QUIET_SECONDS:
                    has_warned = True
                    self._send(Notice(_WAITING))
            self._send(Busy())
            await asyncio.sleep(random.uniform(0.2, 1))  # Two jobs that each took a part must not meet again.

    async def _gather_statuses(self) -> dict[str, WorkerStatus]:
        identity = await asyncio.wait_for(self._client.scheduler.identity(n_workers=-1), self._patience)
        self._threads = {address: worker["nthreads"] for address, worker in identity["workers"].items()}
        addresses = sorted(self._threads.keys() - self._mismatches.keys())
        statuses = await asyncio.gather(*map(self._status_of, addresses))
        return {address: found for address, found in zip(addresses, statuses, strict=True) if found}

    async def _status_of(self, address: str) -> WorkerStatus | None:
        """Ask a worker for its status.

        None for a worker that is of no use. The scheduler goes on listing a frozen one for minutes.
        """
        try:
            theirs = await asyncio.wait_for(self._client.rpc(address).versions(packages=_PACKAGES), self._patience)
            if not (mismatch := _difference(get_versions(_PACKAGES)["packages"], theirs["packages"])):
                asking = self._client.run(worker_status, self._job, self._required.device != "cpu", workers=[address])
                found: WorkerStatus = (await asyncio.wait_for(asking, self._patience + _IMPORT_SECONDS))[address]
                if found.engine_digest == engine_digest():
                    return found
                mismatch = "another build of boostyard"
        except OSError as error:
            log.warning("The Dask worker at %s does not answer: %r", address, error)
            return None
        except (ImportError, AttributeError):
            log.exception("The Dask worker at %s cannot load the job", address)
            mismatch = "a boostyard that it cannot import"
        log.warning("The Dask worker at %s has %s", address, mismatch)
        self._mismatches[address] = mismatch
        return None

    def _choose_device(self, statuses: dict[str, WorkerStatus]) -> tuple[Device, dict[str, WorkerStatus]]:
        with_gpu = {address: found for address, found in statuses.items() if found.has_gpu}
        if self._required.device == "gpu" or (with_gpu and len(with_gpu) >= min(self._required.shards, len(statuses))):
            return "gpu", with_gpu
        return "cpu", statuses

    def _check_enough(self, size: int, device: Device) -> None:
        wanted = self._required.shards
        if size >= (wanted if self._job.placement.attempt == 1 else 1):
            return
        if self._mismatches:
            example = next(iter(self._mismatches.values()))
            raise ClusterMismatch(
                f"the job has {wanted} shards, but only {size} of the Dask workers can run it: one has {example}. "
                "Install the same versions on every machine"
            )
        kind = "workers with a GPU" if device == "gpu" else "workers"
        raise ClusterUnavailable(
            f"the job has {wanted} shards and needs as many Dask {kind}, but found {size}. "
            "Add workers, or lower `shards`"
        )

    async def _claim(self, addresses: list[str]) -> list[AllocatedShard]:
        """Start an actor on each worker, and claim them all. Empty if another job was quicker."""
        share = max(1, self._required.thread_count // len(addresses)) if self._required.thread_count > 0 else None
        threads = [min(self._threads[address], share or self._threads[address]) for address in addresses]
        shards = await asyncio.gather(*map(self._start, addresses, threads))
        claims = asyncio.gather(*(shard.actor.claim() for shard in shards))
        if all(await asyncio.wait_for(claims, self._patience)):
            return shards
        await asyncio.wait_for(self._client.cancel([shard.future for shard in shards]), self._patience)
        return []

    async def _start(self, address: str, threads: int) -> AllocatedShard:
        """Start an actor. It waits its turn behind any other tasks that the worker has."""
        future = self._client.submit(ShardActor, self._job, actor=True, workers=[address], pure=False)

        async def ping() -> None:
            await asyncio.gather(self._client.scheduler.ping(), self._client.rpc(address).ping())

        return AllocatedShard(address, threads, future, await while_alive(future, ping, self._patience))


async def while_alive(work: Awaitable[_Result], ping: Callable[[], Awaitable[object]], patience: float) -> _Result:
    """Await `work` for as long as pings are answered. Quick work costs no ping.

    Raises TimeoutError once a ping has gone unanswered for `patience` seconds.
    """
    task = asyncio.ensure_future(work)
    probe: asyncio.Future[object] | None = None
    try:
        while not (await asyncio.wait([task], timeout=_PING_SECONDS))[0]:
            probe = asyncio.ensure_future(ping())
            if not (await asyncio.wait([task, probe], timeout=patience, return_when=asyncio.FIRST_COMPLETED))[0]:
                raise TimeoutError
            if not task.done():
                probe.result()
        return task.result()
    finally:
        task.cancel()
        if probe:
            probe.cancel()


def _difference(ours: dict[str, str | None], theirs: dict[str, str | None]) -> str | None:
    """The first package whose versions differ, in words, or None. Any patch release of Python will do."""
    for name in ("python", *_PACKAGES):
        here, there = (
            ".".join(str(versions[name]).split(".")[:2]) if name == "python" else versions.get(name)
            for versions in (ours, theirs)
        )
        if here != there:
            return f"{name} {there} in place of {here}" if there else f"no {name}"
    return None
