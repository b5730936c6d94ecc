"""How far a study is, and how long it has left."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean

from app.jobs.tables import UNFINISHED, Job
from app.studies.base import unfinished
from app.studies.schemas import StudyProgress
from app.studies.tables import Study


def progress_of(study: Study, children: Sequence[Job], moment: datetime) -> StudyProgress:
    """A study's progress at `moment`. One that has ended needs no `children`."""
    elapsed = ((study.finished_at or moment) - study.started_at).total_seconds() if study.started_at else 0.0
    if study.status in UNFINISHED:
        done, count = len(children) - len(unfinished(children)), max(study.job_count or 0, len(children))
        # Under a budget of seconds, what jobs save by stopping early goes to more jobs.
        is_bound = any(job.may_stop_early for job in children) and not study.settings.get("seconds")
        left = _seconds_left(children, count - done, typical_seconds(children, all_trees=is_bound))
    else:
        done, count, is_bound = study.jobs_done, study.jobs_done, False
        left = 0.0 if study.status == "succeeded" else None
    return StudyProgress(
        jobs_done=done, jobs=count, elapsed_seconds=elapsed, remaining_seconds=left, remaining_is_upper_bound=is_bound
    )


def typical_seconds(children: Sequence[Job], all_trees: bool = False) -> float | None:
    """What a job takes: the mean of those that have succeeded, or before there is one, what the running ones expect.

    With `all_trees`, it is what they would have taken had none stopped early.
    """
    taken = [
        # The first counts setting up, and the second earlier attempts.
        max((job.finished_at - job.started_at).total_seconds(), job.elapsed_seconds)
        + (_seconds_saved(job) if all_trees else 0.0)
        for job in children
        if job.status == "succeeded" and job.started_at and job.finished_at
    ]
    expected = [job.elapsed_seconds + job.remaining_seconds for job in children if job.remaining_seconds is not None]
    return fmean(taken or expected) if taken or expected else None


def _seconds_saved(job: Job) -> float:
    if job.stop_reason not in ("early_stopping", "pruned") or not job.finished_trees:
        return 0.0
    return job.elapsed_seconds * (int(job.resolved_params["iterations"]) / job.finished_trees - 1)


def _seconds_left(children: Sequence[Job], jobs_left: int, typical: float | None) -> float | None:
    if typical is None:
        return None
    running = [
        typical if job.remaining_seconds is None else job.remaining_seconds
        for job in children
        if job.status == "running"
    ]
    work = sum(running) + typical * (jobs_left - len(running))
    return max([work / max(len(running), 1), *running])
