"""Gives a job its cluster. Dask is imported only once a job has more than one shard."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from boostyard.pipeline.devices import Device
from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.training.errors import ClusterLost, ClusterUnavailable
from boostyard.pipeline.training.messages import Assignment, Notice, Placed, Send
from gpu_core.api.options import ResolvedOptions
from gpu_core.api.training import Cluster

_DEVICES: dict[str | None, Device] = {"CPU": "cpu", "GPU": "gpu"}


@contextmanager
def open_cluster(
    assignment: Assignment,
    request: JobCreate,
    options: ResolvedOptions,
    storage_url: str,
    send: Send,
) -> Iterator[Cluster | None]:
    """Open the job's cluster. None for one shard, which trains in this process."""
    if request.shards == 1:
        yield None
        return
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise ClusterUnavailable("`shards` above 1 needs Dask where the job trains: install boostyard[dask]")
    from workers.sharding.actor import ShardJob
    from workers.sharding.allocation import ShardRequirements
    from workers.sharding.cluster import DaskCluster
    from workers.sharding.local import local_cluster

    placement, device = assignment.placement, _DEVICES.get(options.task_type)
    with ExitStack() as stack:
        if not (address := placement.scheduler):
            device = device or assignment.device
            address = stack.enter_context(local_cluster(request.shards, device)).address
        job = ShardJob(placement, storage_url, assignment.request, assignment.inputs, options.as_params())
        try:
            cluster = stack.enter_context(
                DaskCluster(address, job, ShardRequirements(request.shards, device, options.thread_count), send)
            )
        except ClusterUnavailable as error:
            if placement.attempt == 1:
                raise
            raise ClusterLost(str(error)) from error  # The job has trees to lose, and the cluster may come back.
        send(Placed(cluster.device))
        if cluster.size < request.shards:
            send(
                Notice(
                    f"Attempt {placement.attempt} runs on {cluster.size} of the {request.shards} shards, since no more "
                    "Dask workers are left. The model is the same."
                )
            )
        yield cluster
