"""Every change records the key or the schedule that made it."""

import json

import pytest

from boostyard import Client
from tests.compatibility.record import KEY, sign_in
from tests.support.deployment import Deployment, churn_csv, expect
from tests.support.servers import eventually


@pytest.fixture(scope="module")
def deployment(settings, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("audit"), settings() | {"BOOSTYARD_ADMIN_KEY": KEY}) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def service(deployment):
    return deployment.listen("serve", "--device=cpu")


def act_as(api, name, role="write"):
    key = expect(201, sign_in(api).post("/v1/keys", json={"role": role, "name": name}))
    api.headers["Authorization"] = f"Bearer {key['key']}"
    return key


def log(api, **query):
    return [(entry["actor"], entry["action"], entry["subject"]) for entry in api.items("/v1/audit", **query)][::-1]


@pytest.mark.slow
def test_changes_show_the_key_that_made_them(deployment, service):
    key = act_as(service, "uploader")
    dataset = service.upload(churn_csv(20_000), name="churn")
    act_as(service, "trainer")
    job = service.train(dataset)
    model = expect(200, service.get("/v1/models/churn"))
    assert [each["created_by"] for each in (dataset, job, model)] == ["key uploader", "key trainer", "key trainer"]
    unnamed = act_as(service, None)
    moved = expect(200, service.put("/v1/models/churn/aliases/live", json={"version": 1}))
    assert moved["history"][0]["moved_by"] == f"key {unnamed['id']}"

    act_as(service, "cleaner")
    expect(409, service.delete("/v1/models/churn@1"))
    for path in ("models/churn/aliases/live", "models/churn@1", f"jobs/{job['id']}", "datasets/churn@1"):
        expect(204, service.delete(f"/v1/{path}"))
    assert log(service) == [
        ("key uploader", "dataset.created", "churn@1"),
        ("key trainer", "job.submitted", job["id"]),
        (f"key {unnamed['id']}", "alias.moved", "churn@live"),
        ("key cleaner", "alias.removed", "churn@live"),
        ("key cleaner", "model.deleted", "churn@1"),
        ("key cleaner", "job.deleted", job["id"]),
        ("key cleaner", "dataset.deleted", "churn@1"),
    ]
    with Client(str(service.base_url), api_key=KEY) as client:
        assert [entry.actor_id for entry in client.audit(dataset["id"], "dataset.created")] == [key["id"]]
    printed = deployment.run("audit", "churn@live", f"--url={service.base_url}", BOOSTYARD_API_KEY=KEY).stdout
    assert "key cleaner" in printed and "key uploader" not in printed


@pytest.mark.slow
def test_run_acts_as_its_schedule_and_a_study_as_its_submitter(service):
    act_as(service, "planner")
    job = {"dataset": service.upload(churn_csv(1500), name="weeks")["name"], "target": "churned"}
    job["params"] = {"iterations": 20}
    expect(201, service.post("/v1/schedules", json={"name": "weekly", "cron": "0 3 * * 1", "job": job}))
    run = f"/v1/schedules/weekly/runs/{expect(202, service.post('/v1/schedules/weekly/run'))['id']}"
    eventually(lambda: service.get(run).json()["outcome"] == "promoted", "the run is promoted")
    assert service.get("/v1/models/weeks/aliases/champion").json()["history"][0]["moved_by"] == "schedule weekly"
    assert service.get("/v1/models/weeks").json()["created_by"] == "schedule weekly"
    assert [entry[:2] for entry in log(service, subject="weekly")] == [
        ("key planner", "schedule.created"),
        ("key planner", "schedule.run"),
    ]

    study = expect(202, service.post("/v1/studies", json={"kind": "tuning", "job": job, "trials": 2}))
    study = expect(200, service.get(f"/v1/studies/{study['id']}", params={"wait": 60}))
    assert service.get(f"/v1/models/{study['model_id']}").json()["created_by"] == study["created_by"] == "key planner"


@pytest.mark.slow
def test_key_changes_are_shown_to_an_admin_alone(deployment, service):
    made = json.loads(deployment.run("keys", "create", "--role=read", "--name=reader", "--json").stdout)
    assert made["created_by"] == "operator"
    service.headers["Authorization"] = f"Bearer {made['key']}"
    assert log(service, subject="reader") == []
    for _ in range(2):
        expect(204, sign_in(service).delete(f"/v1/keys/{made['id']}"))
    assert log(service, subject="reader") == [
        ("operator", "key.created", "reader"),
        ("key BOOSTYARD_ADMIN_KEY", "key.revoked", "reader"),
    ]
