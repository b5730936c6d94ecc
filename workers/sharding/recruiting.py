"""Finding a job its Dask workers. A worker holds one shard at a time, and a job takes all that it needs or none."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed import Client, Future
from distributed.versions import get_versions

from app.core.machine import Device
from workers.errors import ClusterMismatch, ClusterUnavailable
from workers.messages import Busy, News, Notice
from workers.sharding.liveness import while_alive
from workers.sharding.shard import Offer, Shard, ShardJob, engine_digest, offer

_PACKAGES = ["boostyard", "numba", "numpy", "pyarrow", "dask", "distributed"]
_JOINING_SECONDS = 10  # For a worker that is being restarted.
_IMPORT_SECONDS = 60  # A worker's first job has it import the engine, and it answers nothing meanwhile.
_WAITING = "The job had to wait for Dask workers that other jobs were using."
_QUIET_SECONDS = 3  # The job before this one may still be letting go.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Needs:
    shards: int
    device: Device | None  # None takes GPUs if there are enough.
    thread_count: int  # Of all the shards together, or -1 for all that their workers have.


@dataclass(frozen=True)
class Recruit:
    address: str
    threads: int
    future: Future[Any]
    actor: Any


class Recruiter:
    def __init__(self, client: Client, job: ShardJob, needs: Needs, send: Callable[[News | Busy], None]) -> None:
        self._client = client
        self._job = job
        self._needs = needs
        self._send = send
        self._patience = job.placement.patience_seconds
        self._mismatches: dict[str, str] = {}

    async def recruit(self) -> tuple[Device, list[Recruit]]:
        """Waits while other jobs hold the workers. After a first attempt, fewer than were asked for will do."""
        started = complete_at = time.monotonic()
        has_told = False
        while True:
            device, offers = self._choose_device(await self._survey())
            size = min(self._needs.shards, len(offers))
            if size == self._needs.shards:
                complete_at = time.monotonic()
            if size == self._needs.shards or time.monotonic() - complete_at > min(self._patience, _JOINING_SECONDS):
                self._check_enough(size, device)
                free = [(address, found) for address, found in offers.items() if found.is_free][:size]
                if len(free) == size and (recruits := await self._claim(dict(free))):
                    return device, recruits
                if not has_told and time.monotonic() - started > _QUIET_SECONDS:
                    has_told = True
                    self._send(Notice(_WAITING))
            self._send(Busy())
            await asyncio.sleep(random.uniform(0.2, 1))  # Two jobs that each took a part must not meet again.

    async def _survey(self) -> dict[str, Offer]:
        identity = await asyncio.wait_for(self._client.scheduler.identity(n_workers=-1), self._patience)
        addresses = sorted(identity["workers"].keys() - self._mismatches.keys())
        offers = await asyncio.gather(*map(self._ask, addresses))
        return {address: found for address, found in zip(addresses, offers, strict=True) if found}

    async def _ask(self, address: str) -> Offer | None:
        """None for a worker that is of no use. The scheduler goes on listing a frozen one for minutes."""
        try:
            theirs = await asyncio.wait_for(self._client.rpc(address).versions(packages=_PACKAGES), self._patience)
            if not (mismatch := _difference(get_versions(_PACKAGES)["packages"], theirs["packages"])):
                asking = self._client.run(offer, self._job, self._needs.device != "cpu", workers=[address])
                found: Offer = (await asyncio.wait_for(asking, self._patience + _IMPORT_SECONDS))[address]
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

    def _choose_device(self, offers: dict[str, Offer]) -> tuple[Device, dict[str, Offer]]:
        with_gpu = {address: found for address, found in offers.items() if found.has_gpu}
        if self._needs.device == "gpu" or (with_gpu and len(with_gpu) >= min(self._needs.shards, len(offers))):
            return "gpu", with_gpu
        return "cpu", offers

    def _check_enough(self, size: int, device: Device) -> None:
        wanted = self._needs.shards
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

    async def _claim(self, offers: dict[str, Offer]) -> list[Recruit]:
        """Empty if another job was quicker."""
        share = max(1, self._needs.thread_count // len(offers)) if self._needs.thread_count > 0 else None
        starting = (
            self._start(address, min(found.threads, share or found.threads)) for address, found in offers.items()
        )
        recruits = await asyncio.gather(*starting)
        claims = asyncio.gather(*(recruit.actor.claim() for recruit in recruits))
        if all(await asyncio.wait_for(claims, self._patience)):
            return recruits
        await asyncio.wait_for(self._client.cancel([recruit.future for recruit in recruits]), self._patience)
        return []

    async def _start(self, address: str, threads: int) -> Recruit:
        """The actor waits its turn behind any other tasks that the worker has."""
        future = self._client.submit(Shard, self._job, actor=True, workers=[address], pure=False)

        async def ping() -> None:
            await asyncio.gather(self._client.scheduler.ping(), self._client.rpc(address).ping())

        return Recruit(address, threads, future, await while_alive(future, ping, self._patience))


def _difference(ours: dict[str, str | None], theirs: dict[str, str | None]) -> str | None:
    """Any patch release of Python will do."""
    for name in ("python", *_PACKAGES):
        here, there = (
            ".".join(str(versions[name]).split(".")[:2]) if name == "python" else versions.get(name)
            for versions in (ours, theirs)
        )
        if here != there:
            return f"{name} {there} in place of {here}" if there else f"no {name}"
    return None
