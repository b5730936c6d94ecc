"""An interrupted job goes on from its last snapshot, and ends as if nothing had happened."""

import errno
import os
import signal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from sqlalchemy import select, update

from app.core import schema
from app.core.context import Context
from app.core.settings import Settings
from app.jobs.lifecycle import Sweeper
from app.jobs.tables import Job
from boostyard import Client
from boostyard.pipeline.jobs.stored import read_snapshots
from boostyard.pipeline.training.errors import explain
from boostyard.pipeline.training.messages import Crash, Saved
from tests.app.core.test_database import LONG_AGO, add_job
from tests.support.deployment import ENDLESS, Api, Deployment, Json, churn_csv, expect
from tests.support.interruptions import has_ended, result_of, resumable, trainer_of
from tests.support.servers import PATIENCE_SECONDS, eventually, free_port
from workers.job_store import JobStore

LONG = resumable(13_000, depth=3, permutation_count=16)  # On a fast machine too, it outlasts two interruptions.


@pytest.fixture
def context(tmp_path: Path) -> Context:
    context = Context.open(Settings(data_dir=tmp_path))
    schema.migrate(context)
    return context


@pytest.fixture
def deployment(tmp_path: Path) -> Iterator[Deployment]:
    """Its lease outlasts any test, so nothing here can be the work of a sweep."""
    with Deployment(tmp_path, {"BOOSTYARD_LEASE_SECONDS": "10000"}) as deployment:
        yield deployment


def snapshots_in(deployment: Deployment) -> list[Path]:
    """Oldest first."""
    return sorted(deployment.folder.rglob("snapshot"), key=lambda path: [*map(int, path.parent.name.split("-"))])


def wait_for_snapshot(deployment: Deployment, attempt: int, number: int = 1) -> None:
    """One is saved only after the one before it is in the database."""

    def saved() -> bool:
        folders = deployment.folder.glob(f"boostyard-data/files/jobs/*/snapshots/{attempt}-*")
        return any(int(folder.name.split("-")[1]) >= number for folder in folders)

    eventually(saved, "a snapshot is recorded")


def test_time_limit_keeps_the_best_model_so_far(api: Api, churn: Json) -> None:
    with Client(str(api.base_url)) as client:
        queued = client.submit(client.dataset(churn["id"]), "churned", params=ENDLESS, time_limit_seconds=0.2)
    assert queued.resumed_from is None
    job = api.outcome({"id": queued.id})
    model = expect(200, api.get(f"/v1/models/{job['model_id']}"))
    assert job["stop_reason"] == "time_limit"
    assert model["tree_count"] == job["best_iteration"] + 1 <= job["progress"]["iteration"] < ENDLESS["iterations"]
    assert api.train(churn, time_limit_seconds=10_000)["stop_reason"] == "iterations"


def test_the_refit_of_a_default_job_keeps_to_its_time_limit(api: Api, churn: Json) -> None:
    job = api.train(churn, params={"thread_count": 1}, time_limit_seconds=1e-9)
    model = expect(200, api.get(f"/v1/models/{job['model_id']}"))
    assert (job["stop_reason"], model["refit"], model["tree_count"]) == ("time_limit", True, 1)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (MemoryError(), "out_of_memory"),
        (type("OutOfMemoryError", (MemoryError,), {"__module__": "cupy.cuda.memory"})(), "gpu_out_of_memory"),
        (OSError(errno.ENOSPC, "No space left on device", "/srv/files"), "disk_full"),
        (OSError(errno.EIO, "Input/output error", "/srv/files"), "storage_unavailable"),
        (FileNotFoundError(errno.ENOENT, "No such file", "/srv/files"), "internal_error"),
    ],
)
def test_each_kind_of_failure_has_its_code_and_names_no_path(error: Exception, code: str) -> None:
    outcome = explain(error)
    assert outcome.code == code
    assert "/srv" not in repr(outcome)


@pytest.mark.parametrize("text", ["", "Unable to allocate 135. MiB"])
def test_failed_allocation_says_what_to_change(text: str) -> None:
    outcome = repr(explain(MemoryError(text)))
    assert text in outcome and "a lower depth" in outcome


def test_leases_count_only_once_the_database_has_answered_for_a_whole_one(context: Context) -> None:
    add_job(context)
    assert JobStore(context, "cpu").claim()
    with context.database.write() as session:
        session.execute(update(Job).values(lease_expires_at=LONG_AGO))
    moment = 0.0
    sweeper = Sweeper(context, lambda: moment)
    for moment, status in ((0.0, "running"), (29.0, "running"), (30.0, "queued")):
        sweeper.sweep()
        with context.database.read() as session:
            assert session.scalar(select(Job.status)) == status, moment


def test_snapshots_that_were_stored_with_a_refit_flag_have_pass_numbers() -> None:
    stored = [{"folder": "any", "refit": refit, "trees": 3, "elapsed_seconds": 1.0} for refit in (False, True)]
    assert [saved["pass_number"] for saved in read_snapshots(stored)] == [0, 1]


