"""The work that follows traffic and labels: matching labels, raising and ending alarms, and tidying the log.

Every API process looks for it, and the one that holds a monitor's lease does it.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import numpy as np
from sqlalchemy import delete, func, or_, select, update
from sqlalchemy.orm import Session, undefer

from app.core import removals
from app.core.context import Context
from app.core.leases import MOST_TAKEOVERS, expiry_in
from app.core.periodic import every
from app.models.cache import ModelCache
from app.models.tables import ModelVersion
from app.monitoring import labels, log, monitors, quality
from app.monitoring.drift import FEWEST_ROWS, DriftTest
from app.monitoring.reference import reference_of
from app.monitoring.schemas import Degradation, Drift
from app.monitoring.tables import MONITOR_LEASE, LabelUpload, LogFile, Monitor, TrafficHour, Vector, total
from app.webhooks.outbox import publish

_POLL_SECONDS = 1.0
_AFTER_FAILURE = timedelta(seconds=30)
_WHEN_IDLE = timedelta(hours=1)
_WINDOW_ROWS = 200
_LONGEST_WINDOW = timedelta(days=7)
_LEAST_ALARM = timedelta(minutes=10)  # Bursts of bad rows make one alarm, not many.
_MOST_UPLOADS = 1000  # in one round of matching
_MOST_REASONS = 10

logger = logging.getLogger(__name__)


class _LeaseLost(Exception):
    """Another process has taken the monitor over, or it was deleted."""


def checking(context: Context) -> AbstractContextManager[None]:
    return every(_POLL_SECONDS, lambda: check_due(context, datetime.now(UTC)))


def check_due(context: Context, moment: datetime) -> None:
    """Check each monitor that is due by this moment."""
    due = or_(Monitor.due_at <= moment, Monitor.lease_expires_at.is_not(None))
    while monitor := MONITOR_LEASE.claim_oldest(context, due, Monitor.takeovers):
        with suppress(_LeaseLost):
            if monitor.takeovers < MOST_TAKEOVERS:
                _check(context, monitor, moment)
                continue
            logger.error("Checks of %s keep being cut short, as when memory runs out. They pause.", monitor.name)
            with _fenced(context, monitor) as (session, current):
                current.takeovers, current.lease_expires_at = 0, expiry_in(session, _WHEN_IDLE.total_seconds())


def _check(context: Context, monitor: Monitor, moment: datetime) -> None:
    with _fenced(context, monitor) as (_, current):
        current.due_at = moment + _WHEN_IDLE  # What is served from here on brings that forward.
    has_failed = False
    with MONITOR_LEASE.renewing(context, monitor):
        for step in (_match_labels, _judge_drift, _tidy, _end_outdated_degradation):
            try:
                step(context, monitor, moment)
            except _LeaseLost:
                raise
            except Exception:
                logger.exception("A check of %s failed, and will be tried again", monitor.name)
                has_failed = True
    with _fenced(context, monitor) as (_, current):
        current.takeovers, current.lease_expires_at = 0, None
        if has_failed:
            current.check_by(moment + _AFTER_FAILURE)


@contextmanager
def _fenced(context: Context, claimed: Monitor) -> Iterator[tuple[Session, Monitor]]:
    """A transaction with the monitor as it is now, locked, if the claim still holds."""
    with context.database.write() as session:
        if not (current := session.scalar(select(Monitor).where(MONITOR_LEASE.fence(claimed)).with_for_update())):
            raise _LeaseLost
        yield session, current


def _match_labels(context: Context, monitor: Monitor, moment: datetime) -> None:
    with context.database.read() as session:
        unmatched = select(LabelUpload).filter_by(monitor_id=monitor.id, matched=None).order_by(LabelUpload.id)
        waiting = session.scalars(unmatched.limit(_MOST_UPLOADS + 1)).all()
    if not waiting:
        return

    def is_ready(upload: LabelUpload) -> bool:
        return upload.created_at + labels.MATCH_DELAY <= moment and upload.id_column == waiting[0].id_column

    uploads = list(takewhile(is_ready, waiting[:_MOST_UPLOADS]))
    files, counts = labels.match(context, monitor, uploads) if uploads else ([], [])
    with _fenced(context, monitor) as (session, current):
        log.keep(session, files)
        for upload, count in zip(uploads, counts, strict=True):
            session.get_one(LabelUpload, upload.id).matched = count
        removals.add(session, *(upload.key for upload in uploads))
        current.label_rounds = monitor.label_rounds + 1
        if len(waiting) > len(uploads):
            current.check_by(waiting[len(uploads)].created_at + labels.MATCH_DELAY)
    try:
        if files:
            _judge_quality(context, monitor, moment)
    finally:
        context.queue.announce()


def _judge_quality(context: Context, monitor: Monitor, moment: datetime) -> None:
    """Judge the latest version that has labelled rows, on its last week of them."""
    with context.database.read() as session:
        files = log.files_of(session, monitor.id, "labelled")
        version = monitors.versions(session, monitor.name).get(files[-1].version)
    if version is None:
        return
    model = context.shared(ModelCache).get(version.id)
    files = [
        file for file in files if file.version == version.version and file.last_at > files[-1].last_at - _LONGEST_WINDOW
    ]
    metric, holdout = quality.judging_metric(model), reference_of(context, version).holdout
    labelled = labels.judged(model, labels.rows_to_judge(context.storage, files, model), [])
    if metric is None or labelled is None or (is_worse := quality.is_clearly_worse(labelled, metric, holdout)) is None:
        return
    with _fenced(context, monitor) as (session, current):
        was, value = current.degraded, labelled.metrics([metric])[metric]
        found = Degradation.model_validate(
            {
                "since": was["since"] if was else moment,
                "version": version.version,
                "metric": metric,
                "value": value,
                "holdout": holdout.metrics[metric],
                "labelled_rows": len(labelled.rows),
            }
        ).model_dump(mode="json")
        current.degraded = found if is_worse else None
        if is_worse != bool(was):
            publish(session, "quality.degraded" if is_worse else "quality.recovered", {"name": monitor.name, **found})


def _end_outdated_degradation(context: Context, monitor: Monitor, moment: datetime) -> None:
    """End the alarm if its version is deleted, or has no rows in the last week of labelled ones.

    No later labels may come to end it, or only those of a version that has no holdout to be judged by.
    """
    if not monitor.degraded:
        return
    with _fenced(context, monitor) as (session, current):
        if not (was := current.degraded):
            return
        files = log.files_of(session, monitor.id, "labelled")
        recent = {file.version for file in files if file.last_at > files[-1].last_at - _LONGEST_WINDOW}
        if was["version"] not in recent.intersection(monitors.versions(session, monitor.name)):
            current.degraded = None
            publish(session, "quality.recovered", {"name": monitor.name, **was})


def _judge_drift(context: Context, monitor: Monitor, moment: datetime) -> None:
    """Judge each version that served in the latest hour. Drift ends only when there are enough rows to say so."""
    recent = (TrafficHour.monitor_id == monitor.id, TrafficHour.hour > moment - _LONGEST_WINDOW)
    with context.database.read() as session:
        last_hour = select(func.max(TrafficHour.hour)).where(*recent).scalar_subquery()
        serving = session.scalars(select(TrafficHour.version).where(*recent, TrafficHour.hour == last_hour)).all()
        versions = monitors.versions(session, monitor.name)
    verdicts = {}
    for version in (versions[number] for number in sorted(serving, reverse=True) if number in versions):
        with context.database.read() as session:
            own = select(TrafficHour).where(
                *recent, TrafficHour.version == version.version, TrafficHour.counts.is_not(None)
            )
            hours = session.scalars(own.options(undefer("*")).order_by(TrafficHour.hour.desc())).all()
        if sum(hour.rows for hour in hours) >= FEWEST_ROWS:
            verdicts[version.version] = _drift_of(context, version, hours, monitor.drifting_since or moment)
    found = next(filter(None, verdicts.values()), None)
    if not (found or (monitor.drift and (verdicts or not serving or _is_outdated(monitor, versions, moment)))):
        return
    with _fenced(context, monitor) as (session, current):
        was = current.drift
        if found:
            current.drift, current.drifting_since, current.drift_seen_at = (
                found.model_dump(mode="json"),
                found.since,
                moment,
            )
            if not was:
                publish(session, "drift.started", {"name": monitor.name, **current.drift})
        elif was and (was["version"] not in versions or _drift_has_passed(current, moment)):
            current.drift = current.drifting_since = None
            publish(session, "drift.ended", {"name": monitor.name, **was})
        if current.drift and current.drift_seen_at:
            current.check_by(current.drift_seen_at + _LEAST_ALARM)


def _drift_has_passed(monitor: Monitor, moment: datetime) -> bool:
    """Whether drift was last seen long enough ago for its alarm to end."""
    return monitor.drift_seen_at is not None and monitor.drift_seen_at + _LEAST_ALARM <= moment


def _is_outdated(monitor: Monitor, versions: Collection[int], moment: datetime) -> bool:
    """Whether the drift alarm's version is deleted, or its rows are too old to be judged again."""
    assert monitor.drift and monitor.drift_seen_at
    return monitor.drift["version"] not in versions or monitor.drift_seen_at + _LONGEST_WINDOW <= moment


