"""Waiting for as long as the other side lives. A step may take any time, but a ping may not."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

_PING_SECONDS = 1.0

_Result = TypeVar("_Result")


async def while_alive(work: Awaitable[_Result], ping: Callable[[], Awaitable[object]], patience: float) -> _Result:
    """Raises TimeoutError once a ping has gone unanswered for `patience` seconds. Quick work costs no ping."""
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
