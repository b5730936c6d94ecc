"""A standing Dask connection to an actor's `handle`. A call through Dask's actor proxy costs several times as much."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import Client
from distributed.comm import Comm, CommClosedError, connect
from distributed.protocol import to_serialize

from gpu_core.api.training import Packed

_OPERATION = "boostyard_line"
_MOST_INLINE_BYTES = 1 << 16


class Line:
    def __init__(self, comm: Comm) -> None:
        self._comm = comm

    @classmethod
    async def open(cls, client: Client, address: str, actor_key: str) -> "Line":
        comm = await connect(address, **client.connection_args)
        await comm.write({"op": _OPERATION, "actor_key": actor_key})
        return cls(comm)

    async def ask(self, message: bytes) -> Packed:
        await self._comm.write(_framed(message))
        reply = await self._comm.read()
        if not isinstance(reply, Packed):  # Dask's report of an exception.
            raise ConnectionError(reply["exception_text"])
        return reply

    def close(self) -> None:
        self._comm.abort()


def accept_lines(worker: Any) -> None:
    async def serve(comm: Comm, actor_key: str) -> None:
        """Until the line closes. The actor is looked up each time, so that an open line does not keep it alive."""
        in_actor_thread = partial(asyncio.get_running_loop().run_in_executor, worker.executors["actor"])
        with suppress(CommClosedError):
            while True:
                message = await comm.read()
                await comm.write(_framed(await in_actor_thread(worker.state.actors[actor_key].handle, message)))

    worker.handlers[_OPERATION] = serve


def _framed(content: Packed) -> object:
    """A frame of its own saves a large message from being copied, but takes longer than copying a small one."""
    return content if len(content) <= _MOST_INLINE_BYTES else to_serialize(memoryview(content))
