"""A run's changes of state. Each write of a step is fenced by the claim that it was made under."""

from datetime import datetime
from typing import Any

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.database import now
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.schedules.schemas import RunRead
from app.schedules.tables import RUN_LEASE, Outcome, Run, Schedule
from app.webhooks.outbox import publish
from boostyard.pipeline.names import new_id

IS_JUDGED = Run.outcome.in_(("promoted", "rejected"))


class LeaseLost(Exception):
    """Another process has taken the run over, or its schedule was deleted."""


def add(session: Session, schedule: Schedule, scheduled_for: datetime | None) -> Run:
    """Store a new run of the schedule. Raises IntegrityError if it has a pending one."""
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
    """Take the oldest run that has a step to do: starting its job, or deciding whether to promote the job's model."""
    training = exists().where(Job.id == Run.job_id, Job.unfinished())
    return RUN_LEASE.claim_oldest(context, ~training, Run.takeovers)


def fenced_update(session: Session, run: Run, **values: Any) -> Run:
    """Update the run, or raise LeaseLost, which rolls the transaction back, if this claim no longer holds it."""
    if changed := RUN_LEASE.write(session, run, **values):
        return changed
    raise LeaseLost


def finish(session: Session, run: Run, outcome: Outcome, reason: str, **values: Any) -> None:
    ended = fenced_update(
        session, run, outcome=outcome, reason=reason, finished_at=now(session), lease_expires_at=None, **values
    )
    name = session.scalar(select(Schedule.name).filter_by(id=run.schedule_id))
    publish(session, f"run.{outcome}", RunRead.of(ended).model_dump(mode="json") | {"schedule_name": name})


def last_judged(session: Session, schedule_id: str) -> Run | None:
    judged = select(Run).where(Run.schedule_id == schedule_id, IS_JUDGED)
    return session.scalar(judged.order_by(Run.id.desc()).limit(1))


def last_promoted_model(session: Session, schedule_id: str) -> ModelVersion | None:
    promoted = select(ModelVersion).join(Run, Run.model_id == ModelVersion.id)
    promoted = promoted.where(Run.schedule_id == schedule_id, Run.outcome == "promoted")
    return session.scalar(promoted.order_by(Run.id.desc()).limit(1))
