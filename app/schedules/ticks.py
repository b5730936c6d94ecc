"""Turning due ticks into runs. Every process does it, and none needs to lead."""

from contextlib import suppress

from sqlalchemy import exists, select, update
from sqlalchemy.exc import IntegrityError

from app.core.context import Context
from app.core.database import now
from app.schedules import runs
from app.schedules.cron import next_tick
from app.schedules.tables import Run, Schedule


def fire_due(context: Context) -> None:
    """A tick that meets a pending run stays due, and fires once that run has ended."""
    with context.database.read() as session:
        busy = exists().where(Run.schedule_id == Schedule.id, Run.outcome == "pending")
        due = session.scalars(select(Schedule).where(Schedule.next_run_at <= now(session), ~busy)).all()
    for seen in due:
        unchanged = update(Schedule).filter_by(
            id=seen.id, next_run_at=seen.next_run_at, cron=seen.cron, timezone=seen.timezone
        )
        # If a person started a run just now, the constraint undoes the whole tick.
        with suppress(IntegrityError), context.database.write() as session:
            # Counted from now, so that all the ticks missed in an outage make one run.
            advance = unchanged.values(next_run_at=next_tick(seen.cron, seen.timezone, now(session)))
            if schedule := session.scalar(advance.returning(Schedule)):
                runs.add(session, schedule, seen.next_run_at)
