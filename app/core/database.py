"""Short transactions on SQLite or Postgres, behind one class."""

import errno
import os
import shutil
import sqlite3
from contextlib import AbstractContextManager, closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    URL,
    ColumnElement,
    Connection,
    DateTime,
    Dialect,
    Engine,
    MetaData,
    Text,
    TypeDecorator,
    cast,
    create_engine,
    event,
    func,
    select,
    text,
)
from sqlalchemy.exc import InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute, Mapped, Session, mapped_column, sessionmaker

from boostyard.pipeline.storage import FULL_BELOW_BYTES, StorageError

# Without the keepalives, a query to a host that has vanished waits a quarter of an hour for TCP to give up.
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
IDLE_WRITE_SECONDS = 15
_APPLICATION = "boostyard"
# The failures that pass, and so are worth waiting out. Postgres gives an InternalError for a transaction that it ended
# as idle, and while it is a read-only standby.
DATABASE_OUTAGE = (OperationalError, InternalError, PoolTimeout)

_RESERVE_BYTES = 16 << 20  # Several times the size at which SQLite starts its log again.


class UtcDateTime(TypeDecorator[datetime]):
    """Times are stored as UTC with no offset, because SQLite would drop an offset without converting."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: UtcDateTime,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON(none_as_null=True),
    }


class Resource(Base):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]


class Finishable(Resource):
    """Work that comes to an end, which a request can wait for: a job, a study or a schedule's run."""

    __abstract__ = True

    @classmethod
    def unfinished(cls) -> ColumnElement[bool]:
        raise NotImplementedError


def json_text(column: InstrumentedAttribute[Any], member: str) -> ColumnElement[str]:
    """A string member of a JSON column. Postgres fails on a document with a NUL anywhere, so those are replaced."""
    document = func.json(func.replace(cast(column, Text), r"\u0000", r"\ufffd"), type_=JSON)
    member_text: ColumnElement[str] = document[member].as_string()
    return member_text


class Database:
    """Opens sessions: `read` for queries, and `write` for a transaction."""

    def __init__(self, url: URL) -> None:
        if url.get_backend_name() == "sqlite":
            # A writer takes the lock as it begins: one that upgrades a read lock fails at once, whatever the timeout.
            self.engine = _sqlite_engine(url, "BEGIN IMMEDIATE")
            self.reader = _sqlite_engine(url, "BEGIN")
            self.reserve = Reserve(Path(f"{url.database}-reserve"))
        else:
            arguments = {**_POSTGRES_TIMEOUTS, "application_name": _APPLICATION}
            self.engine = self.reader = create_engine(url, pool_pre_ping=True, connect_args=arguments)
            self.reserve = Reserve(None)
        self._reads = sessionmaker(self.reader)
        self._writes = sessionmaker(self.engine, expire_on_commit=False)
        if self.engine.dialect.name == "postgresql":
            event.listen(self._writes, "after_begin", _limit_idleness)

    def read(self) -> AbstractContextManager[Session]:
        return self._reads()

    def write(self, *, urgent: bool = False) -> AbstractContextManager[Session]:
        """A transaction that commits as the block ends. Hold it across no file, network or training work.

        An `urgent` one, such as a deletion or a rollback, may use the room that is kept for a full disk.
        """
        if urgent:
            self.reserve.release()
        return self._writes.begin()


def is_database_full(error: OperationalError) -> bool:
    cause = error.orig
    return getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL" or getattr(cause, "sqlstate", "") == "53100"


def now(session: Session) -> datetime:
    """The database's time, so that leases do not depend on the clocks of several hosts."""
    if session.get_bind().dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = session.scalars(select(func.clock_timestamp())).one()
    return moment.astimezone(UTC)


def end_stalled_writes(session: Session, seconds: float = IDLE_WRITE_SECONDS) -> None:
    """Free the rows of a process that froze in the middle of a statement, which Postgres does not count as idle."""
    if session.get_bind().dialect.name == "postgresql":
        stalled = text(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() "
            "AND usename = current_user AND application_name = :ours AND backend_xid IS NOT NULL "
            "AND wait_event = 'ClientRead' AND state_change < clock_timestamp() - make_interval(secs => :seconds)"
        )
        session.execute(stalled, {"ours": _APPLICATION, "seconds": float(seconds)})


def create_sqlite_file(url: URL) -> None:
    """Make the file in WAL mode. Do it before starting processes: those that race to switch modes fail."""
    path = Path(str(url.database))
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=30)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")


def _limit_idleness(_session: Session, _transaction: object, connection: Connection) -> None:
    """Have Postgres end the transaction once it idles, which frees the rows that a frozen process has locked."""
    connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {IDLE_WRITE_SECONDS * 1000}")


def _sqlite_engine(url: URL, begin: str) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # The driver would begin only at the first write, and lose updates.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA foreign_keys=ON")

    @event.listens_for(engine, "begin")
    def start(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine


class Reserve:
    """Disk space held back beside a SQLite database, which cannot even record a deletion once its disk is full.

    It is a file that only takes up room. With no path, as for Postgres, there is nothing to hold back.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def release(self) -> None:
        """Give half of it back to a disk that is nearly full. The rest is kept in case something else takes that."""
        if self._path:
            with suppress(FileNotFoundError):
                half = self._path.stat().st_size // 2
                if shutil.disk_usage(self._path).free < half:
                    os.truncate(self._path, half)

    def refill(self) -> None:
        """Bring the file back to its full size. Raises StorageError if that would leave the disk full."""
        if not self._path:
            return
        disk = shutil.disk_usage(self._path.parent)
        held = self._path.stat().st_size if self._path.exists() else 0
        missing = max(min(_RESERVE_BYTES, disk.total // 8) - held, 0)
        if disk.free - missing < FULL_BELOW_BYTES:
            raise StorageError(errno.ENOSPC, "The database's disk is full.")
        if missing:
            self._path.touch()
            with self._path.open("r+b") as file:  # Not appended to, since another process may be refilling it too.
                file.seek(held)
                file.write(os.urandom(missing))  # A file system that compresses would store zeros in no room.
