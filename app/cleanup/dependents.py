"""What depends on a dataset, a model, a job or a study: what stops its deletion, and what the deletion would change."""

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from app.core.versions import Versioned, query_for
from app.datasets.tables import BorrowedFolder, Dataset
from app.jobs.tables import Job
from app.models.tables import Alias, ModelVersion
from app.monitoring import training_data
from app.monitoring.tables import Monitor
from app.schedules.tables import Run, Schedule
from app.studies.tables import Study

Kind = Literal["alias", "dataset", "job", "model", "monitor", "schedule", "study"]
Deletable = Dataset | ModelVersion | Job | Study

_MOST_NAMED = 10
_STUDY_INPUTS = ("dataset", "eval_dataset", "pairs_dataset", "init_model")
_WAIT = "Wait for it to end, or cancel it."


class Dependents(BaseModel):
    """Things of one kind that a deletion affects in the same way."""

    kind: Kind
    references: list[str] = Field(description=f"Up to {_MOST_NAMED}: ids of jobs and studies, and names of the others.")
    count: int
    blocks_deletion: bool
    effect: str = Field(description="What becomes of each, or if it blocks the deletion, what to do about it.")


def dependents_of(session: Session, row: Deletable) -> list[Dependents]:
    """Those that stop the row's deletion, and then those that it would affect."""
    return [*(blockers(session, row) if isinstance(row, Dataset | ModelVersion) else ()), *_affected(session, row)]


def blockers(session: Session, row: Dataset | ModelVersion) -> Iterator[Dependents]:
    """What needs this version, so that it cannot be deleted."""

    def needed_by(kind: Kind, references: Iterable[str], remedy: str) -> list[Dependents]:
        return _group(kind, references, remedy, blocks_deletion=True)

    if isinstance(row, ModelVersion):
        yield from needed_by("alias", _aliases(session, Alias.model_id == row.id), "Move or remove it first.")
    yield from needed_by("schedule", _schedules_needing(session, row), "Change or delete it first.")
    yield from needed_by("study", _studies_reading(session, row, Study.unfinished()), _WAIT)
    yield from needed_by("job", _jobs_reading(session, row, Job.unfinished()), _WAIT)


def made_by(job_or_study_id: str) -> ColumnElement[bool]:
    """Selects the model versions that a job made, or a study's jobs."""
    jobs = select(Job.id).where(or_(Job.id == job_or_study_id, Job.study_id == job_or_study_id))
    return ModelVersion.job_id.in_(jobs)


def _affected(session: Session, row: Deletable) -> Iterator[Dependents]:
    """What would stay, or go too, if the row were deleted."""
    if isinstance(row, Job | Study):
        lost = "Keeps serving, but loses its curves, and the eval predictions on which a threshold is chosen."
        yield from _group("model", _models(session, made_by(row.id)), lost)
        yield from _judging(session, row.id)
        return
    if isinstance(row, Dataset):
        yield from _group("dataset", _borrowers(session, row), "Was built on this version, and keeps the rows it took.")
        lost = "Keeps serving, but can no longer be evaluated or tried on this version."
        yield from _group("model", _models(session, ModelVersion.dataset_id == row.id), lost)
    else:
        yield from _judging(session, row.job_id)
        undone = _aliases(session, Alias.previous_model_id == row.id)
        yield from _group("alias", undone, "Can no longer be rolled back to this version.")
        if _is_last(session, row):
            watched = session.scalars(select(Monitor.name).filter_by(name=row.name))
            yield from _group("monitor", watched, "Is deleted too, with its counts, logged rows and labels.")
            sources = session.execute(select(Schedule.name, Schedule.source).order_by(Schedule.name))
            fed = [name for name, source in sources if training_data.model_name(source or "") == row.name]
            yield from _group("schedule", fed, "Takes its new rows from this model's traffic, so its runs fail.")
    yield from _bare_name(session, row)
    kept = "Keeps its results, but cannot be run again as it was."
    yield from _group("study", _studies_reading(session, row, ~Study.unfinished()), kept)
    yield from _group("job", _jobs_reading(session, row, ~Job.unfinished()), kept)


