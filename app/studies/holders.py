"""Which datasets and models a study cannot do without. Between two of its jobs, no job would speak for them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.jobs.tables import UNFINISHED
from app.studies.tables import Study

_INPUTS = ("dataset", "eval_dataset", "pairs_dataset", "init_model")


def study_needing(session: Session, resource_id: str) -> str | None:
    studies = session.execute(select(Study.id, Study.job).where(Study.status.in_(UNFINISHED)))
    return next((study_id for study_id, job in studies if resource_id in map(job.get, _INPUTS)), None)
