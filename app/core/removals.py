"""The database's record of the stored files that are to go. No file is removed for lacking a row.

A folder is recorded before it is first written, and the record is dropped by the transaction that stores its row. A
deletion records its files too. Either way they go once the record is `orphan_seconds` old, so a request or a backup
that began earlier still finds them.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.context import Context
from app.core.database import DATABASE_OUTAGE, Base, now
from app.core.errors import Unavailable
from boostyard.pipeline.storage import StorageError

log = logging.getLogger(__name__)


class Removal(Base):
    __tablename__ = "removals"
    # A number is never given again, or a process that is slow to finish with one record could drop another.
    __table_args__ = ({"sqlite_autoincrement": True},)

    number: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(index=True)  # of a file or a folder
    recorded_at: Mapped[datetime]
    is_being_written: Mapped[bool]
    job_id: Mapped[str | None] = mapped_column(index=True)  # The unfinished job that writes it, however long it runs.


def begin_writing(session: Session, *keys: str, job_id: str | None = None) -> None:
    """Record files that are to go unless `keep` follows. Commit it before they are written."""
    moment = now(session)
    session.add_all(Removal(key=key, recorded_at=moment, is_being_written=True, job_id=job_id) for key in keys)


def keep(session: Session, key: str) -> None:
    """Drop the record of `begin_writing`, in the transaction that stores the files' row."""
    if not session.scalars(delete(Removal).filter_by(key=key, is_being_written=True).returning(Removal.number)).all():
        raise Unavailable("Storing the files took longer than BOOSTYARD_ORPHAN_SECONDS, so they were given up.")


def give_up_writes(session: Session, job_id: str) -> None:
    """Mark as deleted whatever an ended job wrote and did not keep."""
    ours = update(Removal).filter_by(job_id=job_id)
    session.execute(ours.values(recorded_at=now(session), is_being_written=False, job_id=None))


def add(session: Session, *keys: str) -> None:
    """Record files that no row needs once this transaction commits."""
    moment, recorded = now(session), set(session.scalars(select(Removal.key).where(Removal.key.in_(keys))))
    session.add_all(Removal(key=key, recorded_at=moment, is_being_written=False) for key in set(keys) - recorded)


@contextmanager
def deleting(context: Context) -> Iterator[Session]:
    """The transaction of a deletion. It works on a full disk, and there frees its files' room at once."""
    with context.database.write(urgent=True) as session:
        yield session
    free_space(context)


def free_space(context: Context) -> None:
    """Remove deleted files early if the storage is short of room."""
    with suppress(OSError, *DATABASE_OUTAGE):  # The records stay, for the next try.
        if context.storage.is_short_of_space():
            _remove_deleted(context, None)
        context.database.reserve.refill()


def remove_due(context: Context) -> None:
    """Remove the files whose records are older than `orphan_seconds`."""
    with context.database.read() as session:
        before = now(session) - timedelta(seconds=context.settings.orphan_seconds)
        abandoned = (Removal.is_being_written, Removal.job_id.is_(None), Removal.recorded_at < before)
        any_abandoned = session.scalar(select(Removal.number).where(*abandoned).limit(1))
    if any_abandoned:
        with context.database.write() as session:  # From here on, a writer that was only slow cannot keep them.
            session.execute(update(Removal).where(*abandoned).values(is_being_written=False))
    _remove_deleted(context, before)


def _remove_deleted(context: Context, before: datetime | None) -> None:
    deleted = select(Removal.number, Removal.key).filter_by(is_being_written=False)
    with context.database.read() as session:
        records = session.execute(deleted.where(Removal.recorded_at < before) if before else deleted).all()
    for number, key in records:
        try:
            context.storage.delete(key)
        except StorageError as error:
            log.warning("%s could not be removed, and will be tried again. %s", key, error)
            context.storage.check()  # An outage ends the round, and one file's failure does not.
            continue
        with context.database.write(urgent=True) as session:
            session.execute(delete(Removal).filter_by(number=number))
