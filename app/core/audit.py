"""The audit log. An entry is written in the transaction that makes its change, and is never removed."""

from typing import Literal

from sqlalchemy import Index, String, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.actors import current_actor
from app.core.database import Resource, now
from boostyard.pipeline.names import new_id

Action = Literal[
    "dataset.created",
    "dataset.deleted",
    "job.submitted",
    "job.tagged",
    "job.cancelled",
    "job.deleted",
    "study.submitted",
    "study.cancelled",
    "study.deleted",
    "model.imported",
    "model.threshold_set",
    "model.tagged",
    "model.deleted",
    "alias.moved",
    "alias.removed",
    "monitor.changed",
    "monitor.deleted",
    "labels.added",
    "schedule.created",
    "schedule.changed",
    "schedule.run",
    "schedule.deleted",
    "batch.accepted",
    "webhook.created",
    "webhook.deleted",
    "key.created",
    "key.revoked",
]


class AuditEntry(Resource):
    __tablename__ = "audit_entries"
    __table_args__ = (Index(None, "subject", "id"), Index(None, "subject_id", "id"))

    actor: Mapped[str | None]
    actor_id: Mapped[str | None]
    action: Mapped[Action] = mapped_column(String)
    subject: Mapped[str]
    subject_id: Mapped[str]


def record(session: Session, action: Action, subject_id: str, subject: str | None = None) -> None:
    """Log that the current actor did this. `subject` is the thing's name, if it has one."""
    name, actor_id = current_actor()
    session.add(
        AuditEntry(
            id=new_id("aud"),
            created_at=now(session),
            actor=name,
            actor_id=actor_id,
            action=action,
            subject=subject or subject_id,
            subject_id=subject_id,
        )
    )


def deleted_datasets(session: Session, name: str) -> list[str]:
    """The ids of a dataset's deleted versions, which the log alone still ties to their name."""
    is_version = func.substr(AuditEntry.subject, 1, len(name) + 1) == f"{name}@"
    return list(
        session.scalars(select(AuditEntry.subject_id).where(AuditEntry.action == "dataset.deleted", is_version))
    )


class Attributed:
    """A row that records the actor who stored it."""

    created_by: Mapped[str | None] = mapped_column(default=lambda: current_actor().name)