def _drift_of(context: Context, version: ModelVersion, hours: Sequence[TrafficHour], since: datetime) -> Drift | None:
    """What has drifted in a version's hours, the latest first.

    It must show in the last day, so that a daily cycle is no drift, and in the last hour, so that it ends once mended.
    A breakage need only show in the last few hundred rows, however many sound ones came before them.
    """
    model = context.shared(ModelCache).get(version.id)
    test, last = DriftTest(model, reference_of(context, version).training), hours[0]
    hour, day = _window(hours, timedelta(hours=1)), _window(hours, timedelta(days=1))
    assert last.counts is not None
    unchecked = last.counts - (0 if last.checked is None else last.checked)
    lasting = test.drifted_columns(day, test.drifted_columns(hour))
    broken = test.drifted_columns(unchecked, breakages_only=True)
    if model.value_counter.parts(unchecked).rows >= _WINDOW_ROWS:
        with context.database.write() as session:
            same = update(TrafficHour).filter_by(monitor_id=last.monitor_id, hour=last.hour, version=last.version)
            session.execute(same.values(checked=last.counts))
    columns = test.columns(hour, lasting) + test.columns(unchecked, [name for name in broken if name not in lasting])
    columns.sort(key=lambda column: -column.impact)
    reasons = [column.reason for column in columns[:_MOST_REASONS]]
    reasons.append(test.score(day).reason and test.score(hour).reason)
    if not any(reasons):
        return None
    names = [column.name for column in columns]
    return Drift(since=since, version=version.version, columns=names, reasons=list(filter(None, reasons)))


