"""Checking a job against its data and the service's capacity, and queueing it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core import audit
from app.core.context import Context
from app.core.database import Resource, now
from app.core.errors import Conflict, NotFound, TooMany
from app.core.idempotency import Idempotency
from app.core.limits import Limits
from app.core.machine import Device
from app.core.names import new_id
from app.core.versions import resolve
from app.datasets.tables import Dataset
from app.jobs.lifecycle import queues_for
from app.jobs.planning import open_plan, refits
from app.jobs.request import JobCreate, JobInputs, option_problems
from app.jobs.schemas import DryRun
from app.jobs.tables import Job, Worker, count_live
from app.models.tables import ModelVersion
from gpu_core.api.planning import Fold, Plan, least_host_bytes
from gpu_core.api.tables import Mask
from gpu_core.errors import InvalidInput, Problem
from gpu_core.machine import write_size

_DEVICES: dict[str | None, Device | None] = {"CPU": "cpu", "GPU": "gpu", None: None}
_NO_GPU = Problem(
    "The job asks for a GPU, but no GPU worker is running. Start one with `boostyard worker` on a machine with "
    "CUDA, or leave `task_type` out: the CPU trains the same model.",
    "params.task_type",
)
_SCORED_ON_LEARN_ROWS = (
    "`eval_dataset` is the training dataset, so the eval metrics and early stopping cannot show overfitting."
)

_SHARD_PROCESS_BYTES = 100 << 20  # Less than its libraries and kernels take.


def check(
    context: Context,
    request: JobCreate,
    fold: Fold | None = None,
    *,
    may_wait: bool = False,
    left_out: Mask | None = None,
) -> DryRun:
    """Check all that can be known before training. InvalidInput lists all the problems found.

    A job that `may_wait` is not refused for the lack of a GPU worker. It will not use the rows that `left_out` marks.
    """
    problems: list[Problem] = []
    references: dict[str, Any] = {
        "dataset": Dataset,
        "eval_dataset": Dataset,
        "init_model": ModelVersion,
        "pairs_dataset": Dataset,
    }
    found: dict[str, Any] = {}
    absent = []
    with context.database.read() as session:
        wants_gpu = request.params.get("task_type") == "GPU" and not runs_on_given_cluster(context, request)
        if wants_gpu and not may_wait and not count_live(session, "gpu"):
            problems.append(_NO_GPU)
        for field, table in references.items():
            try:
                if (reference := getattr(request, field)) is not None:
                    found[field] = resolve(session, table, reference)
            except NotFound as error:
                absent.append(Problem(str(error), field))
    if absent:
        raise InvalidInput(*absent, *problems, *option_problems(request.params))
    inputs = JobInputs._make(found[field].id if field in found else None for field in references)
    try:
        outline = _outline(context, request, inputs, request.model_name or found["dataset"].name, fold, left_out)
    except InvalidInput as error:
        raise InvalidInput(*problems, *error.problems) from None
    if problems:
        raise InvalidInput(*problems)
    return outline


def submit(context: Context, request: JobCreate, key: str | None) -> Job:
    """Check and queue the job of a request, once for each idempotency key."""
    idempotency = Idempotency.of(key, request.model_dump)
    return idempotency.create_once(context.database, Job, lambda: _enqueue(context, request, idempotency))


def _outline(
    context: Context, request: JobCreate, inputs: JobInputs, model_name: str, fold: Fold | None, left_out: Mask | None
) -> DryRun:
    warnings = [_SCORED_ON_LEARN_ROWS] if inputs.eval_dataset_id == inputs.dataset_id else []
    with open_plan(context.storage, request, inputs, fold, left_out) as plan:
        if problems := list(size_problems(context, request, plan)):
            raise InvalidInput(*problems)
        classes = list(plan.labels.classes) if plan.labels else None
        return DryRun(
            **inputs._asdict(),
            model_name=model_name,
            features=[column.name for column in plan.columns],
            output=plan.options.loss.output,
            classes=classes,
            positive_label=classes[1] if classes and len(classes) == 2 else None,
            learn_rows=len(plan.learn),
            eval_rows=0 if plan.eval is None else len(plan.eval),
            refit=fold is None and refits(request, plan),
            resolved_params=plan.params,
            members=len(plan.recipe.members) if plan.recipe else 1,
            warnings=[*plan.warnings, *warnings],
        )


def prepare(
    context: Context,
    request: JobCreate,
    fold: Fold | None = None,
    *,
    may_wait: bool = False,
    left_out: Mask | None = None,
) -> Job:
    """Check the request, and make its job's row, which `submitting` can then store."""
    outline = check(context, request, fold, may_wait=may_wait, left_out=left_out)
    task_type = None if runs_on_given_cluster(context, request) else outline.resolved_params.get("task_type")
    job = Job(
        id=new_id("job"),
        request=request.model_dump(exclude_unset=True),
        dataset_id=outline.dataset_id,
        eval_dataset_id=outline.eval_dataset_id,
        pairs_dataset_id=outline.pairs_dataset_id,
        init_model_id=outline.init_model_id,
        model_name=outline.model_name,
        required_device=_DEVICES[task_type],
        resolved_params=outline.resolved_params,
        warnings=outline.warnings,
    )
    job.set_tags(request.tags, request.description)
    return job


@contextmanager
def submitting(context: Context) -> Iterator[tuple[Session, Callable[[Job], None]]]:
    """The transaction in which every job is queued, whether for a request, a study or a schedule.

    It gives the session, and a function that stores a prepared job. After the commit it sends a wake-up for each job,
    so that idle workers share them.
    """
    queues: list[Device] = []

    def add_job(job: Job) -> None:
        lock_inputs(session, job)
        job.created_at = job.woken_at = now(session)
        if job.error:  # A trial that was refused as it was made.
            job.finished_at = job.created_at
        session.add(job)
        if not job.study_id:  # A study has one entry for all its jobs.
            audit.record(session, "job.submitted", job.id)
        queues.extend(queues_for(session, job.required_device))

    with context.database.write() as session:
        yield session, add_job
    context.queue.wake(queues)


def lock_inputs(session: Session, job: Job | DryRun) -> None:
    """Lock the job's datasets and model, which holds a deletion off until the caller's new rows can be seen."""
    inputs: list[tuple[type[Resource], str | None]] = [
        (Dataset, job.dataset_id),
        (Dataset, job.eval_dataset_id),
        (Dataset, job.pairs_dataset_id),
        (ModelVersion, job.init_model_id),
    ]
    for table, needed in inputs:
        if needed and not session.scalar(select(table.id).filter_by(id=needed).with_for_update(read=True)):
            raise Conflict(f"{needed} was deleted while the job was being checked.")


def _enqueue(context: Context, request: JobCreate, idempotency: Idempotency) -> Job:
    # Before the data is read, so that the refusal is quick, and again because others have submitted meanwhile.
    with context.database.read() as session:
        check_queue(session, context.settings)
    job = prepare(context, request)
    job.idempotency_key, job.request_digest = idempotency.key, idempotency.digest
    with submitting(context) as (session, add_job):
        check_queue(session, context.settings)
        add_job(job)
    return job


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
    """Whether the job's shards run on the operator's Dask cluster.

    Any worker can then coordinate the job, whatever its own device and memory.
    """
    return request.shards > 1 and context.settings.dask_scheduler is not None


def _memory_problems(context: Context, request: JobCreate, plan: Plan) -> Iterator[Problem]:
    """A problem if no running worker has the memory for the job. With none running, nothing can be known."""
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
