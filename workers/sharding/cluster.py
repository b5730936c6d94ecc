"""The engine's `Cluster` on Dask: Dask places and pings the shards, and messages travel on links of their own."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from typing import Self, TypeVar

from distributed import Client

from boostyard.pipeline.devices import Device
from boostyard.pipeline.training.errors import ClusterError, ClusterLost, ClusterUnavailable
from boostyard.pipeline.training.messages import Busy, Send
from gpu_core.api.training import Message
from workers.sharding.actor import ShardJob
from workers.sharding.allocation import AllocatedShard, ShardAllocator, ShardRequirements, while_alive
from workers.sharding.handshake import Address, Credentials, connect, tls_context
from workers.sharding.links import Link, LinkLost, transfer

_CLOSING_SECONDS = 3
_SIGN_SECONDS = 0.5

_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class DaskCluster:
    """A Dask client with a link to each shard.

    The client's event loop runs in the caller's thread, and only now and then, so no round trip goes through it.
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
        self._links: list[Link] = []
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

    def exchange(self, messages: Mapping[int, bytes]) -> list[Message]:
        outgoing = {self._links[number]: message for number, message in messages.items()}
        try:
            replies = transfer(outgoing, list(outgoing), when_idle=lambda: self._runner.run(self._ping()))
        except LinkLost as error:
            raise self._lost(error.number, error) from error
        # Each finished step is progress, so the supervisor's patience is spent by one step, and not by all the set-up.
        if (moment := time.monotonic()) - self._signed_at > _SIGN_SECONDS:
            self._signed_at = moment
            self._send(Busy())
            self._runner.run(asyncio.sleep(0))  # The client's heartbeat, and any news from the scheduler.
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
        opened = await asyncio.gather(
            *(self._watch(n, shard.actor.open(self.device, shard.threads)) for n, shard in enumerate(self._shards))
        )
        for refusal in (each for each in opened if isinstance(each, Exception)):
            raise refusal
        await self._open_links(client, [(host, port) for host, port in opened])

    async def _open_links(self, client: Client, addresses: list[Address]) -> None:
        """Have the shards connect to one another under a new secret, and connect to each."""
        secret = secrets.token_bytes()
        *theirs, own = (Credentials(number, secret, self._patience) for number in range(self.size + 1))
        await asyncio.gather(
            *(self._watch(n, shard.actor.start(theirs[n], addresses)) for n, shard in enumerate(self._shards))
        )
        tls = tls_context(self._shards[0].address, client.security, "client", listens=False)
        for number, address in enumerate(addresses):
            try:
                self._links.append(connect(address, number, own, tls))
            except LinkLost as error:
                raise ClusterLost(
                    f"shard {number + 1} of {self.size} could not be reached, or could not reach the others"
                ) from error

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
        """Close the links and the client.

        The scheduler drops a client's actors once it has gone, so a close that fails loses nothing.
        """
        for link in self._links:
            link.socket.close()
        self._shards = []
        if self._client:
            with suppress(OSError):
                await asyncio.wait_for(self._client.close(), _CLOSING_SECONDS)

    async def _ping(self) -> None:
        """Check on every shard, since those that are waiting may be waiting for any other."""
        pings = (asyncio.wait_for(shard.actor.ping(), self._patience) for shard in self._shards)
        for number, answer in enumerate(await asyncio.gather(*pings, return_exceptions=True)):
            if isinstance(answer, Exception):
                raise self._lost(number, answer) from answer

    async def _watch(self, number: int, work: Awaitable[_Result]) -> _Result:
        """Await a shard's work while pinging its actor, and not its worker, which may have dropped it."""
        shard = self._shards[number]
        try:
            return await while_alive(work, lambda: shard.actor.ping(), self._patience)
        except Exception as error:
            raise self._lost(number, error) from error

    def _lost(self, number: int, error: Exception) -> ClusterLost:
        log.warning("The shard at %s failed: %r", self._shards[number].address, error)
        silent = isinstance(error, TimeoutError)
        what = f"did not answer for {self._patience:g} s" if silent else "was lost, perhaps for want of memory"
        return ClusterLost(f"shard {number + 1} of {self.size} {what}")
