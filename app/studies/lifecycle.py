"""A study's changes of state that the API and the stepping share."""

from typing import Any

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from app.core.database import now
from app.jobs import lifecycle
from app.jobs.tables import UNFINISHED, Job, Status
from app.studies.tables import Study
from app.webhooks.outbox import publish


def end(session: Session, which: ColumnElement[bool], status: Status, **values: Any) -> None:
    """Every study ends here, so that its event is written once, and no job of it goes on."""
    ending = update(Study).where(which, Study.status.in_(UNFINISHED))
    ending = ending.values(status=status, finished_at=now(session), lease_expires_at=None, **values)
    if not (study_id := session.scalar(ending.returning(Study.id))):
        return
    own = Job.study_id == study_id
    for job_id in session.scalars(select(Job.id).where(own, Job.status.in_(UNFINISHED))).all():
        lifecycle.cancel(session, job_id)
    # A refit may have registered its model just before a cancel.
    count, model_id = session.execute(select(func.count(), func.max(Job.model_id)).where(own)).one()
    totals = update(Study).filter_by(id=study_id).values(jobs_done=count, job_count=count, model_id=model_id)
    told = (Study.id, Study.kind, Study.status, Study.score, Study.model_id, Study.error)
    publish(session, f"study.{status}", session.execute(totals.returning(*told)).one()._asdict())
