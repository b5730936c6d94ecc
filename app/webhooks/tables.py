"""The rows of webhooks and their deliveries."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import CheckConstraint, ForeignKey, Index, String
from sqlalchemy.orm import Mapped, mapped_column

from app.core.database import Resource
from app.core.leases import Lease

EventType = Literal[
    "job.succeeded",
    "job.failed",
    "job.cancelled",
    "run.promoted",
    "run.rejected",
    "run.skipped",
    "run.failed",
    "study.succeeded",
    "study.failed",
    "study.cancelled",
    "drift.started",
    "drift.ended",
    "quality.degraded",
    "quality.recovered",
]
DeliveryStatus = Literal["pending", "delivered", "failed"]


class Webhook(Resource):
    __tablename__ = "webhooks"

    url: Mapped[str]
    events: Mapped[list[Any]]
    secret: Mapped[str]


class Delivery(Resource):
    """One event on its way to one webhook: the outbox while it is pending, and the log afterwards."""

    __tablename__ = "webhook_deliveries"
    __table_args__ = (
        CheckConstraint("status IN ('pending', 'delivered', 'failed')", name="status"),
        Index(None, "webhook_id", "id"),
    )

    webhook_id: Mapped[str] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"))
    body: Mapped[str]  # As text, so that every attempt sends the same bytes.
    status: Mapped[DeliveryStatus] = mapped_column(String, default="pending")
    claims: Mapped[int] = mapped_column(default=0)  # A sender's write must match it.
    attempts: Mapped[list[Any]] = mapped_column(default=list)  # each an Attempt
    next_attempt_at: Mapped[datetime | None] = mapped_column(index=True)  # During an attempt, the end of its lease.
    finished_at: Mapped[datetime | None] = mapped_column(index=True)


DELIVERY_LEASE = Lease(Delivery, Delivery.claims, Delivery.next_attempt_at, active=Delivery.status == "pending")
