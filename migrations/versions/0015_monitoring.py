"""Monitors, with their counts, logs and labels, and schedules that run on drift."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "monitors",
        *_resource(),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("logged_since", sa.DateTime),
        sa.Column("id_column", sa.String),
        sa.Column("keep_days", sa.Integer, nullable=False),
        sa.Column("served_at", sa.DateTime),
        sa.Column("served_rows", sa.BigInteger, nullable=False),
        sa.Column("lost_rows", sa.BigInteger, nullable=False),
        sa.Column("label_rounds", sa.Integer, nullable=False),
        sa.Column("drifting_since", sa.DateTime),
        sa.Column("drift_seen_at", sa.DateTime),
        sa.Column("drift", sa.JSON),
        sa.Column("degraded", sa.JSON),
        sa.Column("due_at", sa.DateTime),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("takeovers", sa.Integer, nullable=False),
        sa.Column("lease_expires_at", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_monitors"),
        sa.UniqueConstraint("name", name="uq_monitors_name"),
    )
    op.create_table(
        "traffic_hours",
        _of_monitor("traffic_hours"),
        sa.Column("hour", sa.DateTime, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("served_at", sa.DateTime, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("lost_rows", sa.BigInteger, nullable=False),
        sa.Column("counts", sa.LargeBinary),
        sa.Column("checked", sa.LargeBinary),
        sa.PrimaryKeyConstraint("monitor_id", "hour", "version", name="pk_traffic_hours"),
    )
    op.create_table(
        "monitor_references",
        sa.Column("model_id", sa.String, nullable=False),
        sa.Column("content", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("model_id", name="pk_monitor_references"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], "fk_monitor_references_model_id", ondelete="CASCADE"),
    )
    op.create_table(
        "log_files",
        *_resource(),
        _of_monitor("log_files"),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("outputs", sa.String, nullable=False),
        sa.Column("first_at", sa.DateTime, nullable=False),
        sa.Column("last_at", sa.DateTime, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("last_round", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_log_files"),
    )
    op.create_index("ix_log_files_monitor_id_kind_last_at", "log_files", ["monitor_id", "kind", "last_at"])
    op.create_table(
        "label_uploads",
        *_resource(),
        _of_monitor("label_uploads"),
        sa.Column("id_column", sa.String, nullable=False),
        sa.Column("served_before", sa.DateTime, nullable=False),
        sa.Column("labels", sa.BigInteger, nullable=False),
        sa.Column("matched", sa.BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_label_uploads"),
    )
    op.create_index("ix_label_uploads_monitor_id_id", "label_uploads", ["monitor_id", "id"])
    op.create_table(
        "taken_labels",
        _of_monitor("taken_labels"),
        sa.Column("dataset", sa.String, nullable=False),
        sa.Column("label_rounds", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("monitor_id", "dataset", name="pk_taken_labels"),
    )
    op.add_column("schedules", sa.Column("on_drift", sa.JSON))
    op.add_column("runs", sa.Column("drifting_since", sa.DateTime))


def _resource() -> list[sa.Column[Any]]:
    return [sa.Column("id", sa.String, nullable=False), sa.Column("created_at", sa.DateTime, nullable=False)]


def _of_monitor(table: str) -> sa.Column[str]:
    key = sa.ForeignKey("monitors.id", name=f"fk_{table}_monitor_id", ondelete="CASCADE")
    return sa.Column("monitor_id", sa.String, key, nullable=False)
