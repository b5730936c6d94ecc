"""Thirty jobs on Postgres and Redis, while every part of the service is killed, frozen or restarted."""

import random
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.deployment import Deployment, Json, churn_csv, expect
from tests.support.interruptions import result_of, resumable
from tests.support.receiver import receiving
from tests.support.servers import eventually, free_port, postgres_cluster, redis_server

JOBS = 30
SEED = 6
LEASE_SECONDS = 6


class Cluster(ExitStack):
    """An API and two workers. Each fault strikes while a job runs, and leaves the cluster whole again."""

    def start(self, folder: Path, **settings: str) -> None:
        self._run_postgres, self._redis_port = self.enter_context(postgres_cluster()), free_port()
        self._postgres, self._redis = self.enter_context(ExitStack()), self.enter_context(ExitStack())
        self.database_url = f"{self._postgres.enter_context(self._run_postgres())}/postgres"
        broker_url = self._redis.enter_context(redis_server(self._redis_port))
        urls = {"BOOSTYARD_DATABASE_URL": self.database_url, "BOOSTYARD_BROKER_URL": broker_url}
        self._deployment = self.enter_context(Deployment(folder, urls | settings))
        assert self._deployment.run("migrate").returncode == 0
        self.api = self._deployment.listen("api")
        for _ in range(2):
            self._add_worker()

    def query(self, sql: str, *values: object) -> list[tuple]:
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(sql, values).fetchall()

    def running(self, job: Json) -> psutil.Process:
        """The job's worker, once the job has a snapshot."""
        sql = "SELECT pid, status FROM jobs LEFT JOIN workers ON workers.id = worker_id WHERE jobs.id = %s"
        [(pid, status)] = eventually(
            lambda: self.query(f"{sql} AND (pid > 0 AND snapshots IS NOT NULL OR finished_at IS NOT NULL)", job["id"]),
            "the job has a snapshot",
        )
        assert status == "running"
        return psutil.Process(pid)

    def kill_trainer(self, job: Json) -> None:
        for trainer in self.running(job).children():
            with suppress(psutil.NoSuchProcess):
                trainer.kill()

    def kill_worker(self, job: Json) -> None:
        self.running(job).kill()
        self._add_worker()

    def stop_worker(self, job: Json) -> None:
        self.running(job).terminate()
        self._add_worker()

    def freeze_worker(self, job: Json) -> None:
        """Its trainer carries on, and so stores a model that must never be recorded."""
        worker = self.running(job)
        attempt = self.api.job(job)["attempt"]
        worker.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: self.api.job(job)["attempt"] > attempt, "the other worker has taken the job")
        finally:
            worker.send_signal(signal.SIGCONT)

    def kill_api(self, job: Json) -> None:
        self.running(job)
        self._deployment.server.kill()
        self.api = self._deployment.listen("api")

    def restart_redis(self, job: Json) -> None:
        self.running(job)
        self._redis.close()
        time.sleep(1)
        self._redis.enter_context(redis_server(self._redis_port))

    def restart_postgres(self, job: Json) -> None:
        """For longer than a lease."""
        self.running(job)
        self._postgres.close()
        time.sleep(LEASE_SECONDS + 1)
        self._postgres.enter_context(self._run_postgres())
        eventually(lambda: self.api.get("/v1/jobs").is_success, "the API has its database again")

    def _add_worker(self) -> None:
        self._deployment.start("worker", "--device=cpu")


@pytest.mark.slow
def test_every_job_ends_once_with_the_result_of_an_undisturbed_run(tmp_path: Path) -> None:
    chance = random.Random(SEED)
    # Some seconds on a fast machine, so that it outlasts the wait for its fault.
    long = resumable(10_000, depth=3, permutation_count=16)
    short = [resumable(40, boosting_type=kind, random_seed=1) for kind in ("Plain", "Ordered")]
    with receiving() as receiver, Cluster() as cluster:
        cluster.start(tmp_path, BOOSTYARD_WEBHOOK_HOSTS=receiver.host, BOOSTYARD_LEASE_SECONDS=str(LEASE_SECONDS))
        dataset = cluster.api.upload(churn_csv())
        undisturbed = [(params, cluster.api.submit(dataset, params=params)) for params in (long, *short)]
        expected = [(params, result_of(cluster.api, job)) for params, job in undisturbed]
        webhook = expect(201, cluster.api.post("/v1/webhooks", json={"url": receiver.url}))

        submitted = []

        def submit(params: Json, result: object) -> Json:
            job = cluster.api.submit(dataset, params=params, model_name="disturbed")
            submitted.append((job, result))
            return job

        losing: list[Callable[[Json], None]] = [
            cluster.kill_trainer, cluster.kill_trainer, cluster.kill_worker, cluster.stop_worker, cluster.freeze_worker
        ]  # fmt: skip
        faults = [*losing, cluster.kill_api, cluster.restart_redis, cluster.restart_postgres]
        chance.shuffle(faults)
        struck = []
        for fault in faults:
            for _ in range(2):
                submit(*chance.choice(expected[1:]))
            job = submit(*expected[0])
            fault(job)
            struck.append((fault, job))
        while len(submitted) < JOBS:
            submit(*chance.choice(expected[1:]))

        api = cluster.api
        for job, result in submitted:
            assert result_of(api, job) == result
        for fault, job in struck:
            assert fault not in losing or api.job(job)["resumed_from"], fault
        ids = sorted(job["id"] for job, _ in submitted)
        models = cluster.query("SELECT job_id FROM models WHERE name = 'disturbed'")
        assert sorted(job_id for (job_id,) in models) == ids
        events = [delivery["event"] for delivery in api.items(f"/v1/webhooks/{webhook['id']}/deliveries")]
        assert sorted((event["data"]["id"], event["type"]) for event in events) == [(id, "job.succeeded") for id in ids]
