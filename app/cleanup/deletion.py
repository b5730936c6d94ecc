"""Deleting datasets and models, unless something still needs them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.cleanup.dependents import blockers
from app.core import audit, removals
from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.core.versions import is_exact, lock_name, newest_version, resolve
from app.datasets import folders
from app.datasets.tables import Dataset
from app.models.cache import KnownReferences
from app.models.tables import ModelVersion
from app.monitoring import monitors
from boostyard.pipeline.models.stored import model_folder
from gpu_core.errors import InvalidInput, Problem


def delete_dataset(context: Context, reference: str) -> None:
    """Delete one version. Raises Conflict if an unfinished job or study, or a schedule, needs it."""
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
        audit.record(session, "model.deleted", model.id, model.reference)
    context.shared(KnownReferences).refresh(model.name)


def _delete_row(session: Session, reference: str, row: Dataset | ModelVersion) -> None:
    if not is_exact(reference):
        raise InvalidInput(Problem(f"Deleting needs an id or a version, such as {row.reference}, not {reference!r}."))
    table = type(row)
    lock_name(session, table, row.name)  # Or an append could borrow its folder, or an alias move to it.
    # This waits for a submission in progress, whose job is then among the blockers.
    if session.scalar(select(table.id).filter_by(id=row.id).with_for_update()) is None:
        raise NotFound(f"{row.reference} has just been deleted.")
    if blocker := next(blockers(session, row), None):
        needers = ", ".join(blocker.references)
        title = f"{'Dataset' if isinstance(row, Dataset) else 'Model'} {row.reference}"
        raise Conflict(f"{title} is needed by {blocker.kind} {needers}. {blocker.effect}")
    session.delete(row)
    session.flush()
