"""The commands in docs/how-to/backup.md, as written there, move a running service to an empty place."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.compatibility.record import JOB, KEY, exchange, fill, sign_in
from tests.support.deployment import ROOT, Deployment, churn_csv, expect
from tests.support.servers import FreshSettings


def follow(heading: str, folder: Path, settings: dict[str, str]) -> None:
    section = (ROOT / "docs/how-to/backup.md").read_text().partition(f"### {heading}\n")[2]
    on_sqlite, on_postgres = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]
    script = on_postgres if settings else on_sqlite
    subprocess.run(["bash", "-euc", script], cwd=folder, env=os.environ | settings, check=True)


@pytest.mark.slow
def test_restored_backup_answers_as_before_and_runs_the_job_that_was_waiting(
    settings: FreshSettings, tmp_path: Path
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
        for before in exchanges:
            assert exchange(api, **before["request"]) == before
        assert api.outcome(waiting)["status"] == "succeeded"
        first, second = (expect(200, api.get(f"/v1/models/churn@{version}")) for version in (1, 2))
        assert first["fingerprint"] == second["fingerprint"]


@pytest.mark.slow
def test_older_database_alone_loses_no_file_and_brings_back_no_key(tmp_path: Path) -> None:
    data = tmp_path / "boostyard-data"
    with Deployment(tmp_path, {"BOOSTYARD_ADMIN_KEY": KEY}) as deployment:
        api = sign_in(deployment.listen("serve", "--device=cpu"))
        first = api.upload(churn_csv(), name="churn")
        key = expect(201, api.post("/v1/keys", json={"role": "read"}))
        follow("Back up", tmp_path, {})
        newer = api.upload(churn_csv(50), name="churn", append="true")
        job = api.train(newer)
        expect(204, api.delete(f"/v1/keys/{key['id']}"))
    assert data.stat().st_mode & 0o077 == 0
    for file in data.glob("boostyard.db*"):
        file.unlink()
    shutil.copy(tmp_path / "backup/boostyard.db", data)

    with Deployment(tmp_path, {}) as deployment:
        api = sign_in(deployment.listen("api"))
        expect(401, api.get("/v1/datasets", headers={"Authorization": f"Bearer {key['key']}"}))
        dataset, model = f"datasets/{newer['id']}", f"models/{job['model_id']}"
        listed = json.loads(deployment.run("orphans", "list", "--json").stdout)
        assert {dataset, model} <= {orphan["folder"] for orphan in listed}
        file = (data / "files" / model / "model.boostyard").read_bytes()
        expect(201, api.post("/v1/models?name=churn", content=file))

        refused = deployment.run("orphans", "remove", model, f"datasets/{first['id']}")
        assert "not orphans: datasets/" in refused.stderr
        assert (data / "files" / model).exists()
        assert deployment.run("orphans", "remove", model).stdout == f"Removed {model}.\n"
        assert dataset in deployment.run("orphans", "remove", "--all").stdout
        assert "No orphans." in deployment.run("orphans", "list").stderr
        expect(200, api.post("/v1/models/churn/predict", json={"dataset": "churn"}))
