"""What a kind of study gives to the stepping, and how it makes and reads its jobs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.validation import within
from app.jobs import submission
from app.jobs.parts import Part
from app.jobs.request import JobCreate
from app.jobs.schemas import DryRun
from app.jobs.tables import UNFINISHED, Job
from app.studies.request import StudyCreate
from app.studies.schemas import Result, Splitting
from app.studies.tables import Study
from gpu_core.api.options import SYNONYMS
from gpu_core.errors import InvalidInput


@dataclass(frozen=True)
class Beginning:
    outline: DryRun
    settings: dict[str, Any]
    jobs: Sequence[Job]
    job_count: int | None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Step:
    result: Result | None
    score: float | None = None
    jobs: Sequence[Job] = ()  # new ones
    job_count: int | None = None  # None leaves it as it was.
    done: bool = False
    failure: str | None = None
    warnings: Sequence[str] = ()


class StudyKind(Protocol):
    def begin(self, context: Context, request: StudyCreate) -> Beginning:
        """Check the request against its data, and prepare the first jobs."""

    def step(self, context: Context, study: Study, children: Sequence[Job]) -> Step:
        """What follows from the jobs so far, oldest first. It writes no row, and may be asked again."""


@contextmanager
def about_the_job() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(*(within("job", problem) for problem in error.problems)) from None


def pinned(job: JobCreate, outline: DryRun) -> JobCreate:
    ids = {
        "dataset": outline.dataset_id,
        "eval_dataset": outline.eval_dataset_id,
        "pairs_dataset": outline.pairs_dataset_id,
        "init_model": outline.init_model_id,
    }
    return job.model_copy(update={field: found for field, found in ids.items() if found})


def given_options(job: JobCreate) -> set[str]:
    return {SYNONYMS.get(name, name) for name, value in job.params.items() if value is not None}


def with_params(job: JobCreate, params: Mapping[str, Any]) -> JobCreate:
    """These take the place of the job's own, however those are spelt. None removes one."""
    kept = {name: value for name, value in job.params.items() if SYNONYMS.get(name, name) not in params}
    return job.model_copy(
        update={"params": kept | {name: value for name, value in params.items() if value is not None}}
    )


def child(context: Context, job: JobCreate, part: Part) -> Job:
    """A job that has been checked, and is not stored yet. It waits for a GPU worker that is restarting."""
    prepared = submission.prepare(context, with_params(job, part.params), part.fold, may_wait=True)
    prepared.part = part.model_dump(mode="json")
    return prepared


def children_of(session: Session, study_id: str) -> Sequence[Job]:
    return session.scalars(select(Job).filter_by(study_id=study_id).order_by(Job.id)).all()


def part_of(job: Job) -> Part:
    return Part.model_validate(job.part)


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
