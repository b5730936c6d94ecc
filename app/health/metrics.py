"""What `/metrics` reports: this process's requests, and the jobs and workers in the database."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError, TimeoutError
from sqlalchemy.orm import Session

from app.core.context import Context
from app.core.database import Database, json_text, now
from app.core.errors import Unavailable
from app.core.machine import Device
from app.jobs.tables import Job, Status, count_live

_REQUEST_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_RECENT_JOBS = 100


class Metrics:
    def __init__(self, context: Context) -> None:
        self._registry = CollectorRegistry()
        self.requests = Histogram(
            "boostyard_request_seconds",
            "Time to a reply's first byte.",
            ["route", "status"],
            buckets=_REQUEST_SECONDS,
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(_JobsAndWorkers(context.database))

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _JobsAndWorkers(Collector):
    """Read at each scrape, so that workers need no port and every API process reports the same."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            with self._database.read() as session:
                gauges = [*_outcomes(session), *_queue(session), *_training(session)]
        except (OperationalError, TimeoutError, Unavailable):
            gauges = []  # The request times matter most during an outage.
        return [GaugeMetricFamily("boostyard_database_up", "Whether the database answered.", bool(gauges)), *gauges]


def _outcomes(session: Session) -> Iterator[GaugeMetricFamily]:
    jobs = dict(session.execute(select(Job.status, func.count()).group_by(Job.status)).all())
    yield _labelled("jobs", "Jobs by status.", "status", {status: jobs.get(status, 0) for status in get_args(Status)})
    codes = Counter(session.scalars(select(json_text(Job.error, "code")).where(Job.status == "failed")))
    yield _labelled("failed_jobs", "Failed jobs by error code.", "code", codes)


def _queue(session: Session) -> Iterator[GaugeMetricFamily]:
    moment = now(session)
    waiting = select(Job.required_device, func.count(), func.min(Job.created_at)).filter_by(status="queued")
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


def _training(session: Session) -> Iterator[GaugeMetricFamily]:
    speeds = dict.fromkeys(get_args(Device), 0.0)
    running = select(Job.device, Job.finished_trees, Job.elapsed_seconds).filter_by(status="running")
    for device, trees, seconds in session.execute(running.where(Job.elapsed_seconds > 0)):
        speeds[device] += trees / seconds
    yield _labelled("trees_per_second", "The sum of the running jobs' mean speeds.", "device", speeds)
    workers = {device: count_live(session, device) for device in get_args(Device)}
    yield _labelled("workers", "Live workers by device.", "device", workers)


def _labelled(name: str, description: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"boostyard_{name}", description, labels=[label])
    for text, value in values.items():
        gauge.add_metric([text], value)
    return gauge