def _group(kind: Kind, references: Iterable[str], effect: str, blocks_deletion: bool = False) -> list[Dependents]:
    """One group, or none if there are no references."""
    found = list(references)
    fields = {"references": found[:_MOST_NAMED], "count": len(found), "blocks_deletion": blocks_deletion}
    return [Dependents.model_validate({"kind": kind, "effect": effect, **fields})] if found else []


def _judging(session: Session, job_id: str | None) -> list[Dependents]:
    """The schedule that has yet to judge the job's model."""
    judging = select(Schedule.name).join(Run).where(Run.unfinished(), Run.job_id == job_id)
    names = session.scalars(judging) if job_id else ()
    return _group("schedule", names, "Has yet to judge the new model, so its run fails.")


def _borrowers(session: Session, row: Dataset) -> list[str]:
    """The later versions that read this one's rows."""
    last = select(BorrowedFolder.last_version).filter_by(id=row.id).scalar_subquery()
    later = select(Dataset).where(Dataset.name == row.name, Dataset.version > row.version, Dataset.version <= last)
    return [dataset.reference for dataset in session.scalars(later.order_by(Dataset.version.desc()))]


def _newest_two(session: Session, row: Versioned) -> list[Versioned]:
    """What the row's bare name means, and what it would mean next."""
    return list(session.scalars(query_for(type(row), row.name).limit(2)))


def _bare_name(session: Session, row: Dataset | ModelVersion) -> list[Dependents]:
    """What the row's name would mean without it, if it is the latest version."""
    newest = _newest_two(session, row)
    if not newest or newest[0].id != row.id:
        return []
    then = f"Means version {newest[1].version} from then on" if newest[1:] else "Means no version from then on"
    kind: Kind = "dataset" if isinstance(row, Dataset) else "model"
    return _group(kind, [row.name], f"{then}, wherever it is given with no version.")


def _is_last(session: Session, row: Versioned) -> bool:
    table = type(row)
    return session.scalar(select(table.id).where(table.name == row.name, table.id != row.id).limit(1)) is None


def _aliases(session: Session, which: ColumnElement[bool]) -> list[str]:
    return [f"{row.name}@{row.alias}" for row in session.scalars(select(Alias).where(which).order_by(Alias.alias))]


def _models(session: Session, which: ColumnElement[bool]) -> list[str]:
    found = session.execute(
        select(ModelVersion.name, ModelVersion.version).where(which).order_by(ModelVersion.id.desc())
    )
    return [f"{name}@{version}" for name, version in found]


def _jobs_reading(session: Session, row: Versioned, which: ColumnElement[bool]) -> Iterable[str]:
    """A study's jobs are left out, since their study stands for them."""
    inputs = (Job.dataset_id, Job.eval_dataset_id, Job.pairs_dataset_id, Job.init_model_id)
    reading = select(Job.id).where(which, Job.study_id.is_(None), or_(*(column == row.id for column in inputs)))
    return session.scalars(reading.order_by(Job.id.desc()))


def _studies_reading(session: Session, row: Versioned, which: ColumnElement[bool]) -> list[str]:
    studies = session.execute(select(Study.id, Study.job).where(which).order_by(Study.id.desc()))
    return [study_id for study_id, job in studies if row.id in map(job.get, _STUDY_INPUTS)]


def _schedules_needing(session: Session, row: Dataset | ModelVersion) -> list[str]:
    """The names of the schedules that name this version or are running on it.

    One that follows a bare name holds only the last version that it can mean, so that a spoiled week can be deleted.
    """
    references = {row.id, row.reference}
    if [each.id for each in _newest_two(session, row)] == [row.id]:
        references |= {row.name, f"{row.name}@latest"}
    reads_it = or_(Run.dataset_id == row.id, Run.judged_dataset_id == row.id)
    running = set(session.scalars(select(Run.schedule_id).where(Run.unfinished(), reads_it)))
    return [
        schedule.name
        for schedule in session.scalars(select(Schedule).order_by(Schedule.name))
        if schedule.id in running or not references.isdisjoint(_inputs(schedule, type(row)))
    ]


def _inputs(schedule: Schedule, table: type[Versioned]) -> list[str | None]:
    if table is ModelVersion:
        return [schedule.job.get("init_model")]
    return [*map(schedule.job.get, ("dataset", "eval_dataset", "pairs_dataset")), schedule.promotion["dataset"]]
