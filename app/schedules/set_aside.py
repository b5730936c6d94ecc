"""A schedule's record of the rows that it has seen, and of the batches that it has set aside."""

import logging
from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.core import removals
from app.core.context import Context
from app.core.database import now
from app.schedules import runs
from app.schedules.schemas import Screened
from app.schedules.screening import Screening
from app.schedules.seen_rows import SeenRows, load_seen_rows
from app.schedules.tables import Batch, Run

log = logging.getLogger(__name__)


def schedule_folder(schedule_id: str) -> str:
    return f"schedules/{schedule_id}"


def run_folder(run: Run) -> str:
    """The folder of a run's files. Each claim has its own, so a stale one harms nothing."""
    return f"{schedule_folder(run.schedule_id)}/{run.id}-{run.attempt}"


def accepted_ids(session: Session, schedule_id: str) -> list[str]:
    return list(
        session.scalars(select(Batch.id).filter_by(schedule_id=schedule_id, status="accepted").order_by(Batch.id))
    )


def last_seen(context: Context, schedule_id: str) -> SeenRows | None:
    with context.database.read() as session:
        kept = select(Run.seen_folder).where(Run.schedule_id == schedule_id, Run.seen_folder.is_not(None))
        folder = session.scalar(kept.order_by(Run.id.desc()).limit(1))
    try:
        return load_seen_rows(context.storage, folder) if folder else None
    except FileNotFoundError:  # The database was restored from before a later run replaced them.
        log.warning("The rows that %s had seen are gone, so those new to the champion are checked again.", schedule_id)
        return None


def record(session: Session, run: Run, screening: Screening) -> None:
    """Make a screening, whose files are stored, the one that the next run goes on from."""
    still_aside = list(screening.seen.set_aside) if screening.seen else []
    ours = update(Batch).filter_by(schedule_id=run.schedule_id, status="set_aside")
    session.execute(ours.where(Batch.id.not_in(still_aside)).values(status="gone"))
    session.execute(
        update(Run).where(Run.schedule_id == run.schedule_id, Run.seen_folder.is_not(None)).values(seen_folder=None)
    )
    screened = Screened(
        set_aside=[batch.id for batch in screening.batches],
        left_out_rows=int(screening.left_out.sum()),
        warnings=screening.warnings,
    )
    runs.fenced_update(session, run, screening=screened.model_dump(), seen_folder=screening.seen and run_folder(run))
    for batch in screening.batches:
        batch.schedule_id, batch.run_id, batch.created_at = run.schedule_id, run.id, now(session)
        session.add(batch)


def describe_batches(batches: Sequence[Batch]) -> str:
    """What a run has set aside, and how to undo that."""
    return " ".join(f"{batch.reason} They are set aside; if they are right, accept them." for batch in batches)


def remove_earlier_files(context: Context, run: Run) -> None:
    """Record for removal the folders of earlier runs, and of this run's other claims.

    Ids sort by time, so a later run's are safe from a process that stalled.
    """
    folders = {file.key.rpartition("/")[0] for file in context.storage.files(schedule_folder(run.schedule_id))}
    earlier = [folder for folder in folders - {run_folder(run)} if folder.rpartition("/")[2].split("-")[0] <= run.id]
    with context.database.write() as session:
        removals.add(session, *earlier)
