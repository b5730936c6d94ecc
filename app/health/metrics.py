"""What `/metrics` reports, and the middleware that gives each request an id, a measurement and a log line."""

import logging
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from statistics import median
from typing import get_args
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError, TimeoutError
from sqlalchemy.orm import Session
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.context import Context
from app.core.database import Database, json_text, now
from app.core.errors import Unavailable
from app.core.logs import enter_request
from app.jobs.tables import Job, Status, count_live
from app.monitoring.tables import Monitor
from boostyard.pipeline.devices import Device

_REQUEST_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_RECENT_JOBS = 100
_MOST_MODELS = 100  # Those that served last, so that the series are bounded.

_USABLE_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_JOB_PATH = re.compile(r"/v1/jobs/(job_[0-9a-f]+)\b")

log = logging.getLogger("app.requests")


class Metrics:
    def __init__(self, context: Context) -> None:
        self._registry = CollectorRegistry()
        self.requests = Histogram(
            "boostyard_request_seconds",
            "Time to a reply's first byte.",
            ["route", "status"],
            buckets=_REQUEST_SECONDS,
            registry=None,
        )
        if context.settings.api_processes > 1 and "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            # Processes share the port. A scrape reaches any of them, so each reports the requests of all.
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            self._registry.register(self.requests)
            ProcessCollector(registry=self._registry)
        self._registry.register(_StoredState(context.database))

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _StoredState(Collector):
    """Gauges read from the database at each scrape, so that workers need no port and all API processes agree."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[Metric]:
        try:
            with self._database.read() as session:
                gauges = [*_outcomes(session), *_queue(session), *_training(session), *_monitors(session)]
        except (OperationalError, TimeoutError, Unavailable):
            gauges = []  # The request times matter most during an outage.
        return [GaugeMetricFamily("boostyard_database_up", "Whether the database answered.", bool(gauges)), *gauges]


def _outcomes(session: Session) -> Iterator[Metric]:
    jobs = dict(session.execute(select(Job.status, func.count()).group_by(Job.status)).all())
    yield _labelled("jobs", "Jobs by status.", "status", {status: jobs.get(status, 0) for status in get_args(Status)})
    codes = Counter(session.scalars(select(json_text(Job.error, "code")).where(Job.status == "failed")))
    yield _labelled("failed_jobs", "Failed jobs by error code.", "code", codes)


def _queue(session: Session) -> Iterator[Metric]:
    moment = now(session)
    waiting = select(Job.required_device, func.count(), func.min(Job.created_at)).where(Job.status == "queued")
    depths = dict.fromkeys(("any", *get_args(Device)), 0.0)
    ages = dict(depths)
    for device, count, oldest in session.execute(waiting.group_by(Job.required_device)):
        depths[device or "any"], ages[device or "any"] = count, (moment - oldest).total_seconds()
    yield _labelled("queue_depth", "Queued jobs by the device they need.", "device", depths)
    yield _labelled("queue_oldest_seconds", "Time since the oldest queued job was submitted.", "device", ages)

    # A later attempt's start would count the earlier ones as waiting.
    started = select(Job.created_at, Job.started_at).where(Job.attempt == 1).order_by(Job.id.desc()).limit(_RECENT_JOBS)
    if waits := [(start - created).total_seconds() for created, start in session.execute(started) if start]:
        figures = {"median": median(waits), "max": max(waits)}
        yield _labelled("queue_wait_seconds", "From submission to start, over recent jobs.", "statistic", figures)


def _training(session: Session) -> Iterator[Metric]:
    speeds = dict.fromkeys(get_args(Device), 0.0)
    running = select(Job.device, Job.finished_trees, Job.elapsed_seconds).filter_by(status="running")
    for device, trees, seconds in session.execute(running.where(Job.elapsed_seconds > 0)):
        speeds[device] += trees / seconds
    yield _labelled("trees_per_second", "The sum of the running jobs' mean speeds.", "device", speeds)
    workers = {device: count_live(session, device) for device in get_args(Device)}
    yield _labelled("workers", "Live workers by device.", "device", workers)


def _monitors(session: Session) -> Iterator[Metric]:
    recent = select(Monitor).where(Monitor.served_at.is_not(None)).order_by(Monitor.served_at.desc())
    monitors = session.scalars(recent.limit(_MOST_MODELS)).all()
    series: dict[str, tuple[str, Callable[[Monitor], float]]] = {
        "served_rows_total": ("Rows that were predicted.", lambda each: each.served_rows),
        "lost_rows_total": ("Predicted rows that could not be counted or logged.", lambda each: each.lost_rows),
        "drifting": ("Whether the traffic differs from the training rows.", lambda each: bool(each.drift)),
        "drifted_columns": ("How many columns do.", lambda each: len(each.drift["columns"]) if each.drift else 0),
        "degraded": ("Whether labelled rows are clearly worse than the holdout.", lambda each: bool(each.degraded)),
    }
    for name, (description, value) in series.items():
        yield _labelled(f"model_{name}", description, "model", {each.name: value(each) for each in monitors})


def _labelled(name: str, description: str, label: str, values: Mapping[str, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"boostyard_{name}", description, labels=[label])
    for text, value in values.items():
        family.add_metric([text], value)
    return family


class ObservedRequests:
    """Middleware that gives each request an id, times it and logs it.

    It wraps the whole application, so that refusals and failures of any layer are seen too.
    """

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _USABLE_ID.fullmatch(offered) else f"req_{secrets.token_hex(8)}"
        enter_request(request_id)

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
                self._record(scope, message, time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, observe)

    def _record(self, scope: Scope, reply: Message, seconds: float) -> None:
        # The route's name, never the path, of which there is no end.
        route, status = getattr(scope.get("route"), "name", "none"), reply["status"]
        self._metrics.requests.labels(route, status).observe(seconds)
        level = _level(scope, status)
        if log.isEnabledFor(level):
            fields = {"route": route, "status": status, "seconds": round(seconds, 4)}
            if job := _JOB_PATH.match(Headers(raw=reply["headers"]).get("location", scope["path"])):
                fields["job_id"] = job[1]
            path = quote(scope["path"][:200], safe="/@", errors="replace")
            log.log(level, "%s %s answered %d", scope["method"], path, status, extra={"fields": fields})


def _level(scope: Scope, status: int) -> int:
    """The level at which a request is logged. Polling and predicting would drown the rest."""
    if status >= 500:
        return logging.ERROR
    is_routine = status < 400 and (scope["method"] in ("GET", "HEAD") or scope["path"].endswith("/predict"))
    return logging.DEBUG if is_routine else logging.INFO
