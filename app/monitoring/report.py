"""The report on a window of a name's traffic, and the logged rows themselves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sqlalchemy import func, select
from sqlalchemy.orm import Session, undefer

from app.core.context import Context
from app.core.errors import NotFound
from app.models.cache import ModelCache
from app.models.tables import ModelVersion
from app.monitoring import labels, log, monitors, quality
from app.monitoring.drift import DriftTest
from app.monitoring.reference import reference_of
from app.monitoring.schemas import Metrics, MonitorRead, Period, VersionTraffic
from app.monitoring.tables import LabelUpload, LogFile, LogKind, Monitor, TrafficHour, start_of_hour, total
from boostyard.pipeline.storage import Storage, spool
from gpu_core import Model
from gpu_core.api.options import read_metric
from gpu_core.api.tables import match_names
from gpu_core.errors import InvalidInput, Problem

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_DEFAULT_WINDOW = 7 * _DAY
_LONGEST_BY_HOUR = 3 * _DAY
_EARLIEST, _LATEST = datetime(1970, 1, 9, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)

_NO_TRAINING_ROWS = (
    "The training rows of version {} are not known: it was imported, or its dataset is gone. "
    "So drift is judged only by what its file says of missing, unseen and out-of-range values."
)


@dataclass(frozen=True)
class Window:
    """Whole hours, since rows are counted by the hour."""

    since: datetime
    until: datetime

    @classmethod
    def of(cls, since: datetime | None, until: datetime | None) -> Self:
        since, until = since and as_utc(since), as_utc(until or datetime.now(UTC))
        if since and since > until:
            raise InvalidInput(Problem("`since` must be before `until`, which by default is now.", "since"))
        end = start_of_hour(until + _HOUR - timedelta(microseconds=1))
        return cls(start_of_hour(since) if since else end - _DEFAULT_WINDOW, end)

    def files(self, session: Session, monitor_id: str, kind: LogKind) -> list[LogFile]:
        return log.files_of(session, monitor_id, kind, LogFile.last_at >= self.since, LogFile.first_at < self.until)

    def served_files(self, session: Session, monitor: Monitor) -> list[LogFile]:
        """Raises NotFound if there are none."""
        if files := self.files(session, monitor.id, "served"):
            return files
        advice = "Widen the window." if monitor.logged_since else "Its log is off."
        raise NotFound(f"No rows of {monitor.name} were logged in that time. {advice}")

    def select(self, rows: pa.Table) -> pa.Table:
        return rows.filter((pc.field(log.TIME) >= self.since) & (pc.field(log.TIME) < self.until))

    @property
    def period_seconds(self) -> int:
        """The length of the report's periods."""
        return int((_HOUR if self.until - self.since <= _LONGEST_BY_HOUR else _DAY).total_seconds())

    def period_starts(self, rows: pa.Table) -> NDArray[np.int64]:
        """For each logged row, the start of its period in seconds since 1970."""
        seconds: NDArray[np.int64] = rows[log.TIME].to_numpy().astype("M8[s]").astype(np.int64)
        return seconds - seconds % self.period_seconds


def as_utc(moment: datetime) -> datetime:
    """A time with no zone is in UTC. A far one is brought in to where arithmetic on it cannot overflow."""
    return min(max(moment if moment.tzinfo else moment.replace(tzinfo=UTC), _EARLIEST), _LATEST)


def report(context: Context, name: str, window: Window, chosen: int | None) -> MonitorRead:
    with context.database.read() as session:
        monitor, versions = monitors.find(session, name), monitors.versions(session, name)
        ours = (TrafficHour.monitor_id == monitor.id, TrafficHour.hour >= window.since, TrafficHour.hour < window.until)
        hours = session.scalars(select(TrafficHour).where(*ours).order_by(TrafficHour.hour, TrafficHour.rows)).all()
        if chosen is not None and chosen not in versions:
            raise NotFound(f"There is no model {name}@{chosen}.")
        serving = [hour.version for hour in reversed(hours) if hour.version in versions]
        alarmed = monitor.drift["version"] if monitor.drift else None
        number = chosen or (alarmed if alarmed in serving else next(iter(serving), None))
        own = select(TrafficHour).where(*ours, TrafficHour.version == number, TrafficHour.counts.is_not(None))
        counted = session.scalars(own.options(undefer(TrafficHour.counts))).all()
        counts = total(counted) if counted else None
        served, labelled = (window.files(session, monitor.id, kind) for kind in ("served", "labelled"))
        came = (LabelUpload.created_at >= window.since, LabelUpload.created_at < window.until)
        unmatched = select(func.sum(LabelUpload.labels - LabelUpload.matched)).filter_by(monitor_id=monitor.id)
        last_labelled = select(func.max(LogFile.last_at)).filter_by(monitor_id=monitor.id, kind="labelled")
        fields: dict[str, Any] = {
            "name": name,
            "log": monitor.logged_since is not None,
            "id_column": monitor.id_column,
            "keep_days": monitor.keep_days,
            "drift": monitor.drift,
            "degradation": monitor.degraded,
            "last_served_at": monitor.served_at,
            "last_labelled_at": session.scalar(last_labelled),
            "since": window.since,
            "until": window.until,
            "rows": sum(hour.rows for hour in hours),
            "lost_rows": sum(hour.lost_rows for hour in hours),
            "unmatched_labels": session.scalar(unmatched.where(*came)) or 0,
            "version": number,
        }
    version, warnings = versions[number or max(versions)], list[str]()
    model = context.shared(ModelCache).get(version.id)
    fields |= {"score": None, "columns": [], "holdout_metrics": {}}
    if number:
        reference = reference_of(context, version)
        fields["holdout_metrics"] = reference.holdout.metrics
        if counts is not None:
            test = DriftTest(model, reference.training)
            fields |= {"score": test.score(counts), "columns": test.columns(counts)}
        if reference.training.counts is None:
            warnings.append(_NO_TRAINING_ROWS.format(number))
    if (
        served
        and monitor.id_column
        and not match_names([monitor.id_column], log.schema_of(context.storage, served[-1]).names)
    ):
        warnings.append(f"The latest logged rows have no column {monitor.id_column!r}, so no label can find them.")
    fields["logged_rows"] = sum(_rows_within(context.storage, file, window) for file in served)
    fields["estimated_metrics"] = _estimate(
        context.storage, [file for file in served if file.version == number], window, model
    )
    fields |= _quality(context, model, versions, hours, labelled, window, warnings)
    return MonitorRead.model_validate(fields | {"warnings": list(dict.fromkeys(warnings))})


