"""A long history of jobs costs listing, claiming and sweeping no work. Work is counted by the database, not timed."""

from collections.abc import Callable
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from app.core import schema
from app.core.context import Context
from app.core.settings import Settings
from benchmarks.history import fill, operations
from tests.support.servers import FreshSettings

FINISHED = 5000


def statements_of(operation: Callable[[], object]) -> list[tuple]:
    seen = []

    def note(connection, cursor, statement, parameters, *_) -> None:
        if " jobs" in statement:
            seen.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        operation()
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    return seen


def work_of(engine: Engine, statement: str, parameters: object) -> float:
    """Rows that Postgres looked at, or steps of SQLite's virtual machine, of which a row takes at least three."""

    def rows(node: dict) -> float:
        own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        return own + sum(map(rows, node.get("Plans", ())))

    with engine.connect() as connection:
        if engine.dialect.name == "postgresql":
            [plan] = connection.exec_driver_sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters).scalar()
            return rows(plan["Plan"])
        steps, sqlite = [], connection.connection.driver_connection
        sqlite.set_progress_handler(lambda: steps.append(1), 1)
        sqlite.execute(statement, parameters).fetchall()
        sqlite.set_progress_handler(None, 1)
        return len(steps) / 3


@pytest.mark.slow
def test_no_operation_reads_the_whole_history(settings: FreshSettings, tmp_path: Path) -> None:
    context = Context.open(Settings(data_dir=tmp_path, database_url=settings().get("BOOSTYARD_DATABASE_URL")))
    schema.migrate(context)
    fill(context, FINISHED, queued=20)
    engine = context.database.engine
    work = {
        name: sum(work_of(engine, *statement) for statement in statements_of(operation))
        for name, operation in operations(context).items()
    }
    engine.dispose()
    assert {name: amount for name, amount in work.items() if not 0 < amount < FINISHED / 2} == {}
