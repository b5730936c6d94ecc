"""What `/metrics` reports: this process's requests, and the jobs and workers in the database."""

import time
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.context import Context
from app.devices import Device
from app.jobs.tables import Job, Status
from app.workers.service import count_live


class Metrics:
    def __init__(self, context: Context) -> None:
        self._database = context.database
        self._registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "boostyard_request_seconds", "Time to a reply's first byte.", ["route", "status"], registry=registry
        )
        self._jobs = Gauge("boostyard_jobs", "Jobs by status.", ["status"], registry=registry)
        self._workers = Gauge("boostyard_workers", "Live workers by device.", ["device"], registry=registry)

    def render(self) -> bytes:
        with self._database.read() as session:
            jobs = dict(session.execute(select(Job.status, func.count()).group_by(Job.status)).all())
            for status in get_args(Status):
                self._jobs.labels(status).set(jobs.get(status, 0))
            for device in get_args(Device):
                self._workers.labels(device).set(count_live(session, device))
        return generate_latest(self._registry)


class RequestCounter:
    """Labels requests by the route's name, never by their path, of which there is no end."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope["route"].name if "route" in scope else "none"
                self._metrics.requests.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, observe)
