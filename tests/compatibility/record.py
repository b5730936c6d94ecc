"""`python -m tests.compatibility.record` stores what this version writes and answers, in `stored/VERSION`.

Run it for each release. A released version's folder is never recorded again.
"""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.deployment import ROOT, Api, Deployment, Json, churn_csv, expect

STORED = Path(__file__).parent / "stored"
KEY = "the-key-of-the-stored-databases"
JOB = {"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}
ROWS = [
    {"age": 25, "plan": "basic", "zip": "001", "joined": "2024-03-01"},
    {"age": 60, "plan": "plus", "zip": "041", "joined": "2024-11-20"},
    {"age": None, "plan": "unseen", "zip": None, "joined": None},
]


def sign_in(api: Api) -> Api:
    api.headers["Authorization"] = f"Bearer {KEY}"
    return api


def fill(api: Api) -> list[Json]:
    """Make a dataset, a job, a model, an alias and a schedule. Gives requests about them, each with its reply."""
    dataset = api.upload(churn_csv(120), name="churn")
    job = f"/v1/jobs/{api.train(dataset, params=JOB['params'])['id']}"
    api.put("/v1/models/churn/aliases/champion", json={"version": 1}).raise_for_status()
    schedule = {"name": "weekly", "cron": "0 3 * * 1", "job": JOB, "promotion": {"alias": "champion"}, "paused": True}
    expect(201, api.post("/v1/schedules", json=schedule))
    requests = [
        {"method": "GET", "url": "/v1/datasets/churn@1"},
        {"method": "GET", "url": "/v1/datasets/churn@1/rows?limit=3"},
        {"method": "GET", "url": job},
        {"method": "GET", "url": f"{job}/metrics"},
        {"method": "GET", "url": f"{job}/eval-predictions?limit=3"},
        {"method": "GET", "url": "/v1/models/churn@1"},
        {"method": "GET", "url": "/v1/models/churn/aliases/champion"},
        {"method": "GET", "url": "/v1/schedules/weekly"},
        {"method": "POST", "url": "/v1/models/churn@champion/predict?raw=true", "json": {"rows": ROWS}},
    ]
    return [{"request": request, "reply": expect(200, api.request(**request))} for request in requests]


def record(destination: Path) -> None:
    with TemporaryDirectory() as folder:
        with Deployment(Path(folder), {"BOOSTYARD_ADMIN_KEY": KEY}) as deployment:
            api = sign_in(deployment.listen("serve", "--device=cpu"))
            documents = {"exchanges.json": fill(api), "openapi.json": expect(200, api.get("/openapi.json"))}
        data = Path(folder, "boostyard-data")
        shutil.rmtree(destination, ignore_errors=True)
        shutil.copytree(data / "files", destination / "files", ignore=shutil.ignore_patterns("scratch"))
        with closing(sqlite3.connect(data / "boostyard.db")) as database:
            database.execute("DELETE FROM workers")  # They name the host.
            (destination / "database.sql").write_text("\n".join(database.iterdump()) + "\n")
    for name, document in documents.items():
        (destination / name).write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    record(STORED / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])
