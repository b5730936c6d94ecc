"""The engine's `Cluster` on Dask: messages go straight to the shards' actors, and not through the scheduler."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from typing import Self, TypeVar

from distributed import Client

from app.core.machine import Device
from gpu_core.api.training import Packed
from workers.errors import ClusterError, ClusterLost, ClusterUnavailable
from workers.messages import Busy, Send
from workers.sharding.actor import ShardJob
from workers.sharding.allocation import AllocatedShard, ShardAllocator, ShardRequirements
from workers.sharding.connection import ActorConnection, while_alive

_CLOSING_SECONDS = 3
_SIGN_SECONDS = 0.5

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class DaskCluster:
    """A Dask client with a connection to each shard.

    The client's event loop runs in the caller's thread, and only during a call, so no round trip changes threads.
    """

    device: Device
    size: int

    def __init__(self, address: str, job: ShardJob, required: ShardRequirements, send: Send) -> None:
        self._address = address
        self._job = job
        self._required = required
        self._send = send
        self._patience = job.placement.patience_seconds
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._client: Client | None = None
        self._shards: list[AllocatedShard] = []
        self._connections: list[ActorConnection] = []
        self._signed_at = 0.0

    def __enter__(self) -> Self:
        try:
            self._runner.run(self._open())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._close())

    def exchange(self, messages: Mapping[int, bytes]) -> list[Packed]:
        replies = self._runner.get_loop().run_until_complete(self._exchange(messages))
        # Each finished step is progress, so the supervisor's patience is spent by one step, and not by all the set-up.
        if (moment := time.monotonic()) - self._signed_at > _SIGN_SECONDS:
            self._signed_at = moment
            self._send(Busy())
        return replies

    async def _open(self) -> None:
        client = await self._connect()
        try:
            with client.as_current():
                self.device, self._shards = await ShardAllocator(
                    client, self._job, self._required, self._send
                ).allocate()
        except ClusterError:
            raise
        except Exception as error:
            log.exception("The shards could not be started")
            raise ClusterLost("the Dask scheduler or a worker was lost while the shards were starting") from error
        self.size = len(self._shards)
        log.info("Shards on the %s, at %s", self.device, ", ".join(shard.address for shard in self._shards))
        starts = (self._watch(number, self._start(client, shard)) for number, shard in enumerate(self._shards))
        started = await asyncio.gather(*starts)
        self._connections = [connection for connection, _ in started]
        for refusal in filter(None, (refusal for _, refusal in started)):
            raise refusal

    async def _connect(self) -> Client:
        try:
            self._client = Client(
                self._address,
                asynchronous=True,
                direct_to_workers=True,
                set_as_default=False,
                timeout=self._patience,
            )
            await asyncio.wait_for(self._client, self._patience)
        except Exception as error:
            log.warning("The Dask scheduler at %s cannot be used: %r", self._address, error)
            raise ClusterUnavailable(
                f"the Dask scheduler could not be reached in {self._patience:g} s. Check that it runs, and the "
                "worker's BOOSTYARD_DASK_SCHEDULER and TLS settings"
            ) from error
        return self._client

    async def _close(self) -> None:
        """Close the connections and the client.

        The scheduler drops a client's actors once it has gone, so a close that fails loses nothing.
        """
        for connection in self._connections:
            connection.close()
        self._shards = []
        if self._client:
            with suppress(OSError):
                await asyncio.wait_for(self._client.close(), _CLOSING_SECONDS)

    async def _start(self, client: Client, shard: AllocatedShard) -> tuple[ActorConnection, Exception | None]:
        refusal = await shard.actor.open(self.device, shard.threads)
        return await ActorConnection.open(client, shard.address, shard.future.key), refusal

    async def _exchange(self, messages: Mapping[int, bytes]) -> list[Packed]:
        calls = (
            self._watch(number, self._connections[number].request(message)) for number, message in messages.items()
        )
        return await asyncio.gather(*calls)

    async def _watch(self, number: int, work: Awaitable[_Result]) -> _Result:
        """Await a shard's work while pinging its actor, and not its worker, which may have dropped it."""
        shard = self._shards[number]
        try:
            return await while_alive(work, lambda: shard.actor.ping(), self._patience)
        except Exception as error:
            log.warning("The shard at %s failed: %r", shard.address, error)
            silent = isinstance(error, TimeoutError)
            what = f"did not answer for {self._patience:g} s" if silent else "was lost, perhaps for want of memory"
            raise ClusterLost(f"shard {number + 1} of {self.size} {what}") from error
