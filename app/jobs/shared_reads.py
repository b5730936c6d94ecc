"""Many clients watch the same job, so those who ask the same thing at the same moment share one read."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from fastapi.concurrency import run_in_threadpool

from app.context import Context

T = TypeVar("T")

# More threads would only take turns at the interpreter's lock, and crowd out predictions.
_READS_AT_ONCE = 2
# The same read is not repeated sooner than this. A lone client never notices, and a crowd gathers meanwhile.
_REST_SECONDS = 0.05


class SharedReads:
    """A caller joins only a read that has not begun, so it never sees a state from before it asked."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._turns = asyncio.Semaphore(_READS_AT_ONCE)
        self._waiting: dict[Hashable, asyncio.Task[Any]] = {}
        self._resting: set[Hashable] = set()

    async def read(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(context, *arguments)`. Others may get the same object, so it must not be changed."""
        key = function, arguments
        if key not in self._waiting:
            self._waiting[key] = asyncio.create_task(self._run(function, arguments))
        return cast(T, await asyncio.shield(self._waiting[key]))

    async def _run(self, function: Callable[..., T], arguments: tuple[Hashable, ...]) -> T:
        key = function, arguments
        if key in self._resting:
            await asyncio.sleep(_REST_SECONDS)
        async with self._turns:
            del self._waiting[key]
            self._resting.add(key)
            asyncio.get_running_loop().call_later(_REST_SECONDS, self._resting.discard, key)
            return await run_in_threadpool(function, self._context, *arguments)