def test_job_that_saves_a_snapshot_between_crashes_never_fails(context: Context) -> None:
    add_job(context)
    store = JobStore(context, "cpu")
    for trees in range(5):
        job = store.claim()
        assert job and job.resumed_from == (trees or None)
        saved = Saved(({"folder": "any", "pass_number": 0, "trees": trees + 1, "elapsed_seconds": 1.0},))
        store.requeue(job, [saved], Crash("it was killed"))


@pytest.mark.slow
def test_job_outlives_kills_of_its_trainer_and_of_the_whole_service(deployment: Deployment) -> None:
    api = deployment.listen("serve", "--device=cpu")
    assert "another `boostyard serve`" in deployment.run("serve", f"--port={free_port()}").stderr
    dataset = api.upload(churn_csv())
    job = api.submit(dataset, params=LONG, refit=True)
    wait_for_snapshot(deployment, attempt=1)
    trainer_of(api.workers()[0]["pid"]).kill()
    wait_for_snapshot(deployment, attempt=2)
    first_resumption = api.job(job)["resumed_from"]
    server = psutil.Process(deployment.server.pid)
    everything = [server, *server.children(recursive=True)]
    for sent in (signal.SIGSTOP, signal.SIGKILL):  # So that none sees another die.
        for process in everything:
            process.send_signal(sent)
    eventually(lambda: all(map(has_ended, everything)), "all have ended")

    api = deployment.listen("serve", "--device=cpu")
    job = api.outcome(job)
    assert job["attempt"] == 3
    assert 0 < first_resumption < job["resumed_from"]
    assert result_of(api, job) == result_of(api, api.submit(dataset, params=LONG, refit=True))
    eventually(lambda: not snapshots_in(deployment), "the snapshots are removed")


@pytest.mark.slow
def test_sigterm_saves_the_last_tree_and_a_damaged_snapshot_falls_back(deployment: Deployment) -> None:
    assert deployment.run("migrate").returncode == 0
    api = deployment.listen("api")
    dataset = api.upload(churn_csv())
    job = api.submit(dataset, params=LONG | {"snapshot_interval": 10_000})
    stops = []

    def has_new_tree() -> bool:
        return api.job(job)["progress"]["iteration"] > max(stops, default=0)

    for attempt in (1, 2):
        worker = deployment.add_worker(api)
        eventually(has_new_tree, "a new tree has grown")
        worker.terminate()
        assert worker.wait() == 0
        job = api.job(job)
        assert (job["status"], job["attempt"], job["warnings"]) == ("queued", attempt, [])
        stops.append(job["progress"]["iteration"])
    assert job["resumed_from"] == stops[0] < stops[1]

    newest = snapshots_in(deployment)[-1]
    newest.write_bytes(newest.read_bytes()[:-100])
    deployment.add_worker(api)
    job = api.outcome(job)
    [warning] = job["warnings"]
    assert f"snapshot at tree {stops[1]}" in warning and "damaged" in warning
    assert job["resumed_from"] == stops[0]
    assert result_of(api, job) == result_of(api, api.submit(dataset, params=LONG))


@pytest.mark.slow
def test_frozen_trainer_is_killed_when_it_stalls_or_its_job_is_cancelled(deployment: Deployment) -> None:
    assert deployment.run("migrate").returncode == 0
    api = deployment.listen("api")
    worker = deployment.add_worker(api)
    dataset = api.upload(churn_csv())
    job = api.under_way(api.submit(dataset, params=ENDLESS))
    trainer = trainer_of(worker.pid)
    trainer.suspend()
    assert api.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    eventually(lambda: has_ended(trainer), "the trainer is killed")
    worker.terminate()
    worker.wait()

    worker = deployment.add_worker(api, BOOSTYARD_STALL_SECONDS="1")
    trainer_of(worker.pid).suspend()
    job = api.submit(dataset, params=ENDLESS)

    def failed() -> Json | None:
        for child in psutil.Process(worker.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "workers.trainer" in child.cmdline():  # One that is stopped before its exec blocks its parent.
                    child.suspend()
        return api.job(job)["error"]

    error = eventually(failed, "the job has failed")
    worker.terminate()
    assert error["code"] == "hung"
    assert "no progress for 1 s" in error["message"]


@pytest.mark.slow
def test_worker_stops_whichever_of_its_threads_takes_the_signal(deployment: Deployment) -> None:
    assert deployment.run("migrate").returncode == 0
    api = deployment.listen("api")
    worker = deployment.add_worker(api)
    api.train(api.upload(churn_csv()))
    # Linux offers a signal to the thread that it names first. Some libraries' threads block it, and pass it on.
    others = (thread.id for thread in psutil.Process(worker.pid).threads() if thread.id != worker.pid)
    takes_signals = "SigBlk:\t" + "0" * 16
    os.kill(next(tid for tid in others if takes_signals in Path(f"/proc/{tid}/status").read_text()), signal.SIGTERM)
    assert worker.wait(PATIENCE_SECONDS) == 0
