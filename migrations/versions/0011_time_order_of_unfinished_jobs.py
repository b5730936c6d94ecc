"""A time column no longer turns `has_time` on. Unfinished jobs keep it, so that their snapshots still fit."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    jobs = sa.table("jobs", sa.column("id"), sa.column("status"), sa.column("request", sa.JSON))
    unfinished = sa.select(jobs.c.id, jobs.c.request).where(jobs.c.status.in_(("queued", "running")))
    connection = op.get_bind()
    for job_id, request in connection.execute(unfinished).all():
        if request.get("time_column"):
            request["params"] = {**request.get("params", {}), "has_time": True}
            connection.execute(jobs.update().where(jobs.c.id == job_id).values(request=request))
