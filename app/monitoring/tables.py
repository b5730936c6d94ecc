"""The rows of monitors, and of what each has counted and logged."""

import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Dialect, ForeignKey, Index, LargeBinary, String, TypeDecorator, true
from sqlalchemy.orm import Mapped, mapped_column

from app.core.database import Base, Finishable, Resource
from app.core.leases import Lease

Vector = NDArray[np.float64]
LogKind = Literal["served", "labelled"]

KEEP_DAYS = 90


class _PackedVector(TypeDecorator[Vector]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Vector | None, dialect: Dialect) -> bytes | None:
        return None if value is None else zlib.compress(value.astype("<f8").tobytes(), 1)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Vector | None:
        return None if value is None else np.frombuffer(zlib.decompress(value), "<f8")

    def compare_values(self, x: Any, y: Any) -> bool:
        return x is y


class Monitor(Resource):
    """The settings and the state of one model name. It is made by the name's first traffic or settings."""

    __tablename__ = "monitors"

    name: Mapped[str] = mapped_column(unique=True)
    logged_since: Mapped[datetime | None]  # Null while the log is off.
    id_column: Mapped[str | None]
    keep_days: Mapped[int] = mapped_column(default=KEEP_DAYS)

    served_at: Mapped[datetime | None]
    served_rows: Mapped[int] = mapped_column(BigInteger, default=0)
    lost_rows: Mapped[int] = mapped_column(BigInteger, default=0)
    label_rounds: Mapped[int] = mapped_column(default=0)  # How often labels have been matched to rows.

    drifting_since: Mapped[datetime | None]
    drift_seen_at: Mapped[datetime | None]
    drift: Mapped[dict[str, Any] | None]  # a Drift
    degraded: Mapped[dict[str, Any] | None]  # a Degradation

    due_at: Mapped[datetime | None]  # of the next check
    attempt: Mapped[int] = mapped_column(default=0)
    takeovers: Mapped[int] = mapped_column(default=0)
    lease_expires_at: Mapped[datetime | None]

    @property
    def folder(self) -> str:
        return f"monitors/{self.id}"

    def check_by(self, moment: datetime) -> None:
        self.due_at = min(moment, self.due_at or moment)


def _monitor_key(*, primary_key: bool = False) -> Any:
    return mapped_column(ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=primary_key)


class TrafficHour(Base):
    """The counts of the rows that one version served in one hour. They outlive the version."""

    __tablename__ = "traffic_hours"

    monitor_id: Mapped[str] = _monitor_key(primary_key=True)
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    served_at: Mapped[datetime]  # of the latest row
    rows: Mapped[int] = mapped_column(BigInteger)
    lost_rows: Mapped[int] = mapped_column(BigInteger)  # Those of `rows` that could not be counted or logged.
    counts: Mapped[Vector | None] = mapped_column(_PackedVector, deferred=True)  # as `ValueCounter` makes them
    checked: Mapped[Vector | None] = mapped_column(_PackedVector, deferred=True)  # `counts` at an earlier check


def start_of_hour(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def total(hours: Iterable[TrafficHour]) -> Vector:
    """The sum of one version's counts."""
    return np.asarray(np.sum([hour.counts for hour in hours if hour.counts is not None], axis=0))


class StoredReference(Base):
    __tablename__ = "monitor_references"

    model_id: Mapped[str] = mapped_column(ForeignKey("models.id", ondelete="CASCADE"), primary_key=True)
    content: Mapped[dict[str, Any]]  # a Reference


class LogFile(Resource):
    """A Parquet file of rows that one version served on one day, or of those among them that were labelled."""

    __tablename__ = "log_files"
    __table_args__ = (Index(None, "monitor_id", "kind", "last_at"),)

    monitor_id: Mapped[str] = _monitor_key()
    kind: Mapped[LogKind] = mapped_column(String)
    version: Mapped[int]
    outputs: Mapped[str]  # A digest of what the raw scores stand for, since the version may be deleted.
    first_at: Mapped[datetime]  # of its rows' serving
    last_at: Mapped[datetime]
    rows: Mapped[int] = mapped_column(BigInteger)
    size: Mapped[int] = mapped_column(BigInteger)  # in memory
    last_round: Mapped[int]  # of matching, in a labelled file

    @property
    def key(self) -> str:
        return f"monitors/{self.monitor_id}/{self.id}.parquet"

    def overlaps(self, other: "LogFile") -> bool:
        return self.first_at <= other.last_at and other.first_at <= self.last_at


class LabelUpload(Finishable):
    """The labels of one request. Their file is kept until they have been matched to rows."""

    __tablename__ = "label_uploads"
    __table_args__ = (Index(None, "monitor_id", "id"),)

    monitor_id: Mapped[str] = _monitor_key()
    id_column: Mapped[str]
    served_before: Mapped[datetime]
    labels: Mapped[int] = mapped_column(BigInteger)
    matched: Mapped[int | None] = mapped_column(BigInteger)

    @property
    def key(self) -> str:
        return f"monitors/{self.monitor_id}/{self.id}.parquet"

    @classmethod
    def unfinished(cls) -> ColumnElement[bool]:
        return cls.matched.is_(None)


class TakenLabels(Base):
    """How much of a monitor's labelled traffic a dataset has been given."""

    __tablename__ = "taken_labels"

    monitor_id: Mapped[str] = _monitor_key(primary_key=True)
    dataset: Mapped[str] = mapped_column(primary_key=True)  # its name
    label_rounds: Mapped[int]


MONITOR_LEASE = Lease(Monitor, Monitor.attempt, Monitor.lease_expires_at, active=true())
