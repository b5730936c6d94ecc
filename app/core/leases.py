"""The lease by which one process at a time works on a job, a schedule's run, a study or a webhook's delivery.

A claim adds one to the row's counter and sets an expiry, which the holder renews. Every later write is fenced: it
requires the counter to be unchanged, so a process that stalled past its lease cannot overwrite its successor's work.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, and_, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.core.context import Context
from app.core.database import Resource, now
from app.core.periodic import every

Row = TypeVar("Row", bound=Resource)

# A run or a study whose lease has expired so many times fails, since it may be what kills its processes.
MOST_TAKEOVERS = 3


@dataclass(frozen=True, eq=False)
class Lease(Generic[Row]):
    """The columns that hold a table's lease. A `claimed` row is the one that its holder got from `claim`."""

    table: type[Row]
    counter: InstrumentedAttribute[int]
    expiry: InstrumentedAttribute[datetime | None]  # Null while nobody holds it.
    active: ColumnElement[bool]  # The states in which a holder may write.

    def claim(self, session: Session, seconds: float, *which: ColumnElement[bool], **values: Any) -> Row | None:
        """Lease the row that meets the conditions, and set `values` with it, in one UPDATE. None if no row does."""
        lease = {self.counter.key: self.counter + 1, self.expiry.key: expiry_in(session, seconds)}
        return self._update(session, *which, **lease, **values)

    def claim_oldest(
        self, context: Context, ready: ColumnElement[bool], takeovers: InstrumentedAttribute[int]
    ) -> Row | None:
        """Lease the oldest active row that is ready and not held. An expired lease adds one to `takeovers`."""
        # Looking needs no write lock, and nearly every look finds nothing.
        with context.database.read() as session:
            free = and_(self.active, or_(self.expiry.is_(None), self.expiry < now(session)), ready)
            seen = session.execute(select(self.table.id, self.counter, self.expiry).where(free).order_by(self.table.id))
            candidates = seen.all()
        for row_id, count, expiry in candidates:
            unchanged = (self.table.id == row_id, self.counter == count, free)
            counted = {takeovers.key: takeovers + int(expiry is not None)}
            with context.database.write() as session:
                if claimed := self.claim(session, context.settings.lease_seconds, *unchanged, **counted):
                    return claimed
        return None

    def fence(self, claimed: Row) -> ColumnElement[bool]:
        """The condition that the row is still active, and that nobody has claimed it since."""
        return and_(self.table.id == claimed.id, self.counter == getattr(claimed, self.counter.key), self.active)

    def write(self, session: Session, claimed: Row, **values: Any) -> Row | None:
        """A fenced UPDATE. It returns the row, locked until the transaction ends, or None if the lease is lost."""
        return self._update(session, self.fence(claimed), **values)

    def renewing(self, context: Context, claimed: Row) -> AbstractContextManager[None]:
        """Renew the lease from another thread while the block runs, unless the block has already released it."""

        def renew() -> None:
            with context.database.write() as session:
                later = {self.expiry.key: expiry_in(session, context.settings.lease_seconds)}
                self._update(session, self.fence(claimed), self.expiry.is_not(None), **later)

        return every(context.settings.heartbeat_seconds, renew)

    def _update(self, session: Session, *which: ColumnElement[bool], **values: Any) -> Row | None:
        row: Row | None = session.scalar(update(self.table).where(*which).values(values).returning(self.table))
        return row


def expiry_in(session: Session, seconds: float) -> datetime:
    return now(session) + timedelta(seconds=seconds)
