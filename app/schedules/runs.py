"""A run's changes of state. Each write of a step is fenced by the claim that it was made under."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import exists, or_, select, update
from sqlalchemy.orm import Session

from app.context import Context
from app.database import now
from app.ids import new_id
from app.jobs.tables import UNFINISHED, Job
from app.models.tables import ModelVersion
from app.schedules.schemas import RunRead
from app.schedules.tables import Outcome, Run, Schedule
from app.webhooks.outbox import publish


class LeaseLost(Exception):
    """Another process has taken the run over, or its schedule was deleted."""


def add(session: Session, schedule: Schedule, scheduled_for: datetime | None) -> Run:
    """IntegrityError if the schedule has a pending run."""
    run = Run(
        id=new_id("run"),
        created_at=now(session),
        schedule_id=schedule.id,
        scheduled_for=scheduled_for,
        source=schedule.source,
        job=schedule.job,
        promotion=schedule.promotion,
    )
    session.add(run)
    session.flush()
    return run


def claim(context: Context) -> Run | None:
    """Take the oldest run that has a step to do: starting its job, or judging what that job made."""
    # Looking needs no write lock, and nearly every look finds nothing.
    with context.database.read() as session:
        unheld = or_(Run.lease_expires_at.is_(None), Run.lease_expires_at < now(session))
        training = exists().where(Job.id == Run.job_id, Job.status.in_(UNFINISHED))
        ready = (Run.outcome == "pending", unheld, ~training)
        candidates = session.scalars(select(Run).where(*ready).order_by(Run.id)).all()
    for seen in candidates:
        with context.database.write() as session:
            claimed = update(Run).where(Run.id == seen.id, Run.attempt == seen.attempt, *ready)
            claimed = claimed.values(
                attempt=seen.attempt + 1,
                takeovers=seen.takeovers + (seen.lease_expires_at is not None),
                lease_expires_at=_lease_end(context, session),
            )
            run: Run | None = session.scalar(claimed.returning(Run))
            if run:
                return run
    return None


def renew(context: Context, run: Run) -> None:
    held = update(Run).where(Run.id == run.id, Run.attempt == run.attempt, Run.lease_expires_at.is_not(None))
    with context.database.write() as session:
        session.execute(held.values(lease_expires_at=_lease_end(context, session)))


def fenced_update(session: Session, run: Run, **values: Any) -> Run:
    """LeaseLost, which rolls the transaction back, unless this claim still holds the run."""
    still_ours = update(Run).filter_by(id=run.id, attempt=run.attempt, outcome="pending")
    changed: Run | None = session.scalar(still_ours.values(values).returning(Run))
    if changed is None:
        raise LeaseLost
    return changed


def finish(session: Session, run: Run, outcome: Outcome, reason: str, **values: Any) -> None:
    ended = fenced_update(
        session, run, outcome=outcome, reason=reason, finished_at=now(session), lease_expires_at=None, **values
    )
    name = session.scalar(select(Schedule.name).filter_by(id=run.schedule_id))
    publish(session, f"run.{outcome}", RunRead.of(ended).model_dump(mode="json") | {"schedule_name": name})


def last_judged(session: Session, schedule_id: str) -> Run | None:
    judged = select(Run).where(Run.schedule_id == schedule_id, Run.outcome.in_(("promoted", "rejected")))
    return session.scalar(judged.order_by(Run.id.desc()).limit(1))


def last_promoted_model(session: Session, schedule_id: str) -> ModelVersion | None:
    promoted = select(ModelVersion).join(Run, Run.model_id == ModelVersion.id)
    promoted = promoted.where(Run.schedule_id == schedule_id, Run.outcome == "promoted")
    return session.scalar(promoted.order_by(Run.id.desc()).limit(1))


def _lease_end(context: Context, session: Session) -> datetime:
    return now(session) + timedelta(seconds=context.settings.lease_seconds)
