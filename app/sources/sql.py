"""The rows of a SQL query, with the database's own types."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from sqlalchemy import URL, CursorResult, Engine, NullPool, create_engine, make_url

from app.core.settings import SqlSource
from app.sources.buffer import Deadline, RowBuffer
from gpu_core.api.tables import OpenTable, ReadOptions, composed, refuse_repeated_names
from gpu_core.errors import InvalidInput, Problem

# A batch is Python objects at first, which take about ten times its bytes. The first is small: a row may be large.
_BYTES_PER_BATCH = 1 << 21
_FIRST_ROWS = 100
_MOST_ROWS = 20_000
_INTERRUPTS = {"psycopg": "cancel_safe", "pysqlite": "interrupt"}  # The method that stops a running query, by driver.
_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError)


def read_query(source: SqlSource, buffer: RowBuffer, deadline: Deadline) -> OpenTable:
    try:
        engine = _read_only_engine(make_url(source.url.get_secret_value()))
    except ValueError:  # Its message quotes the bad part, which in a mistyped URL may be the password.
        raise InvalidInput(Problem("Its `url` has a port or an option that is not valid.")) from None
    with engine.connect() as connection:
        deadline.check()
        driver = connection.connection.driver_connection
        deadline.interrupt = getattr(driver, _INTERRUPTS.get(engine.driver, ""), None)
        # `no_parameters` leaves a % or a colon in the query as it was written.
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        with streaming.exec_driver_sql(source.query) as result:
            for batch in _batches(result):
                buffer.add(batch)
    if not buffer.rows:
        raise InvalidInput(Problem("The query gave no rows."))
    return OpenTable("sql", ReadOptions(), buffer.schema, frozenset(), buffer.batches)


def _read_only_engine(url: URL) -> Engine:
    if url.get_driver_name() == "psycopg":
        from app.sources.postgres import postgres_engine  # A service on SQLite is spared loading the driver.

        return postgres_engine(url)
    if url.get_driver_name() == "pysqlite" and url.database:
        # Only a URI can ask for a mode, and the default one creates a file that is missing.
        uri = url.database if url.database.startswith("file:") else f"file:{quote(url.database)}"
        url = url.set(database=uri).update_query_dict({"uri": "true", "mode": "ro"})
    return create_engine(url, poolclass=NullPool)


def _batches(result: CursorResult[Any]) -> Iterator[pa.RecordBatch]:
    names = list(map(composed, result.keys()))
    refuse_repeated_names(names)
    size = _FIRST_ROWS
    while rows := result.fetchmany(size):
        batch = pa.record_batch(list(map(_column, names, zip(*rows, strict=True))), names)
        size = min(_MOST_ROWS, 1 + _BYTES_PER_BATCH * len(rows) // max(batch.nbytes, 1))
        yield batch


def _column(name: str, values: Sequence[Any]) -> pa.Array:
    with suppress(*_UNCONVERTIBLE):
        return pa.array(values, from_pandas=True)  # This makes NaN missing.
    try:  # Arrow's decimals have no infinity, and at most 76 digits.
        return pa.array([float(value) if isinstance(value, Decimal) else value for value in values], from_pandas=True)
    except _UNCONVERTIBLE as error:
        message = f"Column {name!r} holds values of mixed or unusual types; cast it in the query."
        raise InvalidInput(Problem(message, column=name)) from error
