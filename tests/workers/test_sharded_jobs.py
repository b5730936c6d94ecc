"""Jobs with `shards` in a real service: on a cluster of the job's own, and on a given scheduler."""

import dask
import psutil
import pytest

from tests.support.deployment import ENDLESS, Deployment, churn_csv, expect
from tests.support.interruptions import has_ended, result_of, resumable, trainer_of
from tests.support.servers import eventually
from workers.sharding.local import local_cluster

pytestmark = pytest.mark.slow

LEASE = {"BOOSTYARD_LEASE_SECONDS": "6"}
PARAMS = resumable(300, depth=2, boosting_type="Plain", max_ctr_complexity=1, leaf_estimation_iterations=1)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("own"), LEASE) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        dataset = api.upload(churn_csv(2000))
        yield api, dataset, result_of(api, api.submit(dataset, params=PARAMS))


def processes_of(api):
    """The training process, and its cluster's scheduler and workers."""
    trainer = trainer_of(api.workers()[0]["pid"])
    return trainer, sorted(trainer.children(), key=lambda process: "worker" in process.cmdline())


def with_a_snapshot(api, job):
    eventually(lambda: api.under_way(job)["progress"]["elapsed_seconds"] > 0.4, "the job has a snapshot")


def client_credentials():
    """The variables with which a Boostyard worker connects to the local cluster that this process has started."""
    settings = {"CA_FILE": "ca-file", "CLIENT__CERT": "client.cert", "CLIENT__KEY": "client.key"}
    return {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": dask.config.get(f"distributed.comm.tls.{key}")
        for name, key in settings.items()
    }


def cancel(api, job):
    expect(202, api.post(f"/v1/jobs/{job['id']}/cancel"))


@pytest.mark.parametrize(("fault", "warning"), [("kill", "was lost, perhaps"), ("suspend", "did not answer for 6 s")])
def test_a_job_that_loses_a_shard_resumes_to_the_same_model(own, fault, warning):
    api, dataset, expected = own
    job = api.submit(dataset, params=PARAMS, shards=2)
    with_a_snapshot(api, job)
    _, nodes = processes_of(api)
    getattr(nodes[-1], fault)()
    assert result_of(api, job) == expected
    job = api.job(job)
    assert job["attempt"] == 2
    assert job["resumed_from"] > 0
    assert any(warning in text for text in job["warnings"])
    assert all(map(has_ended, nodes))


def test_a_local_cluster_ends_with_its_training_process_even_if_frozen(own):
    api, dataset, _ = own
    job = api.under_way(api.submit(dataset, params=ENDLESS, shards=2))
    trainer, nodes = processes_of(api)
    assert len(nodes) == 3
    nodes[-1].suspend()
    trainer.kill()
    eventually(lambda: all(map(has_ended, nodes)), "the cluster has ended")

    eventually(lambda: api.job(job)["attempt"] == 2 and len(processes_of(api)[1]) == 3, "there is a new cluster")
    _, nodes = processes_of(api)
    cancel(api, job)
    eventually(lambda: all(map(has_ended, nodes)), "the cluster has ended")


def test_a_profile_shows_communication_apart_and_a_refit_uses_the_same_cluster(own):
    api, dataset, _ = own
    params = {"iterations": 5, "detailed_profile": True}
    jobs = [api.train(dataset, params=params, refit=True, shards=shards) for shards in (1, 2)]
    one, two = (expect(200, api.get(f"/v1/jobs/{job['id']}/profile")) for job in jobs)
    assert (one["round_trips"], one["bytes_exchanged"]) == (None, None)
    assert two["bytes_exchanged"] > two["round_trips"] >= 5
    assert "communication" in {stage["name"] for stage in two["stages"]} - {stage["name"] for stage in one["stages"]}
    assert result_of(api, jobs[0]) == result_of(api, jobs[1])


def test_a_given_cluster_is_freed_by_a_cancel_or_a_kill_and_a_job_goes_on_with_what_is_left(own, tmp_path):
    *_, expected = own
    with (
        local_cluster(3) as cluster,
        Deployment(
            tmp_path, LEASE | client_credentials() | {"BOOSTYARD_DASK_SCHEDULER": cluster.address}
        ) as deployment,
    ):
        api = deployment.listen("serve", "--device=cpu")
        dataset = api.upload(churn_csv(2000))

        # Each job needs every worker, so it grows a tree only once the one before has let go.
        job = api.under_way(api.submit(dataset, params=ENDLESS, shards=3))
        cancel(api, job)
        job = api.under_way(api.submit(dataset, params=ENDLESS, shards=3))
        trainer, nodes = processes_of(api)
        assert not nodes
        trainer.kill()
        cancel(api, job)

        job = api.submit(dataset, params=PARAMS, shards=3)
        with_a_snapshot(api, job)
        psutil.Process(cluster.workers[0].pid).kill()
        assert result_of(api, job) == expected
        job = api.job(job)
        assert job["resumed_from"] > 0
        assert any("runs on 2 of the 3 shards" in text for text in job["warnings"])

        # It is the Dask workers that need the GPUs, and not the one that coordinates them.
        error = api.outcome(api.submit(dataset, params={"task_type": "GPU"}, shards=2))["error"]
        assert error["code"] == "cluster_unavailable"
        assert "workers with a GPU, but found 0" in error["message"]
