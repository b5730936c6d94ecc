"""Counting and logging what an API process serves, without making a request wait for the database or the storage."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import chain
from threading import Event, Lock
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from app.core.context import Context
from app.core.database import DATABASE_OUTAGE
from app.core.errors import NotFound, Unavailable
from app.core.periodic import every
from app.core.versions import resolve
from app.models.tables import ModelVersion
from app.monitoring import log, monitors
from app.monitoring.schemas import MonitorSettings
from app.monitoring.tables import Monitor, TrafficHour, Vector, start_of_hour
from boostyard.pipeline.models.scoring import SentRows
from boostyard.pipeline.storage import spool
from gpu_core import Model
from gpu_core.api.scoring import Inputs

FLUSH_SECONDS = 3.0
_PATIENCE_SECONDS = 20

# Past these, further rows are lost, and counted as such. They are reached when the storage or the database is down.
_MOST_UNCOUNTED_BYTES = 64 << 20
_MOST_UNSTORED_BYTES = 256 << 20
_BYTES_PER_CELL = 40  # besides its value

logger = logging.getLogger(__name__)


class _PlainRows:
    """JSON rows that wait to be read again and counted, all together.

    The lists are flat, because thousands of small containers would keep Python's garbage collector busy.
    """

    def __init__(self) -> None:
        self.records: list[Mapping[str, Any]] = []
        self.raw: list[float] = []
        self.seconds: list[float] = []
        self.bytes = 0

    def add(self, records: Sequence[Mapping[str, Any]], raw: Vector, second: float) -> None:
        self.records += records
        self.raw += raw.ravel().tolist()
        self.seconds += [second] * len(records)
        row_bytes = _BYTES_PER_CELL * len(records[0]) + sum(map(sys.getsizeof, records[0].values()))
        self.bytes += row_bytes * len(records) + _BYTES_PER_CELL * raw.size

    def extend(self, other: "_PlainRows") -> None:
        self.records += other.records
        self.raw += other.raw
        self.seconds += other.seconds
        self.bytes += other.bytes


class _OnDisk(NamedTuple):
    file: IO[bytes]
    starts: list[int]  # of each table's Arrow stream


class _RowsToLog:
    """Rows that wait to be logged. Those of a long request wait on the disk, and `bytes` leaves them out."""

    def __init__(self) -> None:
        self._tables: list[pa.Table] = []
        self._on_disk: list[_OnDisk] = []
        self.rows = self.bytes = 0

    def add(self, table: pa.Table) -> None:
        if self.bytes < log.FILE_BYTES:
            self._tables.append(table)
            self.bytes += table.nbytes
        else:
            self._on_disk = self._on_disk or [_OnDisk(spool(), [])]
            file, starts = self._on_disk[-1]
            start = file.seek(0, os.SEEK_END)
            with pa.ipc.new_stream(file, table.schema) as stream:
                stream.write_table(table)
            starts.append(start)
        self.rows += len(table)

    def extend(self, other: "_RowsToLog") -> None:
        self._tables += other._tables
        self._on_disk += other._on_disk
        self.rows, self.bytes = self.rows + other.rows, self.bytes + other.bytes

    def by_file(self) -> Iterator[pa.Table]:
        """The rows, a file's worth at a time."""
        held, size = [], 0
        for table in chain(self._tables, self._read_back()):
            held.append(table)
            if (size := size + table.nbytes) >= log.FILE_BYTES:
                yield log.joined(held)
                held, size = [], 0
        if held:
            yield log.joined(held)

    def _read_back(self) -> Iterator[pa.Table]:
        for file, starts in self._on_disk:
            for start in starts:
                file.seek(start)
                yield pa.ipc.open_stream(file).read_all()


