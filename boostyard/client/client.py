"""The client: its connection, and calls on schedules, webhooks, keys and the audit log. Base classes hold the rest."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from boostyard.client.connection import Connection, Request, idempotency_key, route
from boostyard.client.errors import warn
from boostyard.client.jobs import JobCalls
from boostyard.client.monitoring import MonitorCalls
from boostyard.client.replies import AuditEntry, Batch, Delivery, Key, Run, Schedule, Webhook
from boostyard.client.studies import StudyCalls

_DEFAULT_URL = "http://127.0.0.1:8000"


class Client(JobCalls, StudyCalls, MonitorCalls):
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

    # Schedules

    def create_schedule(self, name: str, cron: str, job: Mapping[str, Any], **fields: Any) -> Schedule:
        """`job` and `fields`, such as `source`, `on_drift` and `promotion`, are those of `POST /v1/schedules`."""
        body = {"name": name, "cron": cron, "job": dict(job), **fields}
        return self._save_schedule(Request("POST", route("schedules"), json=body, repeatable=False))

    def change_schedule(self, reference: str, **fields: Any) -> Schedule:
        """Replace the fields given, as in `paused=True`. With `expected_revision`, only if that is still its own."""
        # Once it is changed, its old name would not find it again, and its old revision would be refused.
        path, repeatable = route("schedules", reference), fields.keys().isdisjoint({"name", "expected_revision"})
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

    def set_aside(self, schedule: str) -> Iterator[Batch]:
        """The batches of rows whose labels the schedule's runs found suspect, newest first."""
        return (Batch(**item) for item in self._connection.items(route("schedules", schedule, "set-aside")))

    def accept_batch(self, schedule: str, batch_id: str) -> Batch:
        """Say that a batch's labels are right, so that the schedule trains on it from its next run on."""
        path = route("schedules", schedule, "set-aside", batch_id, "accept")
        return Batch(**self._connection.json(Request("POST", path)))

    def delete_schedule(self, reference: str) -> None:
        self._delete("schedules", reference)

    # Webhooks

    def create_webhook(self, url: str, events: Sequence[str] | None = None) -> Webhook:
        """Have events posted to `url`, by default all kinds. Only the result of this call holds the `secret`."""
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

    def audit(self, subject: str | None = None, action: str | None = None) -> Iterator[AuditEntry]:
        """Who changed what: everything, or only a `subject` such as `churn@champion`, or one kind of `action`."""
        return (AuditEntry(**item) for item in self._connection.items(route("audit"), subject=subject, action=action))

    def _save_schedule(self, request: Request) -> Schedule:
        schedule = Schedule(**self._connection.json(request))
        warn(schedule.warnings)
        return schedule
