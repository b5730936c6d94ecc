"""Reads of the database that many clients repeat, such as a job's status. Those who ask together share one query."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import anyio
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from app.core.context import Context
from app.core.database import DATABASE_OUTAGE, Finishable

T = TypeVar("T")

# More threads would only take turns at the interpreter's lock, and crowd out predictions.
_READS_AT_ONCE = 2
# The same read is not repeated sooner than this. A lone client never notices, and a crowd gathers meanwhile.
_REST_SECONDS = 0.05
# An announced change ends a wait at once. Polls find the other ends, and each takes a core from a trainer for a moment.
_WAIT_POLL_SECONDS = 0.5


class SharedReads:
    """Runs a read once for all the requests that ask for it together.

    A caller joins only a read that has not begun, so it never sees a state from before it asked.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._turns = asyncio.Semaphore(_READS_AT_ONCE)
        self._waiting: dict[Hashable, asyncio.Task[Any]] = {}
        self._resting: set[Hashable] = set()
        self._awaited = defaultdict[type[Finishable], list[str]](list)  # An id for each waiting request.

    async def read(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Call `function(context, *arguments)`. Others may get the same object, so it must not be changed."""
        key = function, arguments
        if key not in self._waiting:
            self._waiting[key] = asyncio.create_task(self._run(function, arguments))
        return cast(T, await asyncio.shield(self._waiting[key]))

    async def wait_until_ended(self, table: type[Finishable], row_id: str, seconds: float) -> None:
        """Wait for up to `seconds`, holding no thread and no transaction. One query serves all who wait on a table."""
        self._awaited[table].append(row_id)
        changed = asyncio.Event()
        on_change = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        try:
            with self._context.queue.subscribed(on_change), anyio.move_on_after(seconds):
                while True:
                    changed.clear()
                    # Through an outage it keeps waiting, and the caller's next read meets the error if it lasts.
                    with suppress(*DATABASE_OUTAGE):
                        if row_id not in await self.read(self._unfinished_ids, table):
                            return
                    with anyio.move_on_after(_until_next(_WAIT_POLL_SECONDS)):
                        await changed.wait()
        finally:
            self._awaited[table].remove(row_id)

    def _unfinished_ids(self, context: Context, table: type[Finishable]) -> set[str]:
        awaited = set(self._awaited[table].copy())  # The event loop changes the list meanwhile.
        with context.database.read() as session:
            return set(session.scalars(select(table.id).where(table.id.in_(awaited), table.unfinished())))

    async def _run(self, function: Callable[..., T], arguments: tuple[Hashable, ...]) -> T:
        key = function, arguments
        if key in self._resting:
            await asyncio.sleep(_REST_SECONDS)
        async with self._turns:
            del self._waiting[key]
            self._resting.add(key)
            asyncio.get_running_loop().call_later(_REST_SECONDS, self._resting.discard, key)
            return await run_in_threadpool(function, self._context, *arguments)


async def next_poll(period: float) -> None:
    """Sleep until the clock's next multiple of `period`, so that all pollers wake together and share their reads."""
    await asyncio.sleep(_until_next(period))


def _until_next(period: float) -> float:
    return period - time.monotonic() % period
