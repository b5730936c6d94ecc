import io
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from boostyard.cli import main
from tests.support.command import Command, Result
from tests.support.deployment import Api, Deployment, churn_csv


@pytest.fixture
def boostyard(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Command:
    """Runs the command in this process, which loads the engine once, in a folder that holds churn.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BOOSTYARD_URL", raising=False)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer sets its own.
    Path("churn.csv").write_text(churn_csv())

    def run(*arguments: str, terminal: bool = False) -> Result:
        out, err = io.BytesIO(), io.StringIO()
        stdout = io.TextIOWrapper(out, "utf-8", write_through=True)
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ending:
            patch.setattr(stdout, "isatty", lambda: terminal)
            patch.setattr(sys, "argv", ["boostyard", *arguments])
            patch.setattr(sys, "stdout", stdout)
            patch.setattr(sys, "stderr", err)
            main()
        return Result(int(ending.value.code or 0), out.getvalue().decode(), err.getvalue())

    return run


@pytest.fixture(scope="module")
def api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    with Deployment(tmp_path_factory.mktemp("service"), {}) as deployment:
        yield deployment.listen("serve", "--device=cpu")
