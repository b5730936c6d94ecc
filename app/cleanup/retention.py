"""`keep_versions`: deleting the older models, jobs and pulled datasets that a schedule's runs made."""

from contextlib import suppress

from sqlalchemy import select

from app.cleanup.deletion import delete_dataset, delete_job, delete_model
from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.datasets.tables import Dataset
from app.models import aliases
from app.models.tables import ModelVersion
from app.schedules.tables import Run, Schedule


def prune_versions(context: Context, schedule_id: str) -> None:
    """Delete what is beyond the schedule's `keep_versions`. What is still needed is tried again after the next run."""
    with context.database.read() as session:
        keep = session.scalar(select(Schedule.keep_versions).filter_by(id=schedule_id))
        if keep is None:
            return
        ours = (Run.schedule_id == schedule_id, Run.outcome != "pending")
        made = select(ModelVersion).join(Run, Run.model_id == ModelVersion.id).where(*ours)
        models = session.scalars(made.order_by(Run.id.desc())).all()
        protected = [each for name in {model.name for model in models} for each in aliases.protected_ids(session, name)]
        # By job, which a model shares with its copies that have other thresholds.
        held = set(session.scalars(select(ModelVersion.job_id).where(ModelVersion.id.in_(protected))))
        pulled = select(Dataset.id).join(Run, Run.dataset_id == Dataset.id).where(*ours, Run.pulled)
        old_dataset_ids = session.scalars(pulled.order_by(Run.id.desc()).offset(keep)).all()
    for model in models[keep:]:
        if model.job_id not in held:
            with suppress(Conflict, NotFound):
                delete_model(context, model.id)
                delete_job(context, str(model.job_id))
    # A model that serves, or that a rollback would bring back, keeps the data that explains it.
    for dataset_id in set(old_dataset_ids) - {model.dataset_id for model in models if model.job_id in held}:
        with suppress(Conflict, NotFound):
            delete_dataset(context, dataset_id)
