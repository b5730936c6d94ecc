"""Planning a job and opening its device or its cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from boostyard.pipeline.jobs.planning import open_plan
from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.jobs.stored import load_selection
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.job import Training
from boostyard.pipeline.training.messages import Assignment, Send
from boostyard.pipeline.training.snapshots import SnapshotKeeper
from gpu_core.api.options import ResolvedOptions
from gpu_core.api.training import Cluster, open_backend

# It is also given the storage's URL.
OpenCluster = Callable[[Assignment, JobCreate, ResolvedOptions, str, Send], AbstractContextManager[Cluster | None]]


@contextmanager
def open_training(
    assignment: Assignment,
    storage: Storage,
    send: Send,
    open_cluster: OpenCluster | None,
    keeper: SnapshotKeeper | None = None,
) -> Iterator[Training]:
    """Make the job ready to train. Several shards need `open_cluster`. Without a `keeper`, no snapshots are saved."""
    request, spec = JobCreate.model_validate(assignment.request), assignment.study_spec
    assert open_cluster or request.shards == 1
    set_aside, compared = (
        load_selection(storage, assignment.row_selection) if assignment.row_selection else (None, None)
    )
    with (
        open_plan(storage, request, assignment.inputs, spec.fold if spec else None, set_aside) as plan,
        open_cluster(assignment, request, plan.options, storage.url, send)
        if open_cluster
        else nullcontext() as cluster,
    ):
        backend = open_backend("cpu" if cluster else assignment.device, plan.options.thread_count)
        yield Training(assignment, request, plan, compared, storage, backend, cluster, send, keeper)
