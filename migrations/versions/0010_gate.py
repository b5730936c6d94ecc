"""Batches that a schedule has set aside, and what the gate made of each model."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("schedule_id", sa.String, nullable=False),
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("dataset", sa.String, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_batches"),
        sa.ForeignKeyConstraint(["schedule_id"], ["schedules.id"], name="fk_batches_schedule_id", ondelete="CASCADE"),
    )
    op.create_index("ix_batches_schedule_id_id", "batches", ["schedule_id", "id"])
    op.add_column("runs", sa.Column("screening", sa.JSON))
    op.add_column("runs", sa.Column("seen_folder", sa.String))
    op.add_column("jobs", sa.Column("run_id", sa.String))
    op.add_column("jobs", sa.Column("row_selection", sa.String))
    op.add_column("models", sa.Column("gate", sa.String))
    op.execute(
        "UPDATE jobs SET run_id = (SELECT max(runs.id) FROM runs WHERE runs.job_id = jobs.id) "
        "WHERE id IN (SELECT job_id FROM runs)"
    )
    for outcome, gate in (("pending", "pending"), ("failed", "pending"), ("promoted",) * 2, ("rejected",) * 2):
        op.execute(
            f"UPDATE models SET gate = '{gate}' WHERE job_id IN (SELECT job_id FROM runs WHERE outcome = '{outcome}')"
        )
