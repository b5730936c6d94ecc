"""How a job gets its Dask workers, and what it is told when it cannot."""

import pickle
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue

import psutil
import pytest

from boostyard.pipeline.training.errors import ClusterError, ClusterLost, explain
from boostyard.pipeline.training.messages import Assignment, Crash, Failure, Notice
from gpu_core import IterationRecord
from gpu_core.cluster.connection import Call
from tests.gpu_core.seeded_tables import mixed_table
from tests.support.interruptions import freeze
from tests.support.servers import PATIENCE_SECONDS
from tests.support.shard_jobs import ignore, stored_job
from workers.kinds import train
from workers.sharding import allocation
from workers.sharding.allocation import ShardRequirements
from workers.sharding.cluster import DaskCluster

pytestmark = pytest.mark.slow


@pytest.fixture
def job(cluster, storage, monkeypatch):
    monkeypatch.setattr(allocation, "_JOINING_SECONDS", 0)
    return stored_job(storage, cluster.address, mixed_table("RMSE", 100), params={"iterations": 2, "task_type": "CPU"})


def placed(job, **changes):
    return replace(job, placement=replace(job.placement, **changes))


def shards_of(job, shards, send=ignore, device="cpu"):
    return DaskCluster(job.placement.scheduler, job, ShardRequirements(shards, device, -1), send)


def refusal(job, storage, shards):
    with pytest.raises(ClusterError) as caught:
        train(Assignment(job.request | {"shards": shards}, job.inputs, "cpu", "m", "r", job.placement), storage, ignore)
    assert "127.0.0.1" not in str(caught.value)
    return explain(caught.value)


class Nap:
    """A message that takes that long to unpickle."""

    def __reduce__(self):
        return time.sleep, (6,)


def test_too_few_workers_fail_a_first_attempt(job, storage):
    message = "The job has 4 shards and needs as many Dask workers, but found 3. Add workers, or lower `shards`."
    assert refusal(job, storage, 4) == Failure("cluster_unavailable", message)


def test_a_scheduler_that_never_answers_fails_a_first_attempt_and_crashes_a_later_one(job, storage):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        job = placed(job, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}", patience_seconds=1)
        first, later = refusal(job, storage, 2), refusal(placed(job, attempt=2), storage, 2)
    assert (type(first), first.code) == (Failure, "cluster_unavailable")
    assert "BOOSTYARD_DASK_SCHEDULER" in first.message
    assert (type(later), later.code) == (Crash, "cluster_lost")


@pytest.mark.parametrize("package", ["boostyard", "numpy", "numba"])
def test_another_version_is_named(job, storage, monkeypatch, package):
    real = allocation.get_versions(allocation._PACKAGES)["packages"]
    monkeypatch.setattr(allocation, "get_versions", lambda _: {"packages": real | {package: "0.0.1"}})
    failure = refusal(job, storage, 2)
    assert failure.code == "cluster_mismatch"
    assert f"{package} {real[package]} in place of 0.0.1" in failure.message


def test_another_build_of_the_same_version_is_refused(job, storage, monkeypatch):
    monkeypatch.setattr(allocation, "engine_digest", lambda: "other")
    assert "another build of boostyard" in refusal(job, storage, 2).message


def test_storage_that_the_workers_cannot_see_is_named_without_its_path(job, tmp_path):
    with (
        pytest.raises(ClusterError, match="cannot see the job's dataset") as caught,
        shards_of(replace(job, storage_url=str(tmp_path / "absent")), 2),
    ):
        pass
    assert explain(caught.value).code == "cluster_mismatch"
    assert str(tmp_path) not in str(caught.value)


def test_a_plug_in_that_the_workers_lack_is_named(job):
    job = replace(job, resolved_params={"loss_function": "OnlyHere"})
    with pytest.raises(ClusterError, match=r"lacks a plug-in.*OnlyHere") as caught, shards_of(job, 2):
        pass
    assert explain(caught.value).code == "cluster_mismatch"


def test_gpus_are_taken_unless_the_job_names_a_device(job):
    with shards_of(job, 2, device=None) as shards:
        assert shards.device == "gpu"


def test_a_job_waits_for_the_workers_that_another_holds_and_takes_none_meanwhile(job):
    news = SimpleQueue()

    def second():
        with shards_of(placed(job, job_id="second"), 2, news.put) as shards:
            return shards.size

    with ThreadPoolExecutor(1) as pool:
        with shards_of(job, 2):
            waiting = pool.submit(second)
            while not isinstance(message := news.get(timeout=PATIENCE_SECONDS), Notice):
                pass
            assert "had to wait" in message.warning
            with shards_of(placed(job, job_id="third"), 1):
                assert not waiting.done()
        assert waiting.result(PATIENCE_SECONDS) == 2


def test_a_later_attempt_takes_the_workers_of_one_that_has_not_let_go(job):
    with shards_of(job, 3) as earlier, shards_of(placed(job, attempt=2), 3) as later:
        assert later.size == 3
        with pytest.raises(ClusterLost):
            earlier.exchange({0: b""})


def test_a_step_may_outlast_the_patience_and_a_frozen_shard_may_not(job, cluster):
    with shards_of(placed(job, patience_seconds=3), 3) as shards:
        started = time.monotonic()
        assert len(shards.exchange({0: pickle.dumps(Nap())})) == 1
        assert time.monotonic() - started >= 6
        frozen = psutil.Process(cluster.workers[0].pid)
        freeze(frozen)
        try:
            with pytest.raises(ClusterLost, match=r"shard \d of 3 did not answer for 3 s"):
                shards.exchange(dict.fromkeys(range(3), b""))
            with shards_of(placed(job, patience_seconds=3, attempt=2), 3) as rest:
                assert rest.size == 2
        finally:
            frozen.resume()


def test_a_large_message_arrives_whole(job):
    with shards_of(job, 1) as shards:
        [reply] = shards.exchange({0: pickle.dumps(Call("host", "x" * 200_000, ()))})
    assert "x" * 200_000 in str(pickle.loads(reply).error)  # The error quotes the step that does not exist.


def test_a_frozen_scheduler_holds_up_neither_the_shards_nor_the_end(job, cluster):
    scheduler = psutil.Process(cluster.scheduler.pid)
    try:
        with shards_of(job, 2) as shards:
            freeze(scheduler)
            assert len(shards.exchange({0: b"", 1: b""})) == 2
    finally:
        scheduler.resume()


def test_a_local_cluster_listens_only_on_loopback(cluster):
    for process in (cluster.scheduler, *cluster.workers):
        assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}


def test_shards_that_wait_for_a_frozen_one_are_freed_for_the_next_job(job, cluster, storage):
    frozen = psutil.Process(cluster.workers[0].pid)

    def freeze_at_a_tree(message):
        if isinstance(message, IterationRecord):
            freeze(frozen)

    def on(shards, send, **placement):
        place = replace(job.placement, patience_seconds=3, **placement)
        return train(Assignment(job.request | {"shards": shards}, job.inputs, "cpu", "m", "r", place), storage, send)

    try:
        with pytest.raises(ClusterLost, match="did not answer for 3 s"):
            on(3, freeze_at_a_tree)
        assert on(2, ignore, job_id="next").stop_reason == "iterations"
    finally:
        frozen.resume()


def test_a_running_shard_listens_on_no_port_of_its_own(job, cluster):
    with shards_of(job, 3) as shards:
        shards.exchange(dict.fromkeys(range(3), b""))
        for worker in cluster.workers:
            assert [each.status for each in psutil.Process(worker.pid).net_connections()].count(psutil.CONN_LISTEN) == 1
