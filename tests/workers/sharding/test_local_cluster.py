"""What a local cluster offers to other users of the machine: nothing."""

import os
import ssl
import sys
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, Security

from boostyard.pipeline.training.errors import ClusterLost
from tests.gpu_core.seeded_tables import mixed_table
from tests.support.shard_jobs import ignore, stored_job
from workers.sharding.allocation import ShardRequirements
from workers.sharding.cluster import DaskCluster
from workers.sharding.local import local_cluster

pytestmark = pytest.mark.slow


def connect(address, security=None):
    return Client(address, security=security, timeout=2 if security else 60, set_as_default=False)


class OtherCertificate(Security):
    """A client that trusts the cluster, so that it is the cluster that must refuse."""

    def get_connection_args(self, role):
        arguments = super().get_connection_args(role)
        arguments["ssl_context"].verify_mode = ssl.CERT_NONE
        return arguments


def test_only_a_client_with_the_clusters_own_certificate_is_admitted():
    with local_cluster(1):
        earlier = OtherCertificate()
    with local_cluster(1) as cluster:
        with pytest.raises(OSError):
            connect(cluster.address.replace("tls:", "tcp:"), Security(require_encryption=False))
        with pytest.raises(OSError):
            connect(cluster.address, earlier)
        with connect(cluster.address, OtherCertificate()) as client:
            assert list(client.run(os.getpid).values()) == [cluster.workers[0].pid]
            assert all(address.startswith("tls://127.0.0.1:") for address in client.nthreads())


def test_a_cluster_has_no_http_port_shows_no_key_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    before = dask.config.get("distributed.comm.tls.client.key")
    with local_cluster(1) as cluster, connect(cluster.address) as client:
        for node in (psutil.Process(each.pid) for each in (cluster.scheduler, *cluster.workers)):
            assert [each.status for each in node.net_connections()].count(psutil.CONN_LISTEN) == 1
            assert "PRIVATE KEY" not in f"{node.cmdline()} {node.environ()}"
        [imports_from] = client.run(lambda: sys.path).values()
        assert not any(Path(folder).is_relative_to(tmp_path) for folder in imports_from)
    assert list(tmp_path.iterdir()) == []
    assert dask.config.get("distributed.comm.tls.client.key") == before


def test_a_worker_that_is_shut_down_exits_although_it_holds_a_shard(storage):
    with local_cluster(1) as cluster:
        job = stored_job(storage, cluster.address, mixed_table("RMSE", 10))
        with DaskCluster(cluster.address, job, ShardRequirements(1, "cpu", 1), ignore) as shards:
            with connect(cluster.address) as client:
                client.shutdown()
            cluster.workers[0].wait(30)
            with pytest.raises(ClusterLost):
                shards.exchange({0: b""})