class Traffic:
    """Rows that one version served in one hour, and that are not stored yet: one request's, or many added up.

    Plain rows wait in `plain`, to be counted together. Others are counted at once, while they are in memory.
    Counting adds them to `counts`, and if the log is on to `to_log`.
    """

    def __init__(self, context: Context, model_id: str, model: Model) -> None:
        self._context, self._model = context, model
        self._settings: MonitorSettings | None = None
        self.model_id, self.second = model_id, time.time()
        self.rows = self.lost_rows = 0
        self.plain = _PlainRows()
        self.counts: Vector | None = None
        self.outputs = ""  # the model's `outputs_digest`
        self.to_log = _RowsToLog()
        self.unlogged_rows = 0  # Dropped from `to_log`. They are lost only if the log turns out to be on.

    def add(self, inputs: Inputs, raw: Vector, sent: SentRows, *, is_plain: bool) -> None:
        self.rows += inputs.row_count
        if is_plain:
            self.plain.add(sent, raw, self.second)
        else:
            self._count(inputs, raw, sent, np.full(inputs.row_count, self.second))

    def merge(self, other: "Traffic") -> None:
        self.second = max(self.second, other.second)
        self.rows += other.rows
        self.lost_rows += other.lost_rows
        self.unlogged_rows += other.unlogged_rows
        if other.plain.records:
            self._context, self._model = other._context, other._model  # This one may have been pickled.
            self.plain.extend(other.plain)
        if other.counts is not None:
            self._add_counts(other.counts)
            self.outputs = self.outputs or other.outputs
            self.to_log.extend(other.to_log)

    def count_plain(self) -> None:
        plain, self.plain, self._settings = self.plain, _PlainRows(), None
        if plain.records:
            inputs = self._model.reader.plain.read(plain.records)
            assert inputs, "they were plain when they were served"
            raw = np.reshape(plain.raw, (-1, self._model.dimensions) if self._model.dimensions > 1 else -1)
            self._count(inputs, raw, plain.records, np.array(plain.seconds))

    def drop_plain(self) -> None:
        self.lost_rows += len(self.plain.records)
        self.plain = _PlainRows()

    def drop_rows_to_log(self) -> None:
        self.unlogged_rows += self.to_log.rows
        self.to_log = _RowsToLog()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves the model behind, so the rows are counted first."""
        self.count_plain()
        return {name: value for name, value in vars(self).items() if name not in ("_context", "_model")}

    def _count(self, inputs: Inputs, raw: Vector, sent: SentRows, seconds: Vector) -> None:
        try:
            self._add_counts(self._model.value_counter.count(inputs, raw))
            # Once for a request, since in an outage each look may wait for the database.
            self._settings = self._settings or _log_settings(self._context, self.model_id)
            if self._settings.log:
                self.outputs = self.outputs or log.outputs_digest(self._model)
                self.to_log.add(log.logged_rows(self._model, inputs, raw, sent, seconds, self._settings.id_column))
        except Exception:
            logger.exception("%d served rows could not be monitored", inputs.row_count)  # The prediction stands.
            self.lost_rows += inputs.row_count

    def _add_counts(self, counts: Vector) -> None:
        self.counts = counts if self.counts is None else self.counts + counts


def _log_settings(context: Context, model_id: str) -> MonitorSettings:
    """Whether the model's rows are logged, and their id. In an outage they are held, and `_store_rows` decides."""
    named = select(Monitor.logged_since, Monitor.id_column).join(ModelVersion, ModelVersion.name == Monitor.name)
    with suppress(*DATABASE_OUTAGE), context.database.read() as session:
        since, id_column = session.execute(named.where(ModelVersion.id == model_id)).first() or (None, None)
        return MonitorSettings.model_construct(log=since is not None, id_column=id_column)
    return MonitorSettings.model_construct(log=True)


