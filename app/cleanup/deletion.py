"""Deleting datasets and models. Only this module asks what still needs one: an alias, a job, a study or a schedule."""

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from app.core import audit, removals
from app.core.context import Context
from app.core.errors import Conflict
from app.core.versions import Versioned, is_exact, lock_name, newest_version, resolve
from app.datasets import folders
from app.datasets.tables import Dataset
from app.jobs.tables import Job
from app.models import aliases
from app.models.cache import KnownReferences
from app.models.stored import model_folder
from app.models.tables import ModelVersion
from app.monitoring import monitors
from app.schedules.tables import Run, Schedule
from app.studies.tables import Study
from gpu_core.errors import InvalidInput, Problem

_STUDY_INPUTS = ("dataset", "eval_dataset", "pairs_dataset", "init_model")


def delete_dataset(context: Context, reference: str) -> None:
    """Delete one version. Raises Conflict if an unfinished job or study, or a schedule, needs it."""
    with removals.deleting(context) as session:
        dataset = resolve(session, Dataset, reference)
        _require_exact(reference, dataset)
        lock_name(session, Dataset, dataset.name)  # Or an append could borrow a folder that is about to go.
        # Deleting first waits for the lock of a submission in progress, whose job the next query then sees.
        session.delete(dataset)
        session.flush()
        reads_it = or_(
            *(column == dataset.id for column in (Job.dataset_id, Job.eval_dataset_id, Job.pairs_dataset_id))
        )
        if study_id := _study_needing(session, dataset.id):
            raise Conflict(f"Study {study_id} needs dataset {reference}; wait for the study to end, or cancel it.")
        if job_id := session.scalar(select(Job.id).where(Job.unfinished(), reads_it).limit(1)):
            raise Conflict(f"Job {job_id} needs dataset {reference}; wait for the job to end, or cancel it.")
        if schedules := _schedules_needing(session, dataset):
            names = ", ".join(map(repr, schedules))
            raise Conflict(f"Dataset {reference} is needed by schedule {names}; change or delete that first.")
        folders.release(session, dataset)
        audit.record(session, "dataset.deleted", dataset.id, dataset.reference)


def delete_model(context: Context, reference: str) -> None:
    """Delete one version. Raises Conflict if an alias, a schedule, or an unfinished job or study needs it."""
    with removals.deleting(context) as session:
        model = resolve(session, ModelVersion, reference)
        _require_exact(reference, model)
        lock_name(session, ModelVersion, model.name)
        title = model.reference
        if held := aliases.holding(session, [model.id])[model.id]:
            raise Conflict(f"Model {title} is held by an alias; move or remove it first: {', '.join(held)}.")
        if schedules := _schedules_continuing(session, model):
            names = ", ".join(map(repr, schedules))
            raise Conflict(f"Model {title} is the `init_model` of schedule {names}; change or delete that first.")
        # Deleting first waits for the lock of a submission in progress, whose job the next query then sees.
        session.execute(delete(ModelVersion).filter_by(id=model.id))
        continuing = select(Job.id).where(Job.unfinished(), Job.init_model_id == model.id)
        if job_id := session.scalar(continuing.limit(1)):
            raise Conflict(f"Job {job_id} continues model {title}; wait for the job to end, or cancel it.")
        if study_id := _study_needing(session, model.id):
            raise Conflict(f"Study {study_id} continues model {title}; wait for the study to end, or cancel it.")
        removals.add(session, model_folder(model.id))
        if newest_version(session, ModelVersion, model.name) is None:
            monitors.remove(session, model.name)
        audit.record(session, "model.deleted", model.id, title)
    context.shared(KnownReferences).refresh(model.name)


def _schedules_needing(session: Session, dataset: Dataset) -> list[str]:
    """The names of the schedules that name this version or are running on it.

    One that follows a name holds only the last version left, so that a spoiled week can be deleted.
    """
    references = {dataset.id, dataset.reference}
    if not session.scalar(select(Dataset.id).where(Dataset.name == dataset.name, Dataset.id != dataset.id).limit(1)):
        references |= {dataset.name, f"{dataset.name}@latest"}
    reads_it = or_(Run.dataset_id == dataset.id, Run.judged_dataset_id == dataset.id)
    running = set(session.scalars(select(Run.schedule_id).where(Run.outcome == "pending", reads_it)))
    return [
        schedule.name
        for schedule in session.scalars(select(Schedule).order_by(Schedule.name))
        if schedule.id in running or not references.isdisjoint(_references(schedule))
    ]


def _schedules_continuing(session: Session, model: ModelVersion) -> list[str]:
    """The names of the schedules whose `init_model` is this very version."""
    references = (model.id, model.reference)
    schedules = session.scalars(select(Schedule).order_by(Schedule.name))
    return [schedule.name for schedule in schedules if schedule.job.get("init_model") in references]


def _references(schedule: Schedule) -> tuple[str | None, ...]:
    return *map(schedule.job.get, ("dataset", "eval_dataset", "pairs_dataset")), schedule.promotion["dataset"]


def _study_needing(session: Session, resource_id: str) -> str | None:
    """The id of an unfinished study that reads it. Between two of a study's jobs, no job's row would say so."""
    studies = session.execute(select(Study.id, Study.job).where(Study.unfinished()))
    return next((study_id for study_id, job in studies if resource_id in map(job.get, _STUDY_INPUTS)), None)


def _require_exact(reference: str, found: Versioned) -> None:
    if not is_exact(reference):
        message = f"Deleting needs an id or a version, such as {found.reference}, not {reference!r}."
        raise InvalidInput(Problem(message))
