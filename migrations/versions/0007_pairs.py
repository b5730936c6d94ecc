"""The dataset of pairs that a ranking job reads."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("pairs_dataset_id", sa.String))
