"""How each dataset's file was read."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("format", sa.String))
    op.add_column("datasets", sa.Column("read_options", sa.JSON, nullable=False, server_default="{}"))
