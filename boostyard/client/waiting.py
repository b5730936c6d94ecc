"""Following a job until it ends."""

import time

from boostyard.client.connection import UNAVAILABLE, Connection, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.replies import Job
from boostyard.progress import ProgressBar

_UNFINISHED = ("queued", "running")
_POLL_SECONDS = 0.5
# A job outlives a restart of the service, so the wait should too.
_OUTAGE_SECONDS = 120


def wait_for(connection: Connection, job: Job, progress: bool) -> Job:
    """Warns of what the job did not carry at the start."""
    known, heard_at = set(job.warnings), time.monotonic()
    with ProgressBar(f"Training {job.model_name}", visible=progress) as bar:
        while True:
            try:
                job = Job(**connection.get(route("jobs", job.id), wait=_POLL_SECONDS))
                if progress and job.progress.iteration:
                    _draw(connection, job, bar)
            except BoostyardError as error:
                if error.status not in (None, *UNAVAILABLE) or time.monotonic() - heard_at > _OUTAGE_SECONDS:
                    error.add_note(f"The job is {job.id}.")
                    raise
                time.sleep(_POLL_SECONDS)
                continue
            warn(message for message in job.warnings if message not in known)
            known, heard_at = known | set(job.warnings), time.monotonic()
            if job.status not in _UNFINISHED:
                return job


def _draw(connection: Connection, job: Job, bar: ProgressBar) -> None:
    done, metrics = job.progress.iteration, {}
    # History rows count from 0, so the last tree's comes after `done - 2`.
    for row in connection.get(route("jobs", job.id, "metrics"), after=done - 2, limit=1)["items"]:
        part = "eval" if row["eval"] else "learn"
        metrics = {f"{part} {name}": value for name, value in row[part].items()}
    remaining = job.progress.remaining_seconds if job.status in _UNFINISHED else None
    bar.update(done, job.progress.iterations, remaining, metrics)
