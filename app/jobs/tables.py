"""The rows of jobs, their metrics and the workers that train them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import BigInteger, CheckConstraint, ColumnElement, Double, ForeignKey, Index, String, func, select, text
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.audit import Attributed
from app.core.database import Base, Finishable, Resource, now
from app.core.idempotency import Idempotent
from app.core.leases import Lease
from app.core.machine import Device
from app.core.names import derived_id
from app.core.tags import Tagged
from gpu_core.api.planning import MEMBER_COUNTS

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
_HAS_SNAPSHOTS = text("snapshots IS NOT NULL")


def is_automatic(resolved_params: Mapping[str, Any]) -> bool:
    """Whether these options have validation rows choose the tree count."""
    return bool(resolved_params.get("auto_iterations"))


class Job(Finishable, Idempotent, Attributed, Tagged):
    """A training job.

    Datasets and models are named without foreign keys, because a finished job outlives them, and they it.
    """

    __tablename__ = "jobs"
    __table_args__ = (
        CheckConstraint("status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="status"),
        Index(None, "status", "id"),
        Index(None, "dataset_id", "id"),
        Index("ix_jobs_with_snapshots", "status", sqlite_where=_HAS_SNAPSHOTS, postgresql_where=_HAS_SNAPSHOTS),
    )

    request: Mapped[dict[str, Any]]  # a JobCreate
    dataset_id: Mapped[str]
    eval_dataset_id: Mapped[str | None]
    pairs_dataset_id: Mapped[str | None]
    init_model_id: Mapped[str | None]
    model_name: Mapped[str]
    required_device: Mapped[Device | None] = mapped_column(String)
    resolved_params: Mapped[dict[str, Any]]
    warnings: Mapped[list[Any]]
    study_id: Mapped[str | None] = mapped_column(index=True)
    part: Mapped[dict[str, Any] | None]  # a Part, if there is a study
    run_id: Mapped[str | None]  # The schedule's run that will judge its model.
    row_selection: Mapped[str | None]  # The key of that run's RowSelection.

    status: Mapped[Status] = mapped_column(String, default="queued")
    attempt: Mapped[int] = mapped_column(default=0)  # Counts claims. A worker's writes must match it.
    crashes: Mapped[int] = mapped_column(default=0)  # Since its last snapshot. A clean shutdown is not one.
    worker_id: Mapped[str | None]
    device: Mapped[Device | None] = mapped_column(String)
    woken_at: Mapped[datetime]
    lease_expires_at: Mapped[datetime | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    finished_trees: Mapped[int] = mapped_column(default=0)
    elapsed_seconds: Mapped[float] = mapped_column(Double, default=0.0)
    remaining_seconds: Mapped[float | None] = mapped_column(Double)
    snapshots: Mapped[list[Any] | None]  # of SavedSnapshot, oldest first
    resumed_from: Mapped[int | None]
    best_iteration: Mapped[int | None]
    stop_reason: Mapped[str | None]
    model_id: Mapped[str | None]
    error: Mapped[dict[str, Any] | None]
    profile: Mapped[dict[str, Any] | None]  # a ProfileRead
    findings: Mapped[dict[str, Any] | None]  # for its study: `score`, `tree_count`, and whatever else that needs

    @property
    def attempt_model_id(self) -> str:
        """The id under which this attempt stores its model, and which the model has if the attempt succeeds."""
        assert self.started_at, "it has been claimed"
        return derived_id("mdl", self.started_at, f"{self.id}/{self.attempt}")

    @property
    def is_profiled(self) -> bool:
        return bool(self.resolved_params.get("detailed_profile"))

    @property
    def request_as_resolved(self) -> dict[str, Any]:
        """The request to train. One that was submitted before `auto_iterations` existed stays without it."""
        stated = {"auto_iterations": is_automatic(self.resolved_params)}
        return self.request | {"params": self.request.get("params", {}) | stated}

    @property
    def most_trees(self) -> int:
        if self.part is not None and self.part["role"] == "continuation":
            return int(self.part["details"]["trees"])
        members = MEMBER_COUNTS[self.request.get("preset", "default")]
        return max(int(self.resolved_params["iterations"]) * members, self.finished_trees or 0)

    @property
    def may_stop_early(self) -> bool:
        """Whether an overfitting detector or pruning may stop the job sooner than its time left says."""
        is_trial = self.part is not None and self.part["role"] == "trial"
        has_detector = self.resolved_params.get("od_type") is not None
        return self.status in UNFINISHED and (is_trial or (has_detector and not is_automatic(self.resolved_params)))

    @classmethod
    def unfinished(cls) -> ColumnElement[bool]:
        return cls.status.in_(UNFINISHED)


class JobMetric(Base):
    __tablename__ = "job_metrics"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    iteration: Mapped[int] = mapped_column(primary_key=True)
    elapsed_seconds: Mapped[float] = mapped_column(Double)
    remaining_seconds: Mapped[float] = mapped_column(Double)
    learn: Mapped[dict[str, Any]]
    eval: Mapped[dict[str, Any]]


class Worker(Resource):
    """One worker process, which trains one job at a time. It counts as alive until its lease runs out."""

    __tablename__ = "workers"

    hostname: Mapped[str]
    pid: Mapped[int]
    device: Mapped[Device] = mapped_column(String)
    gpu_problem: Mapped[str | None]
    memory_bytes: Mapped[int] = mapped_column(BigInteger)  # The host's, or its container's limit.
    seen_at: Mapped[datetime]
    lease_expires_at: Mapped[datetime]


def count_live(session: Session, device: Device) -> int:
    live = select(func.count()).where(Worker.device == device, Worker.lease_expires_at > now(session))
    return session.scalars(live).one()


JOB_LEASE = Lease(Job, Job.attempt, Job.lease_expires_at, active=Job.status == "running")
