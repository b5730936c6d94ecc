"""The rows of schedules, their runs, and the batches that runs set aside."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import BigInteger, CheckConstraint, ColumnElement, ForeignKey, Index, String, text
from sqlalchemy.orm import Mapped, mapped_column

from app.core.database import Finishable, Resource
from app.core.idempotency import Idempotent
from app.core.leases import Lease

Outcome = Literal["pending", "promoted", "rejected", "skipped", "failed"]
BatchStatus = Literal["set_aside", "accepted", "gone"]

_PENDING = text("outcome = 'pending'")


class Schedule(Resource):
    __tablename__ = "schedules"

    name: Mapped[str] = mapped_column(unique=True)
    cron: Mapped[str]
    timezone: Mapped[str]
    next_run_at: Mapped[datetime | None]  # Null while it is paused.
    source: Mapped[str | None]
    on_drift: Mapped[dict[str, Any] | None]  # an OnDrift
    job: Mapped[dict[str, Any]]  # a JobCreate
    promotion: Mapped[dict[str, Any]]  # a Promotion
    keep_versions: Mapped[int | None]
    warnings: Mapped[list[Any]]

    @property
    def paused(self) -> bool:
        return self.next_run_at is None


class Run(Finishable, Idempotent):
    """One retraining. It copies its schedule's options as it is made, so that an edit changes nothing under way."""

    __tablename__ = "runs"
    __table_args__ = (
        CheckConstraint("outcome IN ('pending', 'promoted', 'rejected', 'skipped', 'failed')", name="outcome"),
        Index(None, "schedule_id", "id"),
        Index("uq_runs_one_pending", "schedule_id", unique=True, sqlite_where=_PENDING, postgresql_where=_PENDING),
    )

    schedule_id: Mapped[str] = mapped_column(ForeignKey("schedules.id", ondelete="CASCADE"))
    scheduled_for: Mapped[datetime | None]  # Null unless a tick started it.
    drifting_since: Mapped[datetime | None]  # Null unless drift started it.
    source: Mapped[str | None]
    job: Mapped[dict[str, Any]]
    promotion: Mapped[dict[str, Any]]

    outcome: Mapped[Outcome] = mapped_column(String, default="pending")
    reason: Mapped[str | None]
    finished_at: Mapped[datetime | None]
    attempt: Mapped[int] = mapped_column(default=0)  # Counts claims. A process's writes must match it.
    takeovers: Mapped[int] = mapped_column(default=0)
    lease_expires_at: Mapped[datetime | None]  # Null between steps.

    dataset_id: Mapped[str | None]
    pulled: Mapped[bool] = mapped_column(default=False)  # Whether this run made that version of the dataset.
    judged_dataset_id: Mapped[str | None]
    inputs_digest: Mapped[str | None]
    screening: Mapped[dict[str, Any] | None]  # a Screened
    seen_folder: Mapped[str | None]  # Where the schedule's seen rows are. Only its last run to screen has one.
    job_id: Mapped[str | None]
    model_id: Mapped[str | None]
    features: Mapped[list[Any] | None]  # They outlive the model.
    champion_id: Mapped[str | None]
    scores: Mapped[dict[str, Any] | None]  # a Scores

    @classmethod
    def unfinished(cls) -> ColumnElement[bool]:
        return cls.outcome == "pending"


class Batch(Resource):
    """Rows whose labels a run found suspect. Which rows they are is kept with the schedule's seen rows."""

    __tablename__ = "batches"
    __table_args__ = (Index(None, "schedule_id", "id"),)

    schedule_id: Mapped[str] = mapped_column(ForeignKey("schedules.id", ondelete="CASCADE"))
    run_id: Mapped[str]
    dataset: Mapped[str]  # The version that brought them, as name@version.
    rows: Mapped[int] = mapped_column(BigInteger)
    reason: Mapped[str]
    status: Mapped[BatchStatus] = mapped_column(String, default="set_aside")


RUN_LEASE = Lease(Run, Run.attempt, Run.lease_expires_at, active=Run.unfinished())
