"""One-value queries that are cheap enough for every request, by which a process confirms what it holds in memory."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psycopg
from sqlalchemy import PoolProxiedConnection, Select
from sqlalchemy.exc import SQLAlchemyError

from app.core.context import Context

_FAILURES = (sqlite3.Error, psycopg.Error, SQLAlchemyError)


class SpotChecks:
    """Asks on a connection of its own, with no session and no transaction.

    SQLite's readers wait for nobody, so it is asked on the event loop. Postgres is asked on a thread, once for all the
    requests that wait together. A caller joins only a round that has not begun, so it sees all that was committed
    before it asked.
    """

    def __init__(self, context: Context) -> None:
        self._engine = context.database.reader
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        self._connection: PoolProxiedConnection | None = None
        self._thread = ThreadPoolExecutor(1, "spot-checks")
        self._turn = asyncio.Lock()
        self._next_round: dict[str, object] = {}

    def text(self, query: Select[Any]) -> str:
        """The query's SQL with its values written in, for `ask`. Making it costs more than asking, so keep it."""
        return str(query.compile(self._engine, compile_kwargs={"literal_binds": True}))

    async def ask(self, query: str) -> object:
        """The query's first value. It is None if there is no row, or if the database does not answer."""
        if self._is_sqlite:
            return self._answers([query]).get(query)
        answers = self._next_round
        answers[query] = None
        async with self._turn:
            if answers is self._next_round:
                self._next_round = {}
                answers |= await asyncio.get_running_loop().run_in_executor(self._thread, self._answers, [*answers])
        return answers[query]

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(*_FAILURES):
                connection.close()

    def _answers(self, queries: list[str]) -> dict[str, object]:
        # A connection from before the server's restart fails once.
        for _ in range(1 if self._connection is None else 2):
            try:
                driver = self._connect()
                return {query: row[0] for query in queries for row in driver.execute(query).fetchall()}
            except _FAILURES:
                self.close()
        return {}

    def _connect(self) -> Any:
        if self._connection is None:
            self._connection = self._engine.raw_connection()
            self._connection.detach()
            if not self._is_sqlite:
                self._connection.dbapi_connection.autocommit = True  # type: ignore[union-attr]
        return self._connection.dbapi_connection
