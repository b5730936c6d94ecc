"""The commands in docs/operations.md, as written there, move a running service to an empty place."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.compatibility.record import JOB, KEY, fill, sign_in
from tests.service import conftest
from tests.service.deployment import ROOT, Deployment, expect


def follow(heading: str, folder: Path, settings: dict[str, str]) -> None:
    section = (ROOT / "docs/operations.md").read_text().partition(f"### {heading}\n")[2]
    on_sqlite, on_postgres = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]
    script = on_postgres if settings else on_sqlite
    subprocess.run(["bash", "-euc", script], cwd=folder, env=os.environ | settings, check=True)


@pytest.mark.slow
def test_restored_backup_answers_as_before_and_runs_the_job_that_was_waiting(
    settings: conftest.Settings, tmp_path: Path
) -> None:
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    with Deployment(old, (urls := settings()) | {"BOOSTYARD_ADMIN_KEY": KEY}) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = sign_in(deployment.listen("api"))
        worker = deployment.add_worker(api)
        exchanges = fill(api)
        worker.terminate()
        worker.wait()
        waiting = expect(202, api.post("/v1/jobs", json=JOB))
        follow("Back up", old, urls)
    shutil.copytree(old / "backup", new / "backup")
    shutil.rmtree(old)

    follow("Restore", new, urls := settings())
    with Deployment(new, urls) as deployment:
        api = sign_in(deployment.listen("serve", "--device=cpu"))
        for exchange in exchanges:
            assert expect(200, api.request(**exchange["request"])) == exchange["reply"]
        assert api.outcome(waiting)["status"] == "succeeded"
        first, second = (expect(200, api.get(f"/v1/models/churn@{version}")) for version in (1, 2))
        assert first["fingerprint"] == second["fingerprint"]