def _rows_within(storage: Storage, file: LogFile, window: Window) -> int:
    is_inside = window.since <= file.first_at and file.last_at < window.until
    return file.rows if is_inside else len(window.select(log.read(storage, file, lambda _: [log.TIME])))


def _estimate(storage: Storage, files: Sequence[LogFile], window: Window, model: Model) -> Metrics:
    """The metrics that the probabilities imply, on an even sample of the rows."""
    if not (files and (most := quality.most_estimated_rows(model))):
        return {}
    ends = np.cumsum([file.rows for file in files])
    places = np.linspace(0, ends[-1] - 1, min(most, ends[-1])).round().astype(np.int64)
    numbers, samples = np.searchsorted(ends, places, side="right"), []
    for number in np.unique(numbers):
        rows = log.read(storage, files[number], lambda _: [log.TIME, log.RAW])
        samples.append(window.select(rows.take(places[numbers == number] - ends[number] + len(rows))))
    rows = pa.concat_tables(samples)
    return quality.estimated_metrics(model, log.as_numbers(rows[log.RAW])) if rows else {}


def _quality(
    context: Context,
    model: Model,
    versions: dict[int, ModelVersion],
    hours: Sequence[TrafficHour],
    files: Sequence[LogFile],
    window: Window,
    warnings: list[str],
) -> dict[str, Any]:
    """The report's fields about labelled rows: in all, by period and by version."""
    by_version, every, alike = [], [], []
    for number in sorted({hour.version for hour in hours}, reverse=True):
        own_files, version = [file for file in files if file.version == number], versions.get(number)
        # A deleted version's scores are read by the report's model, if they stand for the same.
        reader = context.shared(ModelCache).get(version.id) if version and own_files else model
        rows = window.select(labels.rows_to_judge(context.storage, own_files, reader))
        outputs = own_files[0].outputs if own_files else None
        labelled = labels.judged(reader, rows, []) if outputs == log.outputs_digest(reader) else None
        by_version.append(
            VersionTraffic(
                version=number,
                model_id=version.id if version else None,
                rows=sum(hour.rows for hour in hours if hour.version == number),
                labelled_rows=len(rows),
                metrics=labelled.metrics() if labelled else {},
                holdout_metrics=reference_of(context, version).holdout.metrics if version else {},
            )
        )
        every.append(rows)
        if outputs == log.outputs_digest(model):
            alike.append(rows)
        elif rows:
            warnings.append(f"Version {number} predicts other classes or targets, so `metrics` leaves its rows out.")

    rows, metric = log.joined(alike) if alike else pa.table({}), quality.judging_metric(model)
    labelled, periods = labels.judged(model, rows, warnings), _periods(window, hours, every)
    if labelled and metric:
        starts = window.period_starts(rows)[labelled.rows]
        for period in periods:
            period.metrics = labelled.take(starts == period.start.timestamp()).metrics([metric])
    return {
        "labelled_rows": sum(map(len, every)),
        "metric": metric,
        "larger_is_better": read_metric(metric).larger_is_better if metric else None,
        "metrics": labelled.metrics() if labelled else {},
        "periods": periods,
        "versions": by_version,
    }


def _periods(window: Window, hours: Sequence[TrafficHour], labelled: Sequence[pa.Table]) -> list[Period]:
    """The periods that have traffic, with their rows counted and no metrics yet."""
    served, with_label = Counter[int](), Counter[int]()
    for hour in hours:
        served[int(hour.hour.timestamp()) // window.period_seconds * window.period_seconds] += hour.rows
    for rows in labelled:
        with_label.update(dict(zip(*np.unique(window.period_starts(rows), return_counts=True), strict=True)))
    return [
        Period(start=datetime.fromtimestamp(start, UTC), rows=count, labelled_rows=with_label[start], metrics={})
        for start, count in served.items()
    ]


def logged_rows(context: Context, name: str, window: Window) -> IO[bytes]:
    """The rows that were logged in the window, as a Parquet file. The caller closes it."""
    with context.database.read() as session:
        files = window.served_files(session, monitors.find(session, name))
    schema, result = log.joint_schema(log.schema_of(context.storage, file) for file in files), spool()
    with pq.ParquetWriter(result, schema.append(pa.field(log.VERSION, pa.int64()))) as writer:
        for file in files:
            rows = log.conformed(window.select(log.read(context.storage, file)), schema)
            writer.write_table(rows.append_column(log.VERSION, [np.full(len(rows), file.version)]))
    return result
