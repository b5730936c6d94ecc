"""The record of the stored files that are to go."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "removals",
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("key", sa.String, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("is_being_written", sa.Boolean, nullable=False),
        sa.Column("job_id", sa.String),
        sa.PrimaryKeyConstraint("number", name="pk_removals"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_removals_key", "removals", ["key"])
    op.create_index("ix_removals_job_id", "removals", ["job_id"])
