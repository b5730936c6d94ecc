"""Jobs' metrics after each tree, as arrays in which NaN stands for a value that is missing."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from app.context import Context
from app.jobs.tables import Job, JobMetric

Floats = NDArray[np.float64]


def read_curves(context: Context, job: Job, side: Literal["learn", "eval"]) -> dict[str, Floats]:
    query = select(getattr(JobMetric, side)).where(JobMetric.job_id == job.id).order_by(JobMetric.iteration)
    with context.database.read() as session:
        records = session.scalars(query).all()
    names = dict.fromkeys(name for record in records for name in record)
    return {name: np.array([record.get(name) for record in records], np.float64) for name in names}
