"""How far a study is, and how long it has left."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean

from app.jobs.tables import UNFINISHED, Job
from app.studies.frame import unfinished
from app.studies.schemas import StudyProgress
from app.studies.tables import Study


def progress_of(study: Study, children: Sequence[Job], moment: datetime) -> StudyProgress:
    """A study that has ended needs no `children`."""
    elapsed = ((study.finished_at or moment) - study.started_at).total_seconds() if study.started_at else 0.0
    if study.status not in UNFINISHED:
        left = 0.0 if study.status == "succeeded" else None
        done = study.jobs_done
        return StudyProgress(jobs_done=done, jobs=done, elapsed_seconds=elapsed, remaining_seconds=left)
    done, count = len(children) - len(unfinished(children)), max(study.job_count or 0, len(children))
    left = _seconds_left(children, count - done)
    return StudyProgress(jobs_done=done, jobs=count, elapsed_seconds=elapsed, remaining_seconds=left)


def typical_seconds(children: Sequence[Job]) -> float | None:
    """What a job takes: the mean of those that have succeeded, or before there is one, what the running ones expect."""
    taken = [
        # The first counts setting up, and the second earlier attempts.
        max((job.finished_at - job.started_at).total_seconds(), job.elapsed_seconds)
        for job in children
        if job.status == "succeeded" and job.started_at and job.finished_at
    ]
    expected = [job.elapsed_seconds + job.remaining_seconds for job in children if job.remaining_seconds is not None]
    return fmean(taken or expected) if taken or expected else None


def _seconds_left(children: Sequence[Job], jobs_left: int) -> float | None:
    if (typical := typical_seconds(children)) is None:
        return None
    running = [
        typical if job.remaining_seconds is None else job.remaining_seconds
        for job in children
        if job.status == "running"
    ]
    work = sum(running) + typical * (jobs_left - len(running))
    return max([work / max(len(running), 1), *running])
