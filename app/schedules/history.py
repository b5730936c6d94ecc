"""A schedule's runs as a person reads them: consecutive skips are one entry, and what was deleted is marked."""

from collections.abc import Sequence

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session, aliased

from app.core.paging import Page, PageRequest, newest_first
from app.datasets.tables import Dataset
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.schedules.schemas import HistoryEntry, RunRead
from app.schedules.tables import Run


def read_history(session: Session, schedule_id: str, page: PageRequest) -> Page[HistoryEntry]:
    later = aliased(Run)
    following = select(later.outcome).where(later.schedule_id == schedule_id, later.id > Run.id).order_by(later.id)
    is_shown = or_(Run.outcome != "skipped", following.limit(1).scalar_subquery().is_distinct_from("skipped"))
    rows, cursor = newest_first(session, Run, page, Run.schedule_id == schedule_id, is_shown)
    deleted = _deleted(session, rows)
    return Page(items=[_entry(session, run, deleted) for run in rows], next=cursor)


def _entry(session: Session, run: Run, deleted: set[str]) -> HistoryEntry:
    count, since = 1, run.created_at
    if run.outcome == "skipped":
        so_far = (Run.schedule_id == run.schedule_id, Run.id <= run.id)
        before = session.scalar(
            select(Run.id).where(*so_far, Run.outcome != "skipped").order_by(Run.id.desc()).limit(1)
        )
        skips = select(func.count(), func.min(Run.created_at)).where(*so_far, Run.id > (before or ""))
        count, since = session.execute(skips).one()
    gone = [each for each in _named(run) if each in deleted]
    return HistoryEntry(**dict(RunRead.of(run)), runs=count, since=since, deleted=gone)


def _named(run: Run) -> list[str]:
    return [each for each in (run.dataset_id, run.job_id, run.model_id, run.champion_id) if each]


def _deleted(session: Session, runs: Sequence[Run]) -> set[str]:
    named = {each for run in runs for each in _named(run)}
    kept = (session.scalars(select(table.id).where(table.id.in_(named))) for table in (Dataset, Job, ModelVersion))
    return named.difference(*kept)
