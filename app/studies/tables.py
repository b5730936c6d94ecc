"""The rows of studies."""

from datetime import datetime
from typing import Any

from sqlalchemy import CheckConstraint, ColumnElement, Double, Index, String
from sqlalchemy.orm import Mapped, mapped_column

from app.core.audit import Attributed
from app.core.database import Finishable
from app.core.idempotency import Idempotent
from app.core.leases import Lease
from app.jobs.tables import UNFINISHED, Status
from app.studies.schemas import Kind


class Study(Finishable, Idempotent, Attributed):
    """A parent of jobs. Its state is in their rows, and its result is worked out again at each step."""

    __tablename__ = "studies"
    __table_args__ = (
        CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="status"),
        Index(None, "status", "id"),
    )

    kind: Mapped[Kind] = mapped_column(String)
    request: Mapped[dict[str, Any]]  # a StudyCreate
    job: Mapped[dict[str, Any]]  # its JobCreate, with ids for references, so that a later upload changes nothing
    outline: Mapped[dict[str, Any]]  # a DryRun of that job
    settings: Mapped[dict[str, Any]]
    larger_is_better: Mapped[bool]
    warnings: Mapped[list[Any]]

    status: Mapped[Status] = mapped_column(String, default="queued")
    claims: Mapped[int] = mapped_column(default=0)  # A step's write must match it.
    takeovers: Mapped[int] = mapped_column(default=0)  # Since the last step that was completed.
    lease_expires_at: Mapped[datetime | None]  # Null between steps.
    jobs_done: Mapped[int] = mapped_column(default=0)  # As the last step saw them. One more calls for another.
    job_count: Mapped[int | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    result: Mapped[dict[str, Any] | None]
    score: Mapped[float | None] = mapped_column(Double)
    model_id: Mapped[str | None]
    error: Mapped[dict[str, Any] | None]

    @property
    def metric(self) -> str:
        return str(self.outline["resolved_params"]["eval_metric"])

    def loss_of(self, score: float) -> float:
        """The score, signed so that less is better."""
        return -score if self.larger_is_better else score

    @classmethod
    def unfinished(cls) -> ColumnElement[bool]:
        return cls.status.in_(UNFINISHED)


STUDY_LEASE = Lease(Study, Study.claims, Study.lease_expires_at, active=Study.unfinished())
