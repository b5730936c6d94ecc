"""Makes a Postgres that hangs fail as one that refuses does: at once.

A frozen server or a lost route answers nothing, and no driver setting bounds a query that has been sent. Requests would
wait until they held every thread, and predictions that need no database would wait behind them.
"""

import logging
import os
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from weakref import WeakKeyDictionary

import psycopg
from sqlalchemy import Engine, event

from app.core.database import Database
from app.core.periodic import every

_PROBE_SECONDS = 0.5
_PATIENCE_SECONDS = 3

log = logging.getLogger(__name__)


@contextmanager
def failing_fast(database: Database) -> Iterator[None]:
    """Probe the server while the block runs. While it is silent, all queries raise OperationalError."""
    if database.engine.dialect.name != "postgresql":
        yield
        return
    with _DatabaseMonitor(database.engine).attached() as monitor, every(_PROBE_SECONDS, monitor.probe):
        yield


class _DatabaseMonitor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._own: psycopg.Connection | None = None
        self._silent = False
        # Duplicates, because the number of a socket that the driver has closed may already be another's.
        self._sockets = WeakKeyDictionary[psycopg.Connection, socket.socket]()
        self._lock = Lock()

    @contextmanager
    def attached(self) -> Iterator["_DatabaseMonitor"]:
        event.listen(self._engine, "do_connect", self._refuse_if_silent)
        event.listen(self._engine, "connect", self._opened)
        event.listen(self._engine, "close", self._closed)
        event.listen(self._engine, "close_detached", self._closed)
        self._engine.dispose()  # Connections made before now could not be cut.
        try:
            yield self
        finally:
            self._silent = False
            self._engine.dispose()
            self._disconnect()

    def probe(self) -> None:
        """Ask the server for an answer, and cut all connections if it is silent.

        A server that refuses promptly needs no help, and is used again the moment that it is back.
        """
        started = time.monotonic()
        try:
            self._ask()
            silent = False
        except psycopg.OperationalError:
            self._disconnect()
            silent = time.monotonic() - started >= _PATIENCE_SECONDS - _PROBE_SECONDS
        if silent != self._silent:
            log.warning("The database has fallen silent." if silent else "The database is no longer silent.")
        self._silent = silent
        if silent:
            self._cut_connections()

    def _ask(self) -> None:
        if self._own is None:
            arguments, options = self._engine.dialect.create_connect_args(self._engine.url)
            self._own = psycopg.connect(*arguments, **{**options, "connect_timeout": _PATIENCE_SECONDS})
        connection = self._own.pgconn
        connection.send_query(b"SELECT 1")
        # The kernel does the waiting, so a process that is short of CPU cannot blame the database.
        with selectors.DefaultSelector() as selector:
            selector.register(connection.socket, selectors.EVENT_READ)
            while connection.is_busy() or connection.get_result():
                if connection.is_busy():
                    if not (selector.select(_PATIENCE_SECONDS) or selector.select(0)):
                        raise psycopg.OperationalError("no answer")
                    connection.consume_input()

    def _disconnect(self) -> None:
        if self._own is not None:
            self._own.close()
            self._own = None

    def _cut_connections(self) -> None:
        with self._lock:
            for duplicate in list(self._sockets.values()):
                with suppress(OSError):  # It was cut before.
                    duplicate.shutdown(socket.SHUT_RDWR)

    def _refuse_if_silent(self, *_: object) -> None:
        if self._silent:
            raise psycopg.OperationalError("the server has stopped answering")

    def _opened(self, connection: psycopg.Connection, _: object) -> None:
        with self._lock:
            self._sockets[connection] = socket.socket(fileno=os.dup(connection.fileno()))

    def _closed(self, connection: psycopg.Connection, *_: object) -> None:
        with self._lock:
            if duplicate := self._sockets.pop(connection, None):
                duplicate.close()
