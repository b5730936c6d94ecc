"""Tags and descriptions of jobs and models."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    for table in ("jobs", "models"):
        op.add_column(table, sa.Column("tags", sa.JSON, nullable=False, server_default="{}"))
        op.add_column(table, sa.Column("description", sa.String, nullable=False, server_default=""))
        op.add_column(table, sa.Column("search_text", sa.String, nullable=False, server_default=""))
