"""Whether the service can take a job: room in the queue, and a worker with the memory for it."""

from collections.abc import Iterator

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.database import now
from app.core.errors import TooMany
from app.core.limits import Limits
from app.jobs.request import JobCreate
from app.jobs.tables import Job, Worker
from gpu_core.api.planning import Plan, least_host_bytes
from gpu_core.errors import Problem
from gpu_core.machine import write_size

_SHARD_PROCESS_BYTES = 100 << 20  # Less than its libraries and kernels take.


def check_queue(session: Session, limits: Limits, adding: int = 1) -> None:
    if session.scalars(select(func.count()).where(Job.status == "queued")).one() + adding > limits.max_queued_jobs:
        if adding > 1:
            raise TooMany(f"{adding} more jobs would put the queue over {limits.stated('max_queued_jobs')}.")
        raise TooMany(f"The queue is at {limits.stated('max_queued_jobs')}. Wait for a job to start, or cancel one.")


def size_problems(context: Context, request: JobCreate, plan: Plan) -> Iterator[Problem]:
    limits = context.settings
    if plan.labels and (count := len(plan.labels.classes)) > limits.max_classes:
        message = f"The target {plan.roles.target!r} has {count:,} classes, over {limits.stated('max_classes')}."
        yield Problem(f"{message} Merge the rare ones.", "target", plan.roles.targets[0])
    if request.shards > limits.max_shards:
        yield Problem(f"{request.shards:,} shards are over {limits.stated('max_shards')}.", "shards")
    elif not runs_on_given_cluster(context, request):  # What a Dask worker has is not known here.
        yield from _memory_problems(context, request, plan)


def runs_on_given_cluster(context: Context, request: JobCreate) -> bool:
    """Any worker can then coordinate the job, whatever its own device and memory."""
    return request.shards > 1 and context.settings.dask_scheduler is not None


def _memory_problems(context: Context, request: JobCreate, plan: Plan) -> Iterator[Problem]:
    """With no worker running, nothing can be known."""
    with context.database.read() as session:
        live = select(Worker.device, Worker.memory_bytes).where(Worker.lease_expires_at > now(session))
        workers = session.execute(live.distinct()).all()
    timed = request.time_limit_seconds is not None
    processes = request.shards * _SHARD_PROCESS_BYTES if request.shards > 1 else 0
    sizes = [
        (memory, processes + least_host_bytes(plan, on_gpu=device == "gpu", may_stop_early=timed))
        for device, memory in workers
        if plan.options.task_type in (None, device.upper())
    ]
    if sizes and all(needed > memory for memory, needed in sizes):
        memory, needed = max(sizes)
        yield Problem(
            f"Training needs at least {write_size(needed)} of memory, but the largest running worker has "
            f"{write_size(memory)}. Lower `depth` or `iterations`, use Plain boosting, train on fewer rows or "
            f"classes{', use fewer shards' if processes else ''}, or start a larger worker.",
            "params",
        )
