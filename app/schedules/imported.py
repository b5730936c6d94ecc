"""What a schedule assumes of an imported model: that it learned the rows that had arrived by its import."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.datasets.tables import Dataset
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.models.training_rows import rows_among, trained_on
from gpu_core import Model
from gpu_core.api.scoring import UNNAMED_TARGET
from gpu_core.api.tables import Mask, Table


def learned_rows(
    context: Context, model_id: str, dataset_id: str, table: Table, *, holdout_model: bool = False
) -> Mask:
    """`trained_on` for a version of a schedule's dataset, with an imported model's rows taken to be its history."""
    with context.database.read() as session:
        origin = imported_origin(session, model_id)
        history = history_of(session, dataset_id, origin) if origin else None
    elsewhere = None
    if origin and history:
        with open_dataset(context.storage, history.id) as earlier:
            elsewhere = rows_among(table, earlier, origin.details["features"])
    return trained_on(context.storage, model_id, table, holdout_model=holdout_model, elsewhere=elsewhere)


def imported_origin(session: Session, model_id: str | None) -> ModelVersion | None:
    """The model itself if it was imported, or else the imported model that it continues, if there is one."""
    while model_id and (version := session.get(ModelVersion, model_id)):
        if version.job_id is None:
            return version
        job = session.get(Job, version.job_id)
        model_id = job.init_model_id if job else None
    return None


def history_of(session: Session, dataset_id: str, imported: ModelVersion) -> Dataset | None:
    """The dataset's last version from before the import.

    If it has none, its first: people also import a model first, and then upload the rows that it was trained on.
    """
    name = select(Dataset.name).filter_by(id=dataset_id).scalar_subquery()
    versions = select(Dataset).where(Dataset.name == name).limit(1)
    before = versions.where(Dataset.created_at <= imported.created_at).order_by(Dataset.version.desc())
    return session.scalar(before) or session.scalar(versions.order_by(Dataset.version))


def with_target(model: Model, target: str | tuple[str, ...]) -> Model:
    """The model, with the schedule's target if its import named none."""
    return replace(model, target=target) if model.target == UNNAMED_TARGET and isinstance(target, str) else model
