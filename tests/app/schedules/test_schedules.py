"""Creating, changing and deleting schedules."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.deployment import ENDLESS, Api, Json, expect, new_name
from tests.support.servers import eventually
from tests.support.weeks import add_schedule, begin_run, customers, ended, schedule_body


@pytest.fixture
def name(api: Api) -> str:
    """Of a new dataset."""
    return str(api.upload(customers(0, 400), name=new_name())["name"])


def refused_fields(api: Api, body: Json) -> set[str]:
    return {error["field"] for error in expect(422, api.post("/v1/schedules", json=body))["errors"]}


def test_schedule_says_when_it_runs_next_unless_it_is_paused(api: Api, name: str) -> None:
    path = add_schedule(api, name, cron="0 3 1 1 *", timezone="Asia/Tokyo")
    schedule = expect(200, api.get(f"/v1/schedules/{name}"))
    assert schedule in api.items("/v1/schedules")
    tick = datetime.fromisoformat(schedule["next_run_at"])
    assert tick > datetime.now(UTC)
    assert f"{tick.astimezone(ZoneInfo('Asia/Tokyo')):%m-%d %H:%M}" == "01-01 03:00"

    api.upload(customers(0, 400, without="churned"), name=name)  # Broken data does not stand in the way.
    assert expect(200, api.patch(path, json={"paused": True})) == schedule | {"paused": True, "next_run_at": None}
    assert expect(200, api.patch(path, json={"paused": False})) == schedule
    expect(409, api.post("/v1/schedules", json=schedule_body(name, {"dataset": f"{name}@1"})))


def test_schedule_is_checked_like_a_job_with_every_problem_named(api: Api, name: str) -> None:
    body = schedule_body(name, {"taget": 1}, cron="0 3 * *", timezone="../Berlin", promotion={"min_rows": 1})
    assert refused_fields(api, body) == {"job.taget", "cron", "timezone", "promotion.min_rows"}
    body = schedule_body(name, {"params": {"depth": 99}}, source="nowhere", promotion={"dataset": "nothing"})
    assert refused_fields(api, body) == {"job.params.depth", "source", "promotion.dataset"}
    body = schedule_body(name, {"eval_fraction": 0}, promotion={"metric": "RMSE"})
    assert refused_fields(api, body) == {"job.eval_fraction", "promotion.metric"}
    narrow = api.upload(customers(0, 100, without="age"), name=new_name())
    assert refused_fields(api, schedule_body(name, promotion={"dataset": narrow["id"]})) == {"promotion.dataset"}


def test_patch_changes_only_what_it_names_and_is_checked(api: Api, name: str) -> None:
    path = add_schedule(api, name, promotion={"alias": "live"})
    before = expect(200, api.get(path))
    after = expect(200, api.patch(path, json={"promotion": {"min_gain": 0.1}, "job": {"refit": True}}))
    changed = {"promotion": before["promotion"] | {"min_gain": 0.1}, "job": before["job"] | {"refit": True}}
    assert after == before | changed | {"revision": after["revision"]}
    for wrong in ({"job": {"target": "absent"}}, {"cron": None}, {"pased": True}, {"job": None}):
        expect(422, api.patch(path, json=wrong))
    assert expect(200, api.get(path)) == after


def test_patch_that_expects_an_older_revision_is_refused(api: Api, name: str) -> None:
    path = add_schedule(api, name)
    read = {"expected_revision": expect(200, api.get(path))["revision"]}
    expect(200, api.patch(path, json={"paused": True}))
    first = expect(200, api.patch(path, json=read | {"keep_versions": 3}))
    assert "changed since it was read" in expect(409, api.patch(path, json=read | {"keep_versions": 5}))["detail"]
    assert expect(200, api.get(path)) == first
    expect(200, api.patch(path, json={"expected_revision": first["revision"], "keep_versions": 5}))


def test_schedule_holds_the_last_version_of_its_dataset_until_it_is_deleted(api: Api, name: str) -> None:
    path = add_schedule(api, name)
    api.upload(customers(0, 500, "flipped"), name=name)
    expect(204, api.delete(f"/v1/datasets/{name}@2"))
    assert name in expect(409, api.delete(f"/v1/datasets/{name}@1"))["detail"]
    expect(204, api.delete(path))
    expect(404, api.get(path))
    expect(204, api.delete(f"/v1/datasets/{name}@1"))


def test_pending_run_blocks_another_and_ends_with_its_job_or_schedule(api: Api, name: str) -> None:
    path = add_schedule(api, name, {"params": ENDLESS})

    def job_of(run: str) -> Json:
        return {"id": eventually(lambda: expect(200, api.get(run))["job_id"], "the run has a job")}

    run = begin_run(api, path)
    assert "still pending" in expect(409, api.post(f"{path}/run"))["detail"]
    job = job_of(run)
    expect(202, api.post(f"/v1/jobs/{job['id']}/cancel"))
    assert ended(api, run).items() >= {"outcome": "failed", "reason": "The job was cancelled."}.items()

    job = job_of(begin_run(api, path))
    expect(204, api.delete(path))
    assert api.job(job)["status"] == "cancelled"


def test_run_sent_again_with_its_key_is_the_same_run(api: Api, name: str) -> None:
    path, key = add_schedule(api, name), {"Idempotency-Key": new_name()}
    with ThreadPoolExecutor(3) as pool:
        (run_id,) = set(pool.map(lambda _: expect(202, api.post(f"{path}/run", headers=key))["id"], range(3)))
    run = ended(api, f"{path}/runs/{run_id}")
    assert expect(202, api.post(f"/v1/schedules/{name}/run", headers=key)) == run
    assert api.items(f"{path}/runs") == [run]
    other = add_schedule(api, api.upload(customers(0, 400), name=new_name())["name"])
    expect(409, api.post(f"{other}/run", headers=key))
