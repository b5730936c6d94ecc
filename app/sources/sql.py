"""The rows of a SQL query, with the database's own types."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from sqlalchemy import NullPool, create_engine

from app.sources.config import SqlSource
from app.sources.deadline import Deadline
from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.accents import composed
from gpu_core.tables.formats.grid import refuse_repeated_names
from gpu_core.tables.options import ReadOptions
from gpu_core.tables.table import OpenTable

_ROWS_PER_BATCH = 20_000  # Only this many rows are Python objects at once.
_INTERRUPTS = {"psycopg": "cancel_safe", "pysqlite": "interrupt"}  # The method that stops a running query, by driver.


def read_query(source: SqlSource, deadline: Deadline) -> OpenTable:
    try:
        engine = create_engine(source.url.get_secret_value(), poolclass=NullPool)
    except ValueError:  # Its message quotes the bad part, which in a mistyped URL may be the password.
        raise InvalidInput(Problem("Its `url` has a port or an option that is not valid.")) from None
    with engine.connect() as connection:
        deadline.check()
        driver = connection.connection.driver_connection
        deadline.interrupt = getattr(driver, _INTERRUPTS.get(engine.driver, ""), None)
        # `no_parameters` leaves a % or a colon in the query as it was written.
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        with streaming.exec_driver_sql(source.query) as result:
            names = list(map(composed, result.keys()))
            refuse_repeated_names(names)
            batches = []
            for rows in result.partitions(_ROWS_PER_BATCH):
                deadline.check()
                batches.append(_table(names, rows))
    if not batches:
        raise InvalidInput(Problem("The query gave no rows."))
    table = pa.concat_tables(batches, promote_options="permissive")
    return OpenTable("sql", ReadOptions(), table.schema, frozenset(), lambda: iter(table.to_batches()))


def _table(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    columns = {}
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        try:
            columns[name] = pa.array(values)
        except (pa.ArrowException, OverflowError) as error:
            message = f"Column {name!r} holds values of mixed or unusual types; cast it in the query."
            raise InvalidInput(Problem(message, column=name)) from error
    return pa.table(columns)
