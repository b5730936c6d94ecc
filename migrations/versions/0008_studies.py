"""Studies, and what makes a job a part of one."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("idempotency_key", sa.String),
        sa.Column("request_digest", sa.String),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("job", sa.JSON, nullable=False),
        sa.Column("outline", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("larger_is_better", sa.Boolean, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("takeovers", sa.Integer, nullable=False),
        sa.Column("lease_expires_at", sa.DateTime),
        sa.Column("jobs_done", sa.Integer, nullable=False),
        sa.Column("job_count", sa.Integer),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("result", sa.JSON),
        sa.Column("score", sa.Double),
        sa.Column("model_id", sa.String),
        sa.Column("error", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_studies"),
        sa.UniqueConstraint("idempotency_key", name="uq_studies_idempotency_key"),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="ck_studies_status"
        ),
    )
    op.create_index("ix_studies_status_id", "studies", ["status", "id"])
    op.add_column("jobs", sa.Column("study_id", sa.String))
    op.add_column("jobs", sa.Column("part", sa.JSON))
    op.add_column("jobs", sa.Column("findings", sa.JSON))
    op.create_index("ix_jobs_study_id", "jobs", ["study_id"])
