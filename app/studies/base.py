"""What every kind of study shares: the interface that it implements, making and reading its jobs, and its progress."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.jobs import submission
from app.jobs.schemas import DryRun
from app.jobs.tables import UNFINISHED, Job, JobMetric, is_automatic
from app.studies.request import StudyCreate
from app.studies.schemas import Result, Splitting, StudyProgress
from app.studies.tables import Study
from boostyard.pipeline.jobs.request import JobCreate, StudyJobSpec
from boostyard.pipeline.validation import within
from gpu_core.api.options import SYNONYMS
from gpu_core.api.planning import Fold
from gpu_core.errors import InvalidInput

Floats = NDArray[np.float64]

RATE_OPTIONS = ("auto_iterations", "learning_rate")  # Stating the second alone would switch the first off.
_BY_ROWS = ("fold_permutation_block",)  # It grows with the rows, on any fold.


@dataclass(frozen=True)
class StudyPlan:
    """How a study begins: its settings with their defaults, and its first jobs."""

    outline: DryRun
    settings: dict[str, Any]
    jobs: Sequence[Job]
    job_count: int | None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class StudyUpdate:
    """What follows from a study's jobs so far: its result, any new jobs, and whether it has ended."""

    result: Result | None
    score: float | None = None
    jobs: Sequence[Job] = ()  # new ones
    job_count: int | None = None  # None leaves it as it was.
    done: bool = False
    failure: str | None = None
    warnings: Sequence[str] = ()


class StudyKind(Protocol):
    """A kind of study. Each is a module with these two functions, and has a line in `lifecycle.KINDS`."""

    def begin(self, context: Context, request: StudyCreate) -> StudyPlan:
        """Check the request against its data, and prepare the first jobs."""

    def step(self, context: Context, study: Study, children: Sequence[Job]) -> StudyUpdate:
        """Work out what follows from the jobs so far, given oldest first. It writes no row, and may be repeated."""


@contextmanager
def problems_within_job() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(*(within("job", problem) for problem in error.problems)) from None


def pinned(job: JobCreate, outline: DryRun) -> JobCreate:
    """The job with ids in place of its references, so that a later upload changes nothing."""
    ids = {
        "dataset": outline.dataset_id,
        "eval_dataset": outline.eval_dataset_id,
        "pairs_dataset": outline.pairs_dataset_id,
        "init_model": outline.init_model_id,
    }
    return job.model_copy(update={field: found for field, found in ids.items() if found})


def job_of(study: Study) -> JobCreate:
    """The study's job. One that was submitted before `auto_iterations` existed stays without it."""
    job = JobCreate.model_validate(study.job)
    return with_params(job, {"auto_iterations": is_automatic(study.outline["resolved_params"])})


def options_to_state(
    context: Context, job: JobCreate, outline: DryRun, fold: Fold, names: Iterable[str] = ()
) -> dict[str, Any]:
    """The options in `names`, and any others that a job on this fold must state to be trained as `outline` is.

    Defaults follow the number of rows and each other, so stating one option can move another.
    """
    own = outline.resolved_params
    stated = {name: own[name] for name in (*RATE_OPTIONS, *names) if name in own}
    while True:
        found = submission.check(context, with_params(job, stated), fold).resolved_params
        moved = {name: own[name] for name in own if name not in (*stated, *_BY_ROWS) and found.get(name) != own[name]}
        if not moved:
            return stated
        stated |= moved


def given_options(job: JobCreate) -> set[str]:
    return {SYNONYMS.get(name, name) for name, value in job.params.items() if value is not None}


def with_params(job: JobCreate, params: Mapping[str, Any]) -> JobCreate:
    """The job with these options in place of its own, however those are spelt. None removes one."""
    kept = {name: value for name, value in job.params.items() if SYNONYMS.get(name, name) not in params}
    return job.model_copy(
        update={"params": kept | {name: value for name, value in params.items() if value is not None}}
    )


def prepare_child(context: Context, job: JobCreate, part: StudyJobSpec) -> Job:
    """Check a study's job, and make its row, which is not stored yet. It waits for a restarting GPU worker."""
    prepared = submission.prepare(context, with_params(job, part.params), part.fold, may_wait=True)
    prepared.part = part.model_dump(mode="json")
    return prepared


def children_of(session: Session, study_id: str) -> Sequence[Job]:
    return session.scalars(select(Job).filter_by(study_id=study_id).order_by(Job.id)).all()


def spec_of(job: Job) -> StudyJobSpec:
    return StudyJobSpec.model_validate(job.part)


def score_of(job: Job) -> float | None:
    return job.findings["score"] if job.findings else None


def unfinished(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if job.status in UNFINISHED]


def splitting_of(job: JobCreate, outline: DryRun) -> Splitting:
    if job.time_column or outline.resolved_params["has_time"]:
        return "time"
    return "grouped" if job.group_id else "stratified" if outline.classes else "random"


def seen_rows_warnings(job: JobCreate) -> list[str]:
    warning = "If `job.init_model` was trained on any of these rows, the scores flatter it."
    return [warning] if job.init_model else []


def read_curves(context: Context, job: Job, side: Literal["learn", "eval"]) -> dict[str, Floats]:
    """A job's metrics after each tree, as arrays in which NaN stands for a value that is missing."""
    query = select(JobMetric.iteration, getattr(JobMetric, side)).where(JobMetric.job_id == job.id)
    with context.database.read() as session:
        stored: dict[int, dict[str, float | None]] = dict(session.execute(query).all())
    # A tree that metric_period skips may have no row.
    records = [stored.get(iteration, {}) for iteration in range(max(stored, default=-1) + 1)]
    names = dict.fromkeys(name for record in records for name in record)
    return {name: np.array([record.get(name) for record in records], np.float64) for name in names}


def study_folder(study_id: str) -> str:
    return f"studies/{study_id}"


def progress_of(study: Study, children: Sequence[Job], moment: datetime) -> StudyProgress:
    """A study's progress at `moment`. One that has ended needs no `children`."""
    elapsed = ((study.finished_at or moment) - study.started_at).total_seconds() if study.started_at else 0.0
    if study.status in UNFINISHED:
        done, count = len(children) - len(unfinished(children)), max(study.job_count or 0, len(children))
        # Under a budget of seconds, what jobs save by stopping early goes to more jobs. Under `auto_iterations`,
        # `iterations` is a distant cap, and the jobs so far are the better guide.
        counts_all_trees = not study.settings.get("seconds") and not is_automatic(study.outline["resolved_params"])
        is_bound = counts_all_trees and any(job.may_stop_early for job in children)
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
