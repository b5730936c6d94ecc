"""Which datasets and models a schedule cannot do without."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from app.datasets.tables import Dataset
from app.models.tables import ModelVersion
from app.schedules.tables import Run, Schedule


def schedules_needing(session: Session, dataset: Dataset) -> list[str]:
    """The names of the schedules that name this version or are running on it.

    One that follows a name holds only the last version left, so that a spoiled week can be deleted.
    """
    references = {dataset.id, f"{dataset.name}@{dataset.version}"}
    if not session.scalar(select(Dataset.id).where(Dataset.name == dataset.name, Dataset.id != dataset.id).limit(1)):
        references |= {dataset.name, f"{dataset.name}@latest"}
    reads_it = or_(Run.dataset_id == dataset.id, Run.judged_dataset_id == dataset.id)
    running = set(session.scalars(select(Run.schedule_id).where(Run.outcome == "pending", reads_it)))
    return [
        schedule.name
        for schedule in session.scalars(select(Schedule).order_by(Schedule.name))
        if schedule.id in running or not references.isdisjoint(_references(schedule))
    ]


def schedules_continuing(session: Session, model: ModelVersion) -> list[str]:
    """The names of the schedules whose `init_model` is this very version."""
    references = (model.id, f"{model.name}@{model.version}")
    schedules = session.scalars(select(Schedule).order_by(Schedule.name))
    return [schedule.name for schedule in schedules if schedule.job.get("init_model") in references]


def _references(schedule: Schedule) -> tuple[str | None, ...]:
    return *map(schedule.job.get, ("dataset", "eval_dataset", "pairs_dataset")), schedule.promotion["dataset"]