def _window(hours: Sequence[TrafficHour], length: timedelta) -> Vector:
    """The counts of so long a time up to the latest hour, or of a longer one if its rows are too few."""
    enough = int(np.searchsorted(np.cumsum([hour.rows for hour in hours]), _WINDOW_ROWS)) + 1
    within = sum(hour.hour > hours[0].hour - length for hour in hours)
    return total(hours[: max(enough, within)])


def _tidy(context: Context, monitor: Monitor, moment: datetime) -> None:
    """Remove what has expired, and merge small files."""
    before = moment - timedelta(days=monitor.keep_days)
    with _fenced(context, monitor) as (session, _):
        log.discard(
            session,
            session.scalars(select(LogFile).filter_by(monitor_id=monitor.id).where(LogFile.last_at < before)).all(),
        )
        session.execute(delete(TrafficHour).filter_by(monitor_id=monitor.id).where(TrafficHour.served_at < before))
        old = (LabelUpload.created_at < before, ~LabelUpload.unfinished())
        session.execute(delete(LabelUpload).filter_by(monitor_id=monitor.id).where(*old))
    for kind in ("served", "labelled"):
        with context.database.read() as session:
            small = log.files_of(session, monitor.id, kind, LogFile.size < log.FILE_BYTES // 2)
        for files in log.files_to_merge(small, moment):
            rows = log.joined([log.read(context.storage, file) for file in files])
            merged = log.write(context, monitor.id, kind, files[0].version, files[0].outputs, rows)
            with _fenced(context, monitor) as (session, _):
                log.keep(session, [merged])
                log.discard(session, files)
