"""`python -m tests.compatibility.record` stores what this version writes and answers, in `stored/VERSION`.

Run it for each release. A released version's folder is never recorded again.
"""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu_core import train
from tests.gpu_core.resuming import StopAfter
from tests.support.deployment import ROOT, Api, Deployment, Json, churn_csv, expect
from tests.support.servers import PATIENCE_SECONDS, eventually
from tests.support.weeks import add_schedule, begin_run, customers, ended

STORED = Path(__file__).parent / "stored"
KEY = "the-key-of-the-stored-databases"
JOB = {"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}
EVALUATION = {"dataset": "customers@2"}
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
    return [exchange(api, **request) for request in requests]


def retrain_and_serve(api: Api) -> list[Json]:
    """Append to a dataset, run a schedule that sets rows aside, and log and label what its model serves."""
    api.upload(customers(0, 1500), name="customers")
    schedule = add_schedule(api, "customers", paused=True)
    ended(api, begin_run(api, schedule))
    api.upload(customers(1500, 1800, "flipped"), name="customers", append="true")
    ended(api, begin_run(api, schedule))
    model = "/v1/models/customers"
    expect(200, api.put(f"{model}/monitor", json={"log": True, "id_column": "customer", "keep_days": 3650}))
    window = f"since={datetime.now(UTC):%Y-%m-%d}T00:00:00&until={datetime.now(UTC):%Y-%m-%d}T23:59:59"
    expect(200, api.post(f"{model}@champion/predict", content=customers(2000, 2100, without="churned")))
    eventually(lambda: api.get(f"{model}/monitor").json()["logged_rows"] == 100, "the rows are logged")
    api.post(f"{model}/labels", content=customers(2000, 2060)).raise_for_status()
    return [
        exchange(api, "/v1/datasets/customers@2/parts"),
        exchange(api, "/v1/datasets/customers@2/rows?after=1498&limit=4"),
        exchange(api, f"{schedule}/runs"),
        exchange(api, f"{schedule}/set-aside"),
        exchange(api, f"{model}/monitor?{window}", only=("rows", "logged_rows", "labelled_rows", "metrics")),
        exchange(api, f"{model}/monitor/compare?model=customers@1&{window}", only=("rows", "metrics")),
    ]


def calibrate_and_study(api: Api) -> list[Json]:
    """Make a tagged model with intervals, one with a threshold, and a study."""
    dataset = expect(200, api.get("/v1/datasets/customers@1"))
    api.train(dataset, "spend", model_name="spend", tags={"commit": "4f2a9c1"}, params=JOB["params"])
    expect(201, api.post("/v1/models/customers@1/threshold", json={"threshold": 0.3}))
    study = expect(202, api.post("/v1/studies", json={"kind": "cross_validation", "folds": 2, "job": JOB}))
    expect(200, api.get(f"/v1/studies/{study['id']}", params={"wait": PATIENCE_SECONDS}))
    rows = {"rows": [{"customer": 1, "age": 25, "plan": "basic", "spend": 12.5, "churned": "no"}]}
    return [
        exchange(api, "/v1/models/spend@1"),
        exchange(api, "/v1/models/spend@1/predict?interval=0.8&monitor=false", "POST", json=rows),
        exchange(api, "/v1/models/customers@2/predict?monitor=false", "POST", json=rows),
        exchange(api, "/v1/models/customers@1/evaluate", "POST", ("training_rows",), json=EVALUATION),
        exchange(api, f"/v1/studies/{study['id']}"),
        exchange(api, f"/v1/studies/{study['id']}/predictions?limit=3"),
        exchange(api, "/v1/audit?subject=customers@champion"),
    ]


def exchange(api: Api, url: str, method: str = "GET", only: tuple[str, ...] = (), **body: object) -> Json:
    """A request with its reply, or with `only` the members of it that depend on nothing but what is stored."""
    request = {"method": method, "url": url, **body}
    reply = expect(200, api.request(**request))
    reply.pop("revision", None)  # A schedule's is a digest of its fields, to which a later version may add.
    return {"request": request, "reply": {name: reply[name] for name in only or reply}}


def train_with_snapshot(file: Path, stop_after: int | None = None) -> str:
    """Train through the library, from the snapshot in `file` if there is one. Gives the model's fingerprint."""
    (table := file.with_name("churn.csv")).write_text(churn_csv(120))
    callbacks = [StopAfter(stop_after)] if stop_after else []
    return train(table, "churned", JOB["params"], snapshot_file=file, callbacks=callbacks).model.fingerprint


def record(destination: Path) -> None:
    with TemporaryDirectory() as folder:
        with Deployment(Path(folder), {"BOOSTYARD_ADMIN_KEY": KEY}) as deployment:
            api = sign_in(deployment.listen("serve", "--device=cpu"))
            exchanges = [*fill(api), *retrain_and_serve(api), *calibrate_and_study(api)]
            documents = {"exchanges.json": exchanges, "openapi.json": expect(200, api.get("/openapi.json"))}
        data = Path(folder, "boostyard-data")
        shutil.rmtree(destination, ignore_errors=True)
        shutil.copytree(data / "files", destination / "files", ignore=shutil.ignore_patterns("scratch"))
        with closing(sqlite3.connect(data / "boostyard.db")) as database:
            database.execute("DELETE FROM workers")  # They name the host.
            (destination / "database.sql").write_text("\n".join(database.iterdump()) + "\n")
        train_with_snapshot(Path(folder, "snapshot"), stop_after=3)
        shutil.copy(Path(folder, "snapshot"), destination)
        documents["resumed.json"] = {"fingerprint": train_with_snapshot(Path(folder, "uninterrupted"))}
    for name, document in documents.items():
        (destination / name).write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    record(STORED / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])
