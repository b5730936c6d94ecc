"""Checking a job against its data, and queueing it."""

from sqlalchemy import select

from app.context import Context
from app.database import now
from app.datasets.tables import Dataset
from app.devices import Device
from app.errors import Conflict, NotFound
from app.idempotency import Idempotency
from app.ids import new_id
from app.jobs.lifecycle import queues_for
from app.jobs.request import JobCreate, open_plan, option_problems
from app.jobs.schemas import DryRun
from app.jobs.tables import Job
from app.versions import resolve
from app.workers.service import count_live
from gpu_core.errors import InvalidInput, Problem

_DEVICES: dict[str | None, Device | None] = {"CPU": "cpu", "GPU": "gpu", None: None}
_NO_GPU = Problem(
    "The job asks for a GPU, but no GPU worker is running. Start one with `boostyard worker` on a machine with "
    "CUDA, or leave `task_type` out: the CPU trains the same model.",
    "params.task_type",
)
_SCORED_ON_LEARN_ROWS = (
    "`eval_dataset` is the training dataset, so the eval metrics and early stopping cannot show overfitting."
)


def check(context: Context, request: JobCreate) -> DryRun:
    """Everything that can be known before training. InvalidInput lists all the problems found."""
    problems = request.unbuilt_problems(vars(request))
    datasets: dict[str, Dataset] = {}
    references = {"dataset": request.dataset, "eval_dataset": request.eval_dataset}
    absent = []
    with context.database.read() as session:
        if request.params.get("task_type") == "GPU" and not count_live(session, "gpu"):
            problems.append(_NO_GPU)
        for field, reference in references.items():
            try:
                if reference is not None:
                    datasets[field] = resolve(session, Dataset, reference)
            except NotFound as error:
                absent.append(Problem(str(error), field))
    if absent:
        raise InvalidInput(*absent, *problems, *option_problems(request.params))
    try:
        outline = _outline(context, request, datasets["dataset"], datasets.get("eval_dataset"))
    except InvalidInput as error:
        raise InvalidInput(*problems, *error.problems) from None
    if problems:
        raise InvalidInput(*problems)
    return outline


def submit(context: Context, request: JobCreate, key: str | None) -> Job:
    idempotency = Idempotency.of(key, lambda: vars(request))
    return idempotency.create_once(context.database, Job, lambda: _enqueue(context, request, idempotency))


def _outline(context: Context, request: JobCreate, dataset: Dataset, eval_dataset: Dataset | None) -> DryRun:
    eval_dataset_id = eval_dataset.id if eval_dataset else None
    warnings = [_SCORED_ON_LEARN_ROWS] if eval_dataset_id == dataset.id else []
    with open_plan(context.storage, request, dataset.id, eval_dataset_id) as plan:
        classes = list(plan.labels.classes) if plan.labels else None
        return DryRun(
            dataset_id=dataset.id,
            eval_dataset_id=eval_dataset_id,
            model_name=request.model_name or dataset.name,
            features=[column.name for column in plan.columns],
            classes=classes,
            positive_label=classes[1] if classes and len(classes) == 2 else None,
            learn_rows=len(plan.learn),
            eval_rows=0 if plan.eval is None else len(plan.eval),
            resolved_params=plan.options.as_params(),
            warnings=[*plan.warnings, *warnings],
        )


def _enqueue(context: Context, request: JobCreate, idempotency: Idempotency) -> Job:
    outline = check(context, request)
    job = Job(
        id=new_id("job"),
        request=request.model_dump(exclude_unset=True),
        dataset_id=outline.dataset_id,
        eval_dataset_id=outline.eval_dataset_id,
        model_name=outline.model_name,
        required_device=_DEVICES[outline.resolved_params.get("task_type")],
        resolved_params=outline.resolved_params,
        warnings=outline.warnings,
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
    )
    with context.database.write() as session:
        for dataset_id in filter(None, (job.dataset_id, job.eval_dataset_id)):
            # The lock holds a deletion off until this job is there to be seen.
            if not session.scalar(select(Dataset.id).filter_by(id=dataset_id).with_for_update(read=True)):
                raise Conflict(f"Dataset {dataset_id} was deleted while the job was being checked.")
        job.created_at = job.woken_at = now(session)
        session.add(job)
        queues = queues_for(session, job.required_device)
    context.queue.wake(queues)
    return job
