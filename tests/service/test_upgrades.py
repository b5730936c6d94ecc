"""Going back to an older version is refused in words."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app import schema
from app.context import Context
from app.settings import Settings
from tests.service.deployment import Deployment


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
