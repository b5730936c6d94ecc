"""The client's calls on jobs, with what studies share: building a job's request, and waiting for the end."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from boostyard.client import uploads
from boostyard.client.catalog import CatalogCalls
from boostyard.client.connection import UNAVAILABLE, Connection, Request, idempotency_key, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.model import RemoteModel
from boostyard.client.replies import Job, Label, Study
from boostyard.client.uploads import Data
from boostyard.progress import ProgressBar

_OTHER_TABLES = ("eval_dataset", "pairs_dataset")
_JOB_FIELDS = (
    *_OTHER_TABLES,
    *("model_name", "eval_fraction", "weight", "baseline", "time_column", "id_column", "group_id", "group_weight"),
    *("positive_label", "init_model", "refit", "time_limit_seconds", "shards", "preset", "tags", "description"),
)

Work = TypeVar("Work", Job, Study)

_UNFINISHED = ("queued", "running")
_POLL_SECONDS = 0.5
_STUDY_POLL_SECONDS = 2
# A job outlives a restart of the service, so the wait should too.
_OUTAGE_SECONDS = 120


class JobCalls(CatalogCalls):
    def train(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        model_name: str | None = None,
        eval_dataset: Data | None = None,
        eval_fraction: float | None = None,
        weight: str | None = None,
        baseline: str | Sequence[str] | None = None,
        time_column: str | None = None,
        id_column: str | None = None,
        group_id: str | None = None,
        group_weight: str | None = None,
        pairs_dataset: Data | None = None,
        positive_label: Label | None = None,
        init_model: RemoteModel | str | None = None,
        refit: bool | None = None,
        time_limit_seconds: float | None = None,
        shards: int | None = None,
        preset: Literal["default", "best"] | None = None,
        tags: Mapping[str, str] | None = None,
        description: str | None = None,
        params: Mapping[str, Any] | None = None,
        progress: bool = True,
        **options: Any,
    ) -> RemoteModel:
        """Upload the data unless it is a stored `Dataset`, train on it and wait. Ctrl-C cancels the job.

        Training options, under CatBoost's names, are keywords, as in `depth=8`, or go in `params`.
        """
        job = self._submit(locals())
        with cancelled_on_interrupt(job, self.cancel):
            job = _wait_for_job(self._connection, job, progress)
        if job.error:
            raise BoostyardError(f"Job {job.id} failed: {job.error.message}")
        if job.model_id is None:
            raise BoostyardError(f"Job {job.id} was {job.status}, and left no model.")
        return self.model(job.model_id)

    def submit(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        model_name: str | None = None,
        eval_dataset: Data | None = None,
        eval_fraction: float | None = None,
        weight: str | None = None,
        baseline: str | Sequence[str] | None = None,
        time_column: str | None = None,
        id_column: str | None = None,
        group_id: str | None = None,
        group_weight: str | None = None,
        pairs_dataset: Data | None = None,
        positive_label: Label | None = None,
        init_model: RemoteModel | str | None = None,
        refit: bool | None = None,
        time_limit_seconds: float | None = None,
        shards: int | None = None,
        preset: Literal["default", "best"] | None = None,
        tags: Mapping[str, str] | None = None,
        description: str | None = None,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        """Queue the job that `train` would, and return at once."""
        return self._submit(locals())

    def wait(self, job_id: str, *, progress: bool = True) -> Job:
        """The job once it has ended, however it ended. Ctrl-C stops the wait and leaves the job running."""
        try:
            return _wait_for_job(self._connection, self.job(job_id), progress)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The job goes on. To stop it, call client.cancel({job_id!r}).")
            raise

    def job(self, job_id: str) -> Job:
        return Job(**self._connection.get(route("jobs", job_id)))

    def jobs(self, status: str | None = None, *, search: str | None = None) -> Iterator[Job]:
        """`search` is part of an id, a model name, a target, a description or a tag's `key=value`."""
        return (Job(**item) for item in self._connection.items(route("jobs"), status=status, search=search))

    def tag_job(self, job_id: str, tags: Mapping[str, str | None] | None = None, description: str | None = None) -> Job:
        """Set these tags, or with None remove them, and replace the description if one is given."""
        return Job(**self._tag("jobs", job_id, tags, description))

    def cancel(self, job_id: str) -> Job:
        return Job(**self._connection.json(Request("POST", route("jobs", job_id, "cancel"))))

    def delete_job(self, job_id: str) -> None:
        """Delete a job that has ended. Its model stays."""
        self._delete("jobs", job_id)

    def _submit(self, arguments: Mapping[str, Any]) -> Job:
        """Queue a job from the arguments of `train` or `submit`."""
        keywords = {name: arguments[name] for name in (*_JOB_FIELDS, "params")} | arguments["options"]
        with job_request(self._connection, arguments["data"], arguments["target"], keywords) as body:
            job = Job(**self._connection.json(Request("POST", route("jobs"), headers=idempotency_key(), json=body)))
        warn(job.warnings)
        return job


@contextmanager
def job_request(
    connection: Connection, data: Data, target: str | Sequence[str], keywords: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Upload a job's tables, and give its request. The uploads are deleted if the service refuses the block.

    A keyword that is no field of a job is a training option.
    """
    options = dict(keywords)
    params = options.pop("params", None) or {}
    body = {name: value for name in _JOB_FIELDS if (value := options.pop(name, None)) is not None}
    if repeated := sorted(options.keys() & params.keys()):
        raise TypeError(f"Given both as a keyword and in `params`: {', '.join(repeated)}.")
    body |= {"dataset": data, "target": target if isinstance(target, str) else list(target)}
    body["params"] = {**params, **options}
    if isinstance(body.get("init_model"), RemoteModel):
        body["init_model"] = body["init_model"].details.id

    def delete(dataset_id: str) -> None:
        connection.send(Request("DELETE", route("datasets", dataset_id), repeatable=False))

    with uploads.deleted_if_refused(delete) as uploaded:
        for field in ("dataset", *_OTHER_TABLES):
            if (table := body.get(field)) is not None:
                dataset = (uploads.stored if field == "dataset" else uploads.stored_apart)(connection, table)
                body[field] = dataset.id
                if dataset is not table:
                    uploaded.append(dataset)
        yield body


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


def _wait_for_job(connection: Connection, job: Job, progress: bool) -> Job:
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
    """Poll until the job or study ends, through a short outage, and pass on each warning that is new."""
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
