"""Migrating what an older version stored, and refusing in words to go back to one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.core import schema
from app.core.context import Context
from app.core.settings import Settings
from tests.compatibility.record import STORED
from tests.support.deployment import Deployment


@pytest.mark.slow
@pytest.mark.parametrize("command", ["migrate", "worker"])
def test_database_of_a_later_version_is_refused_in_one_line(tmp_path: Path, command: str) -> None:
    schema.migrate(Context.open(Settings(data_dir=tmp_path, database_url=None, broker_url=None, storage_url=None)))
    with closing(sqlite3.connect(tmp_path / "boostyard.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    result = Deployment(tmp_path, {}).run(command, f"--data-dir={tmp_path}")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "later version" in line


@pytest.mark.parametrize(
    ("outcome", "gate"),
    [("promoted", "promoted"), ("rejected", "rejected"), ("pending", "pending"), ("failed", "pending"), (None, None)],
)
def test_stored_model_learns_what_its_run_decided(tmp_path: Path, outcome: str | None, gate: str | None) -> None:
    with closing(sqlite3.connect(tmp_path / "boostyard.db")) as database:
        database.executescript((STORED / "0.1.0/database.sql").read_text())
        if outcome:
            database.execute(
                "INSERT INTO runs (id, created_at, schedule_id, job, promotion, outcome, attempt, takeovers, pulled, "
                "job_id) SELECT 'run_1', s.created_at, s.id, s.job, s.promotion, ?, 1, 0, 0, models.job_id "
                "FROM schedules AS s, models",
                [outcome],
            )
            database.commit()
        schema.migrate(Context.open(Settings(data_dir=tmp_path, database_url=None, broker_url=None, storage_url=None)))
        assert database.execute("SELECT gate FROM models").fetchall() == [(gate,)]


@pytest.mark.parametrize(("status", "has_time"), [("running", 1), ("succeeded", None)])
def test_unfinished_job_with_a_time_column_goes_on_in_time_order(tmp_path: Path, status: str, has_time: object) -> None:
    with closing(sqlite3.connect(tmp_path / "boostyard.db")) as database:
        database.executescript((STORED / "0.1.0/database.sql").read_text())
        database.execute("UPDATE jobs SET status = ?, request = json_set(request, '$.time_column', 'joined')", [status])
        database.commit()
        schema.migrate(Context.open(Settings(data_dir=tmp_path, database_url=None, broker_url=None, storage_url=None)))
        assert database.execute("SELECT json_extract(request, '$.params.has_time') FROM jobs").fetchall() == [
            (has_time,)
        ]
