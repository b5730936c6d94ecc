"""Reading, tagging, cancelling and deleting jobs."""

import json

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.core import audit, removals
from app.core.context import Context
from app.core.database import json_text
from app.core.errors import Conflict, NotFound
from app.core.paging import Page, PageRequest, newest_first
from app.core.tags import TagChanges
from app.datasets.tables import Dataset
from app.jobs import lifecycle
from app.jobs.schemas import EvalPrediction, EvalPredictions, JobRead, MetricRead, ProfileRead, Progress
from app.jobs.tables import UNFINISHED, Job, JobMetric, Status, count_live
from boostyard.pipeline.jobs.stored import attempt_folder, job_folder, read_eval_predictions
from boostyard.pipeline.names import looks_like_id
from gpu_core.api.planning import Fold


def get(context: Context, job_id: str) -> JobRead:
    with context.database.read() as session:
        return _present(session, find(session, job_id))


def list_jobs(
    context: Context,
    page: PageRequest,
    status: Status | None,
    dataset: str | None,
    search: str | None,
    in_study: bool | None = None,
    in_run: bool | None = None,
) -> Page[JobRead]:
    filters: list[ColumnElement[bool]] = [Job.status == status] if status else []
    if in_study is not None:
        filters.append(Job.study_id.is_not(None) if in_study else Job.study_id.is_(None))
    if in_run is not None:
        filters.append(Job.run_id.is_not(None) if in_run else Job.run_id.is_(None))
    if search:
        filters += Job.search_filters(search, Job.id, Job.model_name, json_text(Job.request, "target"))
    with context.database.read() as session:
        if dataset:
            # Not a subquery: Postgres must see the ids to know that they are rare, or it walks the whole history.
            stored = session.scalars(select(Dataset.id).filter_by(name=dataset))
            filters.append(Job.dataset_id.in_([*stored, *audit.deleted_datasets(session, dataset)]))
        jobs, cursor = newest_first(session, Job, page, *filters)
        return Page(items=[_present(session, job) for job in jobs], next=cursor)


def list_metrics(context: Context, job_id: str, after: int, limit: int) -> Page[MetricRead]:
    with context.database.read() as session:
        later = select(JobMetric).where(JobMetric.job_id == find(session, job_id).id, JobMetric.iteration > after)
        rows = session.scalars(later.order_by(JobMetric.iteration).limit(limit + 1)).all()
    items = [MetricRead.model_validate(row) for row in rows[:limit]]
    return Page(items=items, next=str(items[-1].iteration) if len(rows) > limit else None)


def list_eval_predictions(context: Context, job_id: str, after: int, limit: int) -> EvalPredictions:
    job = get(context, job_id)
    if job.status != "succeeded":
        raise Conflict(f"Job {job_id} is {job.status}; only a job that has succeeded has eval predictions.")
    folder = attempt_folder(job.id, job.attempt)
    try:
        table = read_eval_predictions(context.storage, folder, after, limit + 1)
    except FileNotFoundError:
        if job.study_id:
            raise NotFound(
                f"Of a study's jobs, only folds and a refit keep predictions, and {job_id} is neither."
            ) from None
        raise NotFound(f"Job {job_id} had no eval rows; give a job `eval_dataset` or `eval_fraction`.") from None
    items = [EvalPrediction(**row) for row in table.slice(0, limit).to_pylist()]
    cursor = str(items[-1].row) if table.num_rows > limit else None
    return EvalPredictions(items=items, next=cursor, classes=json.loads(table.schema.metadata[b"classes"]))


def get_profile(context: Context, job_id: str) -> ProfileRead:
    with context.database.read() as session:
        job = find(session, job_id)
    if not job.is_profiled:
        raise NotFound(f"Job {job_id} did not ask for a profile; submit one with `params.detailed_profile` true.")
    if job.status != "succeeded":
        raise Conflict(f"Job {job_id} is {job.status}; only a job that has succeeded has a profile.")
    if job.profile is None:
        raise NotFound(f"Job {job_id} continues a baseline, and has no profile. The baseline's job has one.")
    return ProfileRead.model_validate(job.profile)


def change_tags(context: Context, job_id: str, changes: TagChanges) -> JobRead:
    with context.database.write() as session:
        session.refresh(job := find(session, job_id), with_for_update=True)
        job.change_tags(changes)
        audit.record(session, "job.tagged", job.id)
        return _present(session, job)


def cancel(context: Context, job_id: str) -> JobRead:
    """Cancel the job at once. Its worker finds that out at its next write, and kills the training process."""
    with context.database.write(urgent=True) as session:
        job = find(session, job_id)
        if lifecycle.cancel(session, job.id):
            audit.record(session, "job.cancelled", job.id)
        session.refresh(job)
        if job.status != "cancelled":
            raise Conflict(f"Job {job_id} has already {job.status}; only a queued or running job can be cancelled.")
        return _present(session, job)


def delete(context: Context, job_id: str) -> None:
    with removals.deleting(context) as session:
        job = find(session, job_id)
        if job.status in UNFINISHED:
            raise Conflict(f"Job {job_id} is {job.status}; cancel it before deleting it.")
        if job.study_id:
            raise Conflict(f"Job {job_id} is a part of study {job.study_id}; deleting the study deletes its jobs.")
        session.delete(job)
        removals.add(session, job_folder(job.id))
        audit.record(session, "job.deleted", job.id)


def find(session: Session, job_id: str) -> Job:
    if looks_like_id(job_id) and (job := session.get(Job, job_id)):
        return job
    raise NotFound(f"There is no job {job_id!r}.")


def _present(session: Session, job: Job) -> JobRead:
    progress = Progress(
        iteration=job.finished_trees,
        iterations=job.most_trees,
        elapsed_seconds=job.elapsed_seconds,
        remaining_seconds=job.remaining_seconds,
        remaining_is_upper_bound=job.may_stop_early,
    )
    fold = job.part and job.part.get("fold")
    derived = {"progress": progress, "target": job.request["target"], "fold": fold and Fold(*fold)._asdict()}
    if job.status == "queued" and job.required_device == "gpu" and not count_live(session, "gpu"):
        derived["warnings"] = [*job.warnings, "No GPU worker is running. The job waits for one."]
    return JobRead.model_validate(vars(job) | derived)
