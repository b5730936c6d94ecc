"""Jobs' metrics after each tree, as arrays in which NaN stands for a value that is missing."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from app.core.context import Context
from app.jobs.tables import Job, JobMetric

Floats = NDArray[np.float64]


def read_curves(context: Context, job: Job, side: Literal["learn", "eval"]) -> dict[str, Floats]:
    query = select(JobMetric.iteration, getattr(JobMetric, side)).where(JobMetric.job_id == job.id)
    with context.database.read() as session:
        stored: dict[int, dict[str, float | None]] = dict(session.execute(query).all())
    # A tree that metric_period skips may have no row.
    records = [stored.get(iteration, {}) for iteration in range(max(stored, default=-1) + 1)]
    names = dict.fromkeys(name for record in records for name in record)
    return {name: np.array([record.get(name) for record in records], np.float64) for name in names}
