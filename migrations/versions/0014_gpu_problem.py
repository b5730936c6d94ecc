"""Why a worker cannot use its machine's GPU."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("workers", sa.Column("gpu_problem", sa.String))