class Recorder:
    """Adds up the traffic of a process's requests, and stores it every few seconds."""

    new_observer = Traffic

    def __init__(self, context: Context) -> None:
        self._context = context
        self._new: dict[tuple[str, int], Traffic] = {}  # by model and hour
        self._unstored: dict[tuple[str, int], Traffic] = {}  # Only a flush changes these.
        self._plain_bytes = self._logged_bytes = 0
        self._lock, self._flushing, self._is_filling = Lock(), Lock(), Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Flush while the block runs, and once more as it ends."""
        with every(FLUSH_SECONDS, self.flush, self._is_filling):
            yield
        self.try_to_flush()
        if left := [*self._new.values(), *self._unstored.values()]:
            rows = sum(max(traffic.rows, traffic.to_log.rows) for traffic in left)
            logger.error("%d served rows could not be stored before the process stopped.", rows)

    def add(self, traffic: Traffic) -> None:
        """Take the rows of a request that has succeeded."""
        with self._lock:
            if self._plain_bytes > _MOST_UNCOUNTED_BYTES:
                traffic.drop_plain()
            if self._logged_bytes > _MOST_UNSTORED_BYTES:
                traffic.drop_rows_to_log()
            self._plain_bytes += traffic.plain.bytes
            self._logged_bytes += traffic.to_log.bytes
            if traffic.rows:
                _merge(self._new, traffic)
        if self._plain_bytes > _MOST_UNCOUNTED_BYTES / 4 or traffic.to_log.bytes >= log.FILE_BYTES:
            self._is_filling.set()

    def try_to_flush(self) -> None:
        with suppress(Unavailable, *DATABASE_OUTAGE):
            self.flush()

    def flush(self) -> None:
        """Store all that has been served so far. What cannot be stored now waits for the next flush."""
        if not self._flushing.acquire(timeout=_PATIENCE_SECONDS):
            raise Unavailable("The last flush has not ended.")
        try:
            with self._lock:
                new, self._new, self._plain_bytes = self._new, {}, 0
            for traffic in new.values():
                traffic.count_plain()
                if sum(each.to_log.bytes for each in self._unstored.values()) > _MOST_UNSTORED_BYTES:
                    traffic.drop_rows_to_log()
                _merge(self._unstored, traffic)
            for key, traffic in list(self._unstored.items()):
                if _store(self._context, traffic):
                    del self._unstored[key]
        finally:
            with self._lock:
                self._logged_bytes = sum(each.to_log.bytes for each in [*self._new.values(), *self._unstored.values()])
            self._flushing.release()


def _merge(held: dict[tuple[str, int], Traffic], traffic: Traffic) -> None:
    if (earlier := held.setdefault((traffic.model_id, int(traffic.second // 3600)), traffic)) is not traffic:
        earlier.merge(traffic)


def _store(context: Context, traffic: Traffic) -> bool:
    """Store the traffic, and say whether it is done with. If not, it keeps what the next flush is to store."""
    try:
        _store_rows(context, traffic, *_store_counts(context, traffic))
    except NotFound:
        pass  # The model was deleted meanwhile.
    except (Unavailable, *DATABASE_OUTAGE):
        raise
    except OSError as error:
        logger.warning("%d served rows wait to be logged. %s", traffic.to_log.rows, error)
        return False
    except Exception:
        # Trying again would not help, and raising would hold up every other model's traffic.
        logger.exception("Served rows of %s could not be stored, and are counted as lost", traffic.model_id)
        traffic.drop_rows_to_log()
        if traffic.rows:
            traffic.counts, traffic.lost_rows, traffic.unlogged_rows = None, traffic.rows, 0
        return False
    return True


def _store_counts(context: Context, traffic: Traffic) -> tuple[Monitor, int]:
    """Move the traffic's counts to its hour. Returns its monitor and its version's number."""
    served_at = datetime.fromtimestamp(traffic.second, UTC)
    with context.database.write() as session:
        version = resolve(session, ModelVersion, traffic.model_id)
        monitor = monitors.locked(session, version.name)
        lost = traffic.lost_rows + (traffic.unlogged_rows if monitor.logged_since else 0)
        if traffic.rows or lost:
            key = {"monitor_id": monitor.id, "hour": start_of_hour(served_at), "version": version.version}
            hour = session.get(TrafficHour, key) or TrafficHour(**key, served_at=served_at, rows=0, lost_rows=0)
            hour.rows, hour.lost_rows = hour.rows + traffic.rows, hour.lost_rows + lost
            hour.served_at = max(hour.served_at, served_at)
            if traffic.counts is not None:
                hour.counts = traffic.counts if hour.counts is None else hour.counts + traffic.counts
            session.add(hour)
            monitor.served_rows, monitor.lost_rows = monitor.served_rows + traffic.rows, monitor.lost_rows + lost
            monitor.served_at = max(served_at, monitor.served_at or served_at)
            # A check's work grows with the columns, so a wide model is checked less often.
            monitor.check_by(served_at + timedelta(seconds=len(version.details["features"]) / 10))
    traffic.rows = traffic.lost_rows = traffic.unlogged_rows = 0
    traffic.counts = None
    return monitor, version.version


def _store_rows(context: Context, traffic: Traffic, monitor: Monitor, version: int) -> None:
    """Log those of the traffic's rows that were served since the log was turned on."""
    if not (traffic.to_log.rows and monitor.logged_since):
        return
    tables = (rows.filter(pc.field(log.TIME) >= monitor.logged_since) for rows in traffic.to_log.by_file())
    files = [log.write(context, monitor.id, "served", version, traffic.outputs, rows) for rows in tables if rows]
    with context.database.write() as session:
        if session.get(Monitor, monitor.id, with_for_update=True):
            log.keep(session, files)
