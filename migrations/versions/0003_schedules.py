"""Create the tables for schedules and their runs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "schedules",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("cron", sa.String, nullable=False),
        sa.Column("timezone", sa.String, nullable=False),
        sa.Column("next_run_at", sa.DateTime),
        sa.Column("source", sa.String),
        sa.Column("job", sa.JSON, nullable=False),
        sa.Column("promotion", sa.JSON, nullable=False),
        sa.Column("keep_versions", sa.Integer),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_schedules"),
        sa.UniqueConstraint("name", name="uq_schedules_name"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("schedule_id", sa.String, nullable=False),
        sa.Column("scheduled_for", sa.DateTime),
        sa.Column("source", sa.String),
        sa.Column("job", sa.JSON, nullable=False),
        sa.Column("promotion", sa.JSON, nullable=False),
        sa.Column("outcome", sa.String, nullable=False),
        sa.Column("reason", sa.String),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("takeovers", sa.Integer, nullable=False),
        sa.Column("lease_expires_at", sa.DateTime),
        sa.Column("dataset_id", sa.String),
        sa.Column("pulled", sa.Boolean, nullable=False),
        sa.Column("judged_dataset_id", sa.String),
        sa.Column("inputs_digest", sa.String),
        sa.Column("job_id", sa.String),
        sa.Column("model_id", sa.String),
        sa.Column("features", sa.JSON),
        sa.Column("champion_id", sa.String),
        sa.Column("scores", sa.JSON),
        sa.Column("idempotency_key", sa.String),
        sa.Column("request_digest", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sa.UniqueConstraint("idempotency_key", name="uq_runs_idempotency_key"),
        sa.ForeignKeyConstraint(["schedule_id"], ["schedules.id"], name="fk_runs_schedule_id", ondelete="CASCADE"),
        sa.CheckConstraint(
            "outcome IN ('pending', 'promoted', 'rejected', 'skipped', 'failed')", name="ck_runs_outcome"
        ),
    )
    op.create_index("ix_runs_schedule_id_id", "runs", ["schedule_id", "id"])
    pending = sa.text("outcome = 'pending'")
    op.create_index(
        "uq_runs_one_pending", "runs", ["schedule_id"], unique=True, sqlite_where=pending, postgresql_where=pending
    )
