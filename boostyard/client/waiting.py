"""Following a job or a study until it ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from boostyard.client.connection import UNAVAILABLE, Connection, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.replies import Job, Study
from boostyard.progress import ProgressBar

Work = TypeVar("Work", Job, Study)

_UNFINISHED = ("queued", "running")
_POLL_SECONDS = 0.5
_STUDY_POLL_SECONDS = 2
# A job outlives a restart of the service, so the wait should too.
_OUTAGE_SECONDS = 120


@contextmanager
def cancelled_on_interrupt(work: Job | Study, cancel: Callable[[str], object]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        title = f"{type(work).__name__} {work.id}"
        try:
            cancel(work.id)
            interrupt.add_note(f"{title} was cancelled.")
        except BoostyardError as error:
            interrupt.add_note(f"{title} was not cancelled. {error}")
        raise


def wait_for(connection: Connection, job: Job, progress: bool) -> Job:
    with ProgressBar(f"Training {job.model_name}", visible=progress) as bar:

        def poll() -> Job:
            latest = Job(**connection.get(route("jobs", job.id), wait=_POLL_SECONDS))
            if progress and latest.progress.iteration:
                _draw(connection, latest, bar)
            return latest

        return _until_ended(job, poll)


def wait_for_study(connection: Connection, study: Study, progress: bool) -> Study:
    with ProgressBar(f"Study {study.id}", visible=progress, unit="jobs") as bar:

        def poll() -> Study:
            latest = Study(**connection.get(route("studies", study.id), wait=_STUDY_POLL_SECONDS))
            if latest.status != "queued":
                remaining = latest.progress.remaining_seconds if latest.status in _UNFINISHED else None
                score, at_most = {latest.metric: latest.score}, latest.progress.remaining_is_upper_bound
                bar.update(latest.progress.jobs_done, latest.progress.jobs, remaining, score, at_most)
            return latest

        return _until_ended(study, poll)


def _until_ended(work: Work, poll: Callable[[], Work]) -> Work:
    """Warns of what it did not carry at the start."""
    known, heard_at = set(work.warnings or ()), time.monotonic()
    while True:
        try:
            work = poll()
        except BoostyardError as error:
            if error.status not in (None, *UNAVAILABLE) or time.monotonic() - heard_at > _OUTAGE_SECONDS:
                error.add_note(f"The {type(work).__name__.lower()} is {work.id}.")
                raise
            time.sleep(_POLL_SECONDS)
            continue
        warn(message for message in work.warnings or () if message not in known)
        known, heard_at = known | set(work.warnings or ()), time.monotonic()
        if work.status not in _UNFINISHED:
            return work


def _draw(connection: Connection, job: Job, bar: ProgressBar) -> None:
    done, metrics = job.progress.iteration, {}
    # History rows count from 0, so the last tree's comes after `done - 2`.
    for row in connection.get(route("jobs", job.id, "metrics"), after=done - 2, limit=1)["items"]:
        part = "eval" if row["eval"] else "learn"
        metrics = {f"{part} {name}": value for name, value in row[part].items()}
    remaining = job.progress.remaining_seconds if job.status in _UNFINISHED else None
    bar.update(done, job.progress.iterations, remaining, metrics, job.progress.remaining_is_upper_bound)
