"""Create the tables for datasets, jobs, their metrics, models and workers."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "version_counters",
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("kind", "name", name="pk_version_counters"),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("columns", sa.JSON, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("idempotency_key", sa.String),
        sa.Column("request_digest", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_datasets"),
        sa.UniqueConstraint("name", "version", name="uq_datasets_name_version"),
        sa.UniqueConstraint("idempotency_key", name="uq_datasets_idempotency_key"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("dataset_id", sa.String, nullable=False),
        sa.Column("eval_dataset_id", sa.String),
        sa.Column("init_model_id", sa.String),
        sa.Column("model_name", sa.String, nullable=False),
        sa.Column("required_device", sa.String),
        sa.Column("resolved_params", sa.JSON, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("worker_id", sa.String),
        sa.Column("device", sa.String),
        sa.Column("woken_at", sa.DateTime, nullable=False),
        sa.Column("lease_expires_at", sa.DateTime),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("finished_trees", sa.Integer, nullable=False),
        sa.Column("elapsed_seconds", sa.Double, nullable=False),
        sa.Column("remaining_seconds", sa.Double),
        sa.Column("snapshots", sa.JSON),
        sa.Column("resumed_from", sa.Integer),
        sa.Column("best_iteration", sa.Integer),
        sa.Column("stop_reason", sa.String),
        sa.Column("model_id", sa.String),
        sa.Column("error", sa.JSON),
        sa.Column("profile", sa.JSON),
        sa.Column("idempotency_key", sa.String),
        sa.Column("request_digest", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("idempotency_key", name="uq_jobs_idempotency_key"),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="ck_jobs_status"
        ),
    )
    op.create_index("ix_jobs_status_id", "jobs", ["status", "id"])
    op.create_index("ix_jobs_dataset_id_id", "jobs", ["dataset_id", "id"])
    has_snapshots = sa.text("snapshots IS NOT NULL")
    op.create_index(
        "ix_jobs_with_snapshots", "jobs", ["status"], sqlite_where=has_snapshots, postgresql_where=has_snapshots
    )
    op.create_table(
        "job_metrics",
        sa.Column("job_id", sa.String, nullable=False),
        sa.Column("iteration", sa.Integer, nullable=False),
        sa.Column("elapsed_seconds", sa.Double, nullable=False),
        sa.Column("remaining_seconds", sa.Double, nullable=False),
        sa.Column("learn", sa.JSON, nullable=False),
        sa.Column("eval", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("job_id", "iteration", name="pk_job_metrics"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_job_metrics_job_id", ondelete="CASCADE"),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("job_id", sa.String),
        sa.Column("dataset_id", sa.String),
        sa.Column("details", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
        sa.UniqueConstraint("name", "version", name="uq_models_name_version"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("hostname", sa.String, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("device", sa.String, nullable=False),
        sa.Column("memory_bytes", sa.BigInteger, nullable=False),
        sa.Column("seen_at", sa.DateTime, nullable=False),
        sa.Column("lease_expires_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
