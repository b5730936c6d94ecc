"""Counting and logging what an API process serves, without making a request wait for the database or the storage."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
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
from app.core.storage import spool
from app.core.versions import resolve
from app.models.scoring import SentRows
from app.models.tables import ModelVersion
from app.monitoring import log, monitors
from app.monitoring.tables import Monitor, TrafficHour, Vector, start_of_hour
from gpu_core import Model
from gpu_core.api.scoring import Inputs

FLUSH_SECONDS = 3.0
_PATIENCE_SECONDS = 20

# Past these, further rows are lost, and counted as such. They are reached when the storage or the database is down.
_MOST_UNCOUNTED_BYTES = 64 << 20
_MOST_UNSTORED_BYTES = 256 << 20
_BYTES_PER_COLUMN = 200  # What Python's objects take for each column of a request.
_BYTES_PER_CELL = 60

logger = logging.getLogger(__name__)


class _Batch(NamedTuple):
    inputs: Inputs
    raw: Vector
    sent: SentRows
    second: float


class Traffic:
    """Rows that one version served in one hour, and that are not stored yet: one request's, or many added up.

    Plain rows wait as they are, to be counted together. Others are counted at once, while they are in memory.
    """

    def __init__(self, context: Context, model_id: str, model: Model) -> None:
        self._context, self._model = context, model
        self.model_id, self.second = model_id, time.time()
        self.rows = self.uncounted_rows = self.unlogged_rows = 0
        self.counts: Vector | None = None
        self.outputs = ""
        self.plain: list[_Batch] = []
        self.logged: list[pa.Table | IO[bytes]] = []  # Those of a long request wait on the disk.
        self.logged_rows = self.plain_bytes = self.logged_bytes = 0

    def add(self, inputs: Inputs, raw: Vector, sent: SentRows, *, is_plain: bool) -> None:
        self.rows += inputs.row_count
        if is_plain:
            self.plain.append(_Batch(inputs, raw, sent, self.second))
            self.plain_bytes += len(sent[0]) * (_BYTES_PER_COLUMN + _BYTES_PER_CELL * len(sent))
        else:
            self._count(inputs, raw, sent, np.full(inputs.row_count, self.second))

    def merge(self, other: "Traffic") -> None:
        self.rows += other.rows
        self.second = max(self.second, other.second)
        self.uncounted_rows += other.uncounted_rows
        self.unlogged_rows += other.unlogged_rows
        if other.plain:
            self._context, self._model = other._context, other._model
            self.plain += other.plain
            self.plain_bytes += other.plain_bytes
        if other.counts is not None:
            self._add_counts(other.counts)
            self.outputs = other.outputs
            self.logged += other.logged
            self.logged_rows += other.logged_rows
            self.logged_bytes += other.logged_bytes

    def count_plain(self) -> None:
        if batches := self.plain:
            self.plain, self.plain_bytes = [], 0
            inputs, raws, sent, seconds = zip(*batches, strict=True)
            times = np.repeat(seconds, list(map(len, raws)))
            self._count(Inputs.joined(inputs), np.concatenate(raws), [row for rows in sent for row in rows], times)

    def drop_plain(self) -> None:
        self.uncounted_rows += sum(len(batch.raw) for batch in self.plain)
        self.plain, self.plain_bytes = [], 0

    def drop_logged(self) -> None:
        self.unlogged_rows += self.logged_rows
        self.logged, self.logged_rows, self.logged_bytes = [], 0, 0

    def tables(self) -> Iterator[pa.Table]:
        """The rows to log, a file's worth at a time."""
        held, size = [], 0
        for piece in self.logged:
            for table in [piece] if isinstance(piece, pa.Table) else _read_streams(piece):
                held.append(table)
                if (size := size + table.nbytes) >= log.FILE_BYTES:
                    yield log.joined(held)
                    held, size = [], 0
        if held:
            yield log.joined(held)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves the model behind, so the rows are counted first."""
        self.count_plain()
        return {name: value for name, value in vars(self).items() if name not in ("_context", "_model")}

    def _count(self, inputs: Inputs, raw: Vector, sent: SentRows, seconds: Vector) -> None:
        try:
            counts = self._model.value_counter.count(inputs, raw)
            self.outputs = self.outputs or log.outputs_digest(self._model)
            if _may_log(self._context, self.model_id):
                self._hold(log.logged_rows(self._model, inputs, raw, sent, seconds))
        except Exception:
            logger.exception("%d served rows could not be monitored", inputs.row_count)  # The prediction stands.
            self.uncounted_rows += inputs.row_count
        else:
            self._add_counts(counts)

    def _add_counts(self, counts: Vector) -> None:
        self.counts = counts if self.counts is None else self.counts + counts

    def _hold(self, rows: pa.Table) -> None:
        if self.logged_bytes < log.FILE_BYTES:
            self.logged.append(rows)
        else:
            if isinstance(self.logged[-1], pa.Table):
                self.logged.append(spool())
            self.logged[-1].seek(0, os.SEEK_END)
            with pa.ipc.new_stream(self.logged[-1], rows.schema) as stream:
                stream.write_table(rows)
        self.logged_rows += len(rows)
        self.logged_bytes += rows.nbytes


def _read_streams(file: IO[bytes]) -> Iterator[pa.Table]:
    file.seek(0)
    while file.read(1):
        file.seek(-1, os.SEEK_CUR)
        yield pa.ipc.open_stream(file).read_all()


def _may_log(context: Context, model_id: str) -> bool:
    """Whether the model's rows are logged. In an outage they are held, and `_store` decides."""
    named = select(Monitor.logged_since).join(ModelVersion, ModelVersion.name == Monitor.name)
    with suppress(*DATABASE_OUTAGE), context.database.read() as session:
        return session.scalar(named.where(ModelVersion.id == model_id)) is not None
    return True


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
            rows = sum(max(traffic.rows, traffic.logged_rows) for traffic in left)
            logger.error("%d served rows could not be stored before the process stopped.", rows)

    def add(self, traffic: Traffic) -> None:
        """Take the rows of a request that has succeeded."""
        with self._lock:
            if self._plain_bytes > _MOST_UNCOUNTED_BYTES:
                traffic.drop_plain()
            if self._logged_bytes > _MOST_UNSTORED_BYTES:
                traffic.drop_logged()
            self._plain_bytes += traffic.plain_bytes
            self._logged_bytes += traffic.logged_bytes
            if traffic.rows:
                _merge(self._new, traffic)
        if self._plain_bytes > _MOST_UNCOUNTED_BYTES / 4 or traffic.logged_bytes > log.FILE_BYTES:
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
                if sum(each.logged_bytes for each in self._unstored.values()) > _MOST_UNSTORED_BYTES:
                    traffic.drop_logged()
                _merge(self._unstored, traffic)
            for key, traffic in list(self._unstored.items()):
                with suppress(NotFound):  # The model was deleted meanwhile.
                    _store(self._context, traffic)
                    if traffic.logged or traffic.unlogged_rows:
                        continue
                del self._unstored[key]
        finally:
            with self._lock:
                self._logged_bytes = sum(each.logged_bytes for each in [*self._new.values(), *self._unstored.values()])
            self._flushing.release()


