"""No job stays "running" or "queued" for ever, whatever happens to the processes around it."""

import signal
from collections.abc import Iterator
from pathlib import Path

import psutil
import pytest

from tests.support.deployment import ENDLESS, Api, Deployment, Json, churn_csv, expect
from tests.support.interruptions import SHORT_LEASE, has_ended, trainer_of
from tests.support.servers import FreshSettings, eventually, free_port, redis_server


@pytest.fixture
def deployment(settings: FreshSettings, tmp_path: Path) -> Iterator[Deployment]:
    # No lease runs out, so only the worker that `serve` starts next can free a killed one's job.
    with Deployment(tmp_path, settings() | {"BOOSTYARD_LEASE_SECONDS": "600"}) as deployment:
        yield deployment


@pytest.mark.slow
def test_job_whose_trainer_keeps_dying_fails_with_the_reason(api: Api, churn: Json) -> None:
    job = api.submit(churn, params=ENDLESS | {"snapshot_interval": 10_000})
    [worker] = api.workers()
    for attempt in (1, 2, 3):
        api.under_way(job, attempt)
        trainer_of(worker["pid"]).kill()
    job = api.outcome(job)
    assert (job["status"], job["attempt"], job["error"]["code"]) == ("failed", 3, "crashed")
    assert "killed" in job["error"]["message"]


@pytest.mark.slow
def test_job_outlives_a_killed_worker_and_a_stopped_service(deployment: Deployment) -> None:
    api = deployment.listen("serve", "--device=cpu")
    job = api.under_way(api.submit(api.upload(churn_csv()), params=ENDLESS))
    [worker] = api.workers()
    trainer = trainer_of(worker["pid"])
    psutil.Process(worker["pid"]).kill()
    eventually(lambda: has_ended(trainer), "the trainer has died with its worker")
    job = api.under_way(job, attempt=2)
    assert "its worker was killed" in job["warnings"][-1]
    first_metrics = expect(200, api.get(f"/v1/jobs/{job['id']}/metrics"))["items"]
    assert [metric["iteration"] for metric in first_metrics] == list(range(len(first_metrics)))

    processes = psutil.Process(deployment.server.pid).children(recursive=True)
    deployment.server.send_signal(signal.SIGTERM)
    assert deployment.server.wait() == 0
    assert all(map(has_ended, processes))
    api = deployment.listen("api")
    waiting = api.job(job)
    assert (waiting["status"], waiting["warnings"], api.workers()) == ("queued", job["warnings"], [])


@pytest.mark.slow
def test_job_that_cannot_be_trained_fails_and_says_why(deployment: Deployment) -> None:
    assert deployment.run("migrate").returncode == 0
    api = deployment.listen("api")
    job = api.submit(api.upload(churn_csv()))
    [table] = deployment.folder.rglob("table.parquet")
    assert table.with_name("original").read_text() == churn_csv()
    table.unlink()
    deployment.add_worker(api)
    error = api.outcome(job)["error"]
    assert "FileNotFoundError" in error["message"]
    assert str(deployment.folder) not in error["message"]


@pytest.mark.slow
def test_job_accepted_while_redis_is_down_runs_when_it_is_back(server_settings: FreshSettings, tmp_path: Path) -> None:
    port = free_port()
    settings = server_settings() | SHORT_LEASE | {"BOOSTYARD_BROKER_URL": f"redis://127.0.0.1:{port}"}
    with Deployment(tmp_path, settings) as deployment:
        with redis_server(port):
            api = deployment.listen("serve", "--device=cpu")
            dataset = api.upload(churn_csv())
            api.train(dataset)
        assert "broker" in expect(503, api.get("/readyz"))["detail"]
        job = api.submit(dataset)
        with redis_server(port):
            assert api.outcome(job)["status"] == "succeeded"
