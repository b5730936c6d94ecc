"""Deleting datasets, models, jobs and studies, unless something still needs them.

A model that stays is still watched as it was: what its monitor needs of a dataset or a job is stored before that goes.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.cleanup.dependents import blockers, made_by
from app.core import audit, removals
from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.core.versions import is_exact, lock_name, newest_version, resolve
from app.datasets import folders
from app.datasets.tables import Dataset
from app.jobs import service as jobs
from app.models.cache import KnownReferences
from app.models.tables import ModelVersion
from app.monitoring import monitors
from app.monitoring.reference import store_references
from app.studies import service as studies
from boostyard.pipeline.models.stored import model_folder
from gpu_core.errors import InvalidInput, Problem


def delete_dataset(context: Context, reference: str) -> None:
    """Delete one version. Raises Conflict if an unfinished job or study, or a schedule, needs it."""
    with context.database.read() as session:
        dataset = resolve(session, Dataset, reference)
        _check_deletable(session, reference, dataset)
    store_references(context, ModelVersion.dataset_id == dataset.id)
    with removals.deleting(context) as session:
        dataset = resolve(session, Dataset, reference)
        _delete_row(session, reference, dataset)
        folders.release(session, dataset)
        audit.record(session, "dataset.deleted", dataset.id, dataset.reference)


def delete_model(context: Context, reference: str) -> None:
    """Delete one version. Raises Conflict if an alias, a schedule, or an unfinished job or study needs it."""
    with removals.deleting(context) as session:
        model = resolve(session, ModelVersion, reference)
        _delete_row(session, reference, model)
        removals.add(session, model_folder(model.id))
        if newest_version(session, ModelVersion, model.name) is None:
            monitors.remove(session, model.name)
        else:
            monitors.check_now(session, model.name)  # Its alarms may be about this version.
        audit.record(session, "model.deleted", model.id, model.reference)
    context.shared(KnownReferences).refresh(model.name)


def delete_job(context: Context, job_id: str) -> None:
    """Delete a job, and keep its model. Raises Conflict if it has not ended, or is a part of a study."""
    with context.database.read() as session:
        job = jobs.find(session, job_id)
    store_references(context, made_by(job.id))
    jobs.delete(context, job.id)


def delete_study(context: Context, study_id: str) -> None:
    """Delete a study with its jobs, and keep its model. Raises Conflict if it has not ended."""
    with context.database.read() as session:
        study = studies.find(session, study_id)
    store_references(context, made_by(study.id))
    studies.delete(context, study.id)


def _delete_row(session: Session, reference: str, row: Dataset | ModelVersion) -> None:
    table = type(row)
    lock_name(session, table, row.name)  # Or an append could borrow its folder, or an alias move to it.
    # This waits for a submission in progress, whose job is then among the blockers.
    if session.scalar(select(table.id).filter_by(id=row.id).with_for_update()) is None:
        raise NotFound(f"{row.reference} has just been deleted.")
    _check_deletable(session, reference, row)
    session.delete(row)
    session.flush()


def _check_deletable(session: Session, reference: str, row: Dataset | ModelVersion) -> None:
    if not is_exact(reference):
        raise InvalidInput(Problem(f"Deleting needs an id or a version, such as {row.reference}, not {reference!r}."))
    if blocker := next(blockers(session, row), None):
        needers = ", ".join(blocker.references)
        title = f"{'Dataset' if isinstance(row, Dataset) else 'Model'} {row.reference}"
        raise Conflict(f"{title} is needed by {blocker.kind} {needers}. {blocker.effect}")