def _merge(held: dict[tuple[str, int], Traffic], traffic: Traffic) -> None:
    if (earlier := held.setdefault((traffic.model_id, int(traffic.second // 3600)), traffic)) is not traffic:
        earlier.merge(traffic)


def _store(context: Context, traffic: Traffic) -> None:
    """Add the traffic to its hour, and leave it empty. If only the storage is down, its rows to log stay in it."""
    served_at = datetime.fromtimestamp(traffic.second, UTC)
    with context.database.write() as session:
        version = resolve(session, ModelVersion, traffic.model_id)
        monitor = monitors.locked(session, version.name)
        lost = traffic.uncounted_rows + (traffic.unlogged_rows if monitor.logged_since else 0)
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
    traffic.rows = traffic.uncounted_rows = traffic.unlogged_rows = 0
    traffic.counts = None
    try:
        if traffic.logged and (since := monitor.logged_since):
            tables = (rows.filter(pc.field(log.TIME) >= since) for rows in traffic.tables())
            files = [
                log.write(context, monitor.id, "served", version.version, traffic.outputs, rows)
                for rows in tables
                if rows
            ]
            with context.database.write() as session:
                if session.get(Monitor, monitor.id, with_for_update=True):
                    log.keep(session, files)
    except OSError as error:
        logger.warning("%d served rows wait to be logged. %s", traffic.logged_rows, error)
    except pa.ArrowException:
        logger.exception("%d served rows could not be logged", traffic.logged_rows)
        traffic.drop_logged()
    else:
        traffic.logged, traffic.logged_rows, traffic.logged_bytes = [], 0, 0
