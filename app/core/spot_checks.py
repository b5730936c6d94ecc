"""One-value queries that are cheap enough for every request, by which a process confirms what it holds in memory."""

import asyncio
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.pq.abc import PGconn
from sqlalchemy import PoolProxiedConnection, Select
from sqlalchemy.exc import SQLAlchemyError

from app.core.context import Context

_FAILURES = (sqlite3.Error, psycopg.Error, SQLAlchemyError)

Answers = dict[str, str | None]  # by query


@dataclass
class _Round:
    """Queries that are asked together."""

    answers: Answers = field(default_factory=dict)
    is_done: bool = False


class SpotChecks:
    """Asks from the event loop, on a connection of its own. A session or a thread would cost more than a prediction.

    The requests that wait together share a round trip. A caller joins only one that has not begun, so it sees all that
    was committed before it asked.
    """

    def __init__(self, context: Context) -> None:
        self._engine = context.database.reader
        self._connection: PoolProxiedConnection | None = None
        self._turn = asyncio.Lock()
        self._next_round = _Round()

    def text(self, query: Select[Any]) -> str:
        """The query's SQL with its values written in, for `ask`. Making it costs more than asking, so keep it."""
        return str(query.compile(self._engine, compile_kwargs={"literal_binds": True}))

    async def ask(self, query: str) -> str | None:
        """The text that the query selects. It is None if there is no row, or if the database does not answer."""
        if self._engine.dialect.name == "sqlite":
            return await self._ask_sqlite(query)
        own = self._next_round
        own.answers[query] = None
        async with self._turn:
            if own is self._next_round:
                self._next_round = _Round()
            if not own.is_done:  # also if the request that began it was cancelled
                own.answers |= await self._ask_postgres([*own.answers])
                own.is_done = True
        return own.answers[query]

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(*_FAILURES):
                connection.close()

    def _connect(self) -> Any:
        if self._connection is None:
            connection = self._engine.raw_connection()
            connection.detach()
            self._connection = connection
        return self._connection.dbapi_connection

    async def _ask_sqlite(self, query: str) -> str | None:
        """Once connected, ask without yielding, since SQLite's readers wait for no writer."""
        try:
            if self._connection is None:
                async with self._turn:
                    await asyncio.to_thread(self._connect)  # The pool may have none to spare.
            rows = self._connect().execute(query).fetchall()
        except _FAILURES:
            self.close()
            return None
        return rows[0][0] if rows else None

    async def _ask_postgres(self, queries: list[str]) -> Answers:
        # A connection from before the server's restart fails once.
        for _ in range(2 if self._connection else 1):
            try:
                driver = self._connect() if self._connection else await asyncio.to_thread(self._connect)
                return await _round_trip(driver.pgconn, queries)
            except BaseException as error:
                self.close()
                if not isinstance(error, _FAILURES):
                    raise
        return {}


async def _round_trip(connection: PGconn, queries: list[str]) -> Answers:
    """Send the queries as one message. If the server hangs, `failing_fast` cuts the connection, which ends the wait."""
    connection.send_query(";".join(queries).encode())
    while connection.flush():
        await asyncio.sleep(0.001)
    loop, socket, readable, values = asyncio.get_running_loop(), connection.socket, asyncio.Event(), list[str | None]()
    loop.add_reader(socket, readable.set)
    try:
        while True:
            while connection.is_busy():
                await readable.wait()
                readable.clear()
                connection.consume_input()
            if (result := connection.get_result()) is None:
                return dict(zip(queries, values, strict=True))
            if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
                raise psycopg.OperationalError(result.get_error_message())
            value = result.get_value(0, 0) if result.ntuples else None
            values.append(value.decode() if value else None)
    finally:
        loop.remove_reader(socket)
