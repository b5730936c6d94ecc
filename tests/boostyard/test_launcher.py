import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.deployment import ROOT, Deployment


def modules_loaded_by(module: str) -> set[str]:
    script = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split())


def test_command_line_imports_nothing_heavy_until_it_runs() -> None:
    assert modules_loaded_by("boostyard.cli").isdisjoint({"numpy", "fastapi", "sqlalchemy", "celery"})


def test_training_process_knows_nothing_of_sql_or_http() -> None:
    assert modules_loaded_by("workers.trainer").isdisjoint({"sqlalchemy", "celery", "fastapi"})


@pytest.mark.parametrize(
    ("command", "settings", "advice"),
    [
        ("worker", {}, "boostyard migrate"),
        ("migrate", {"BOOSTYARD_STORAGE_URL": "s3://key:secret@bucket"}, "BOOSTYARD_STORAGE_URL"),
    ],
)
def test_wrong_set_up_ends_in_one_line(tmp_path: Path, command: str, settings: dict[str, str], advice: str) -> None:
    result = Deployment(tmp_path, settings).run(command)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert advice in line
    assert "secret" not in line


def test_taken_port_stops_serve_before_it_makes_anything(tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = Deployment(tmp_path, {}).run("serve", f"--port={taken.getsockname()[1]}")
    assert "--port" in result.stderr
    assert not list(tmp_path.iterdir())


def test_log_can_be_text_where_there_is_no_terminal(tmp_path: Path) -> None:
    result = Deployment(tmp_path, {"BOOSTYARD_LOG_FORMAT": "text"}).run("migrate")
    assert result.stderr.split(maxsplit=2)[1:] == ["INFO", "The database is up to date.\n"]


def test_a_projects_own_app_is_named_and_never_imported(tmp_path: Path) -> None:
    (tmp_path / "app.py").write_text("raise SystemExit('Imported.')")
    command = [sys.executable, "-m", "boostyard", "migrate"]
    result = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: {tmp_path / 'app.py'} hides the service's own `app`")
