import time
from contextlib import closing

import psycopg
from sqlalchemy import text

from app.core.context import Context
from app.core.database import end_stalled_writes
from app.core.settings import Settings
from tests.support.servers import eventually


def test_rows_locked_by_a_process_frozen_inside_a_statement_are_freed(server_settings, tmp_path):
    url = server_settings()["BOOSTYARD_DATABASE_URL"]
    database = Context.open(Settings(data_dir=tmp_path, database_url=url)).database
    with database.write() as session:
        session.execute(text("CREATE TABLE things AS SELECT 1 AS id UNION SELECT 2"))

    def free():
        with database.write() as session:
            return session.scalars(text("SELECT id FROM things ORDER BY id FOR UPDATE SKIP LOCKED")).all()

    with closing(psycopg.connect(url, application_name="boostyard")) as ours, closing(psycopg.connect(url)) as other:
        other.execute("SELECT * FROM things WHERE id = 2 FOR UPDATE")
        ours.execute("SELECT * FROM things WHERE id = 1 FOR UPDATE")
        # A batch that is sent and never ended, as when its process is stopped.
        ours.pgconn.enter_pipeline_mode()
        ours.pgconn.send_query_params(b"SET LOCAL idle_in_transaction_session_timeout = 100", None)
        ours.pgconn.send_flush_request()
        ours.pgconn.flush()
        time.sleep(0.5)
        assert free() == []
        with database.write() as session:
            end_stalled_writes(session, seconds=0.1)
        assert eventually(free, "a row is free") == [1]
    database.engine.dispose()
