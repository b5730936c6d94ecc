"""The lane: a few processes that do the work of heavy requests, in the order that they came.

Threads would not do. Parsing holds the GIL for seconds, so every other request would wait, and a thread can neither be
stopped when its client leaves nor run out of memory alone.
"""

import asyncio
import pickle
import signal
import subprocess
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO, IOBase
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from app.core.actors import current_actor
from app.core.context import Context
from app.core.errors import Unavailable
from app.core.processes import start_module
from app.core.settings import Settings
from app.http.bodies import LIGHT_BYTES
from boostyard.pipeline.storage import spool
from gpu_core.api.tables import loads_whole
from gpu_core.errors import TooLarge

P = ParamSpec("P")
T = TypeVar("T")

_LIGHT_UNPACKED_BYTES = 1 << 18
_POLL_SECONDS = 0.25
_START_SECONDS = 120  # It may have kernels to compile.
_EXIT_SECONDS = 1

_CHUNK_BYTES = 1 << 20


class Lane:
    """The pool of processes, with a thread that waits on each."""

    def __init__(self, context: Context) -> None:
        self._settings = settings = context.settings
        self._threads = ThreadPoolExecutor(settings.max_heavy_requests, "lane")  # Each waits on one process.
        self._idle = deque[_Process]()
        unpacked = min(settings.max_decompressed_bytes, _LIGHT_UNPACKED_BYTES)
        self._light = replace(context, settings=settings.model_copy(update={"max_decompressed_bytes": unpacked}))

    @contextmanager
    def started(self) -> Iterator[None]:
        """Start one process now, since that takes seconds. The others start when requests overlap."""
        self._idle.append(_Process(self._settings))
        try:
            yield
        finally:
            self._threads.shutdown(cancel_futures=True)
            while self._idle:
                self._idle.pop().stop()

    async def run(
        self, request: Request, function: Callable[Concatenate[Context, P], T], *arguments: P.args, **named: P.kwargs
    ) -> T:
        """Call `function(context, ...)` in one of the processes. The request's body must have been read.

        Arguments, result and error are pickled, and an open file among them is copied. If the client leaves first,
        the call is dropped or stopped, and this raises ClientDisconnect.
        """
        message, abandoned = (current_actor(), function, arguments, named), Event()
        call = asyncio.wrap_future(self._threads.submit(self._call, message, abandoned))
        leaving = asyncio.create_task(_until_disconnected(request))
        try:
            await asyncio.wait([call, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                leaving.result()
                raise ClientDisconnect
            result: T = call.result()
            return result
        finally:
            abandoned.set()
            call.cancel()
            leaving.cancel()

    async def run_on_table(
        self,
        request: Request,
        function: Callable[Concatenate[Context, Path, P], T],
        table: Path,
        *arguments: P.args,
        **named: P.kwargs,
    ) -> T:
        """Like `run`, for work on a table's file. A thread does it at once if the table is small even when unpacked."""
        if table.stat().st_size <= LIGHT_BYTES and not loads_whole(table):
            with suppress(TooLarge):
                return await run_in_threadpool(function, self._light, table, *arguments, **named)
        return await self.run(request, function, table, *arguments, **named)

    def _call(self, message: object, abandoned: Event) -> Any:
        process = self._take_process()
        try:
            result, error = process.call(message, abandoned)
        except BaseException:
            process.stop()
            self._idle.appendleft(_Process(self._settings))
            raise
        self._idle.append(process)
        if error:
            raise error
        return result

    def _take_process(self) -> "_Process":
        """Take the process that was used last, which is the most likely to have the model loaded, or start one."""
        with suppress(IndexError):
            while not (process := self._idle.pop()).is_alive:
                process.stop()
            return process
        return _Process(self._settings)


class _Process:
    def __init__(self, settings: Settings) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            socket = theirs.fileno()
            self._process = start_module("app.lane_process", str(socket), pass_fds=[socket], stdin=subprocess.PIPE)
        self.stop = weakref.finalize(self, _stop, self._process, self._connection)
        self._is_ready = False
        send(self._connection, settings)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, message: object, abandoned: Event) -> tuple[Any, Exception | None]:
        try:
            if not self._is_ready:
                self._wait_until_ready()
            if abandoned.is_set():
                return None, ClientDisconnect()
            send(self._connection, message)
            while not self._connection.poll(_POLL_SECONDS):
                if abandoned.is_set():
                    raise ClientDisconnect
            outcome: tuple[Any, Exception | None] = receive(self._connection)
        except (EOFError, ConnectionError):
            code = self._process.wait()
            ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise Unavailable(
                f"The process that worked on this request ended ({ending}), as it does when memory runs out. "
                "Send less at a time, or try again."
            ) from None
        return outcome

    def _wait_until_ready(self) -> None:
        """Wait even if the client leaves, or impatient clients could keep the lane from ever starting."""
        if not self._connection.poll(_START_SECONDS):
            raise Unavailable("The process for this request did not start in time. Try again.")
        self._is_ready = receive(self._connection)


def _stop(process: subprocess.Popen[bytes], connection: Connection) -> None:
    """Ask the process to exit, and kill it if a long call of compiled code keeps it from doing so."""
    with process, connection:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        process.kill()


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def send(connection: Connection, message: object) -> None:
    """Send a message to or from a lane process: a pickle, and then each open file in it, a chunk at a time."""
    pickler = _Pickler(pickled := BytesIO())
    pickler.dump(message)
    connection.send_bytes(pickled.getbuffer())
    for file in pickler.files:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            connection.send_bytes(chunk)
        connection.send_bytes(b"")


def receive(connection: Connection) -> Any:
    """The next message. Each file in it is a temporary one, at its start."""
    return _Unpickler(connection).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.files: list[Any] = []

    def persistent_id(self, value: object) -> str | None:
        if not isinstance(value, IOBase):
            return None
        self.files.append(value)
        return "file"


class _Unpickler(pickle.Unpickler):
    def __init__(self, connection: Connection) -> None:
        super().__init__(BytesIO(connection.recv_bytes()))
        self._connection = connection

    def persistent_load(self, _: object) -> IO[bytes]:
        file = spool()
        while chunk := self._connection.recv_bytes():
            file.write(chunk)
        file.seek(0)
        return file
