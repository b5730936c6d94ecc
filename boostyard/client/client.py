"""What a user can ask of a running service."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from boostyard.client import uploads
from boostyard.client.connection import Connection, Request, idempotency_key, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.model import RemoteModel
from boostyard.client.replies import Dataset, Delivery, Job, Key, Label, ModelDetails, Run, Schedule, Source, Webhook
from boostyard.client.tables import Table
from boostyard.client.uploads import Data
from boostyard.client.waiting import wait_for

_DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """The service at `url`, else at `BOOSTYARD_URL`, else on this machine's port 8000. Threads may share a client.

    `api_key` is by default `BOOSTYARD_API_KEY`; a service with no keys needs none.
    `timeout` is the seconds of silence after which a request fails. One that is safe to repeat is then sent again, up
    to `retries` times. Lists come newest first, and are fetched as they are read.
    """

    def __init__(
        self, url: str | None = None, *, api_key: str | None = None, timeout: float | None = 600, retries: int = 3
    ) -> None:
        url = url or os.environ.get("BOOSTYARD_URL") or _DEFAULT_URL
        api_key = os.environ.get("BOOSTYARD_API_KEY", "") if api_key is None else api_key
        self._connection = Connection(url, api_key.strip(), timeout, retries)

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return self._connection.url

    def close(self) -> None:
        self._connection.close()

    # Training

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
        refit: bool = False,
        time_limit_seconds: float | None = None,
        shards: int | None = None,
        params: Mapping[str, Any] | None = None,
        progress: bool = True,
        **options: Any,
    ) -> RemoteModel:
        """Upload the data unless it is a stored `Dataset`, train on it and wait. Ctrl-C cancels the job.

        Training options, under CatBoost's names, are keywords, as in `depth=8`, or go in `params`.
        """
        job = self.submit(
            data,
            target,
            model_name=model_name,
            eval_dataset=eval_dataset,
            eval_fraction=eval_fraction,
            weight=weight,
            baseline=baseline,
            time_column=time_column,
            id_column=id_column,
            group_id=group_id,
            group_weight=group_weight,
            pairs_dataset=pairs_dataset,
            positive_label=positive_label,
            init_model=init_model,
            refit=refit,
            time_limit_seconds=time_limit_seconds,
            shards=shards,
            params=params,
            **options,
        )
        try:
            job = wait_for(self._connection, job, progress)
        except KeyboardInterrupt as interrupt:
            try:
                self.cancel(job.id)
                interrupt.add_note(f"Job {job.id} was cancelled.")
            except BoostyardError as error:
                interrupt.add_note(f"Job {job.id} was not cancelled. {error}")
            raise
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
        refit: bool = False,
        time_limit_seconds: float | None = None,
        shards: int | None = None,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        """Queue the job that `train` would, and return at once."""
        if repeated := sorted(options.keys() & (params or {}).keys()):
            raise TypeError(f"Given both as a keyword and in `params`: {', '.join(repeated)}.")
        body = {
            "target": target if isinstance(target, str) else list(target),
            "model_name": model_name,
            "eval_fraction": eval_fraction,
            "weight": weight,
            "baseline": baseline,
            "time_column": time_column,
            "id_column": id_column,
            "group_id": group_id,
            "group_weight": group_weight,
            "positive_label": positive_label,
            "init_model": init_model.details.id if isinstance(init_model, RemoteModel) else init_model,
            "refit": refit,
            "time_limit_seconds": time_limit_seconds,
            "shards": shards,
            "params": {**(params or {}), **options},
        }
        given = {name: value for name, value in body.items() if value is not None}
        tables = {
            "dataset": (data, uploads.stored),
            "eval_dataset": (eval_dataset, uploads.stored_apart),
            "pairs_dataset": (pairs_dataset, uploads.stored_apart),
        }
        with uploads.deleted_if_refused(self.delete_dataset) as uploaded:
            for field, (table, store) in tables.items():
                if table is not None:
                    dataset = store(self._connection, table)
                    given[field] = dataset.id
                    if dataset is not table:
                        uploaded.append(dataset)
            job = Job(**self._connection.json(Request("POST", route("jobs"), headers=idempotency_key(), json=given)))
        warn(job.warnings)
        return job

    def wait(self, job_id: str, *, progress: bool = True) -> Job:
        """The job once it has ended, however it ended. Ctrl-C stops the wait and leaves the job running."""
        try:
            return wait_for(self._connection, self.job(job_id), progress)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The job goes on. To stop it, call client.cancel({job_id!r}).")
            raise

    def job(self, job_id: str) -> Job:
        return Job(**self._connection.get(route("jobs", job_id)))

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        return (Job(**item) for item in self._connection.items(route("jobs"), status=status))

    def cancel(self, job_id: str) -> Job:
        return Job(**self._connection.json(Request("POST", route("jobs", job_id, "cancel"))))

    def delete_job(self, job_id: str) -> None:
        """Delete a job that has ended. Its model stays."""
        self._delete("jobs", job_id)

    # Datasets

    def upload(
        self,
        data: Table,
        name: str | None = None,
        *,
        column_types: Mapping[str, str] | None = None,
        append: bool = False,
    ) -> Dataset:
        """Store a table as the next version of `name`, which by default is the file's name, or else a new one.

        With `append`, the new version holds the last one's rows and then these.
        """
        return uploads.upload(self._connection, data, name, column_types, append)

    def retype(
        self,
        reference: str,
        column_types: Mapping[str, str],
        *,
        decimal_mark: str | None = None,
        date_order: str | None = None,
        missing_values: Sequence[str] | None = None,
    ) -> Dataset:
        """Make the name's next version from this one's rows, with other types for some columns."""
        spellings = {"decimal_mark": decimal_mark, "date_order": date_order, "missing_values": missing_values}
        given = {name: value for name, value in spellings.items() if value is not None}
        body = {"column_types": dict(column_types), **given}
        request = Request("POST", route("datasets", reference, "retype"), json=body, repeatable=False)
        retyped = Dataset(**self._connection.json(request))
        warn(retyped.warnings)
        return retyped

    def dataset(self, reference: str) -> Dataset:
        """By id, by `name@3`, or by name for the latest version."""
        return Dataset(**self._connection.get(route("datasets", reference)))

    def datasets(self, name: str | None = None) -> Iterator[Dataset]:
        return (Dataset(**item) for item in self._connection.items(route("datasets"), name=name))

    def delete_dataset(self, reference: str) -> None:
        """Delete one version, by id or `name@3`."""
        self._delete("datasets", reference)

    def sources(self) -> Iterator[Source]:
        """The places that the operator has configured to pull rows from, by name."""
        return (Source(**item) for item in self._connection.items(route("sources")))

    def pull(self, source: str, dataset: str) -> Dataset:
        """Store a source's rows as the dataset's next version. If they are unchanged, the latest version is given."""
        # A failing source is a 502, which would be read again and again.
        request = Request("POST", route("sources", source, "pull"), json={"dataset": dataset}, repeatable=False)
        pulled = Dataset(**self._connection.json(request))
        warn(pulled.warnings)
        return pulled

    # Models

    def model(self, reference: str) -> RemoteModel:
        """By id, by `name@3`, by `name@alias`, or by name for the latest version."""
        return RemoteModel(self._connection, ModelDetails(**self._connection.get(route("models", reference))))

    def models(self, name: str | None = None) -> Iterator[RemoteModel]:
        items = self._connection.items(route("models"), name=name)
        return (RemoteModel(self._connection, ModelDetails(**item)) for item in items)

    def rollback(self, name: str, alias: str = "champion") -> RemoteModel:
        """Undo the alias's last move, and give the model that it holds now. A second rollback undoes the first."""
        request = Request("POST", route("models", name, "aliases", alias, "rollback"), repeatable=False)
        return self.model(self._connection.json(request)["model_id"])

    def delete_model(self, reference: str) -> None:
        """Delete one version, by id or `name@3`."""
        self._delete("models", reference)

    # Schedules

    def create_schedule(self, name: str, cron: str, job: Mapping[str, Any], **fields: Any) -> Schedule:
        """`job` and `fields`, such as `timezone` and `promotion`, are those of `POST /v1/schedules`."""
        body = {"name": name, "cron": cron, "job": dict(job), **fields}
        return self._save_schedule(Request("POST", route("schedules"), json=body, repeatable=False))

    def change_schedule(self, reference: str, **fields: Any) -> Schedule:
        """Replace the fields given, as in `paused=True`."""
        # Once it is renamed, its old name would not find it again.
        path, repeatable = route("schedules", reference), "name" not in fields
        return self._save_schedule(Request("PATCH", path, json=fields, repeatable=repeatable))

    def schedule(self, reference: str) -> Schedule:
        """By id or by name."""
        return Schedule(**self._connection.get(route("schedules", reference)))

    def schedules(self) -> Iterator[Schedule]:
        return (Schedule(**item) for item in self._connection.items(route("schedules")))

    def run_schedule(self, reference: str) -> Run:
        """Start a run now, and return at once."""
        return Run(
            **self._connection.json(Request("POST", route("schedules", reference, "run"), headers=idempotency_key()))
        )

    def runs(self, schedule: str) -> Iterator[Run]:
        return (Run(**item) for item in self._connection.items(route("schedules", schedule, "runs")))

    def delete_schedule(self, reference: str) -> None:
        self._delete("schedules", reference)

    # Webhooks

    def create_webhook(self, url: str, events: Sequence[str] | None = None) -> Webhook:
        """Have outcomes posted to `url`, by default all kinds. Only the result of this call holds the `secret`."""
        body = {"url": url} if events is None else {"url": url, "events": events}
        return Webhook(**self._connection.json(Request("POST", route("webhooks"), json=body, repeatable=False)))

    def webhooks(self) -> Iterator[Webhook]:
        return (Webhook(**item) for item in self._connection.items(route("webhooks")))

    def deliveries(self, webhook_id: str, status: str | None = None) -> Iterator[Delivery]:
        items = self._connection.items(route("webhooks", webhook_id, "deliveries"), status=status)
        return (Delivery(**item) for item in items)

    def delete_webhook(self, webhook_id: str) -> None:
        self._delete("webhooks", webhook_id)

    # Keys

    def create_key(self, role: str, name: str | None = None) -> Key:
        """`role` is predict, read, write or admin. Only the result of this call holds the secret, as `key`."""
        request = Request("POST", route("keys"), json={"role": role, "name": name}, repeatable=False)
        key = Key(**self._connection.json(request))
        warn(key.warnings)
        return key

    def keys(self) -> Iterator[Key]:
        return (Key(**item) for item in self._connection.items(route("keys")))

    def revoke_key(self, key_id: str) -> None:
        self._connection.send(Request("DELETE", route("keys", key_id)))

    def _save_schedule(self, request: Request) -> Schedule:
        schedule = Schedule(**self._connection.json(request))
        warn(schedule.warnings)
        return schedule

    def _delete(self, kind: str, reference: str) -> None:
        # A second try would be told that there is no such thing.
        self._connection.send(Request("DELETE", route(kind, reference), repeatable=False))
