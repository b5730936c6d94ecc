"""Talking to a shard's actor: a standing connection, and waiting for as long as the actor answers pings."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from distributed import Client
from distributed.comm import Comm, CommClosedError, connect
from distributed.protocol import to_serialize

from gpu_core.api.training import Packed

_OPERATION = "boostyard_line"
_MOST_INLINE_BYTES = 1 << 16

_PING_SECONDS = 1.0

_Result = TypeVar("_Result")


class ActorConnection:
    """A standing connection to an actor's `handle`. A call through Dask's actor proxy costs several times as much."""

    def __init__(self, comm: Comm) -> None:
        self._comm = comm

    @classmethod
    async def open(cls, client: Client, address: str, actor_key: str) -> "ActorConnection":
        comm = await connect(address, **client.connection_args)
        await comm.write({"op": _OPERATION, "actor_key": actor_key})
        return cls(comm)

    async def request(self, message: bytes) -> Packed:
        await self._comm.write(_framed(message))
        reply = await self._comm.read()
        if not isinstance(reply, Packed):  # Dask's report of an exception.
            raise ConnectionError(reply["exception_text"])
        return reply

    def close(self) -> None:
        self._comm.abort()


def accept_connections(worker: Any) -> None:
    """Let a Dask worker serve `ActorConnection`s."""

    async def serve(comm: Comm, actor_key: str) -> None:
        """Answer until it closes. The actor is looked up each time, so that a connection does not keep it alive."""
        in_actor_thread = partial(asyncio.get_running_loop().run_in_executor, worker.executors["actor"])
        with suppress(CommClosedError):
            while True:
                message = await comm.read()
                await comm.write(_framed(await in_actor_thread(worker.state.actors[actor_key].handle, message)))

    worker.handlers[_OPERATION] = serve


def _framed(content: Packed) -> object:
    """Wrap a message for Dask.

    A frame of its own saves a large message from being copied, but takes longer than copying a small one.
    """
    return content if len(content) <= _MOST_INLINE_BYTES else to_serialize(memoryview(content))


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
