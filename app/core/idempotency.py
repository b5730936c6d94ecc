"""`Idempotency-Key`: a retried request gets what the first one made. A key lasts as long as that row."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Mapped, mapped_column

from app.core.database import Database
from app.core.errors import Conflict


class Idempotent:
    """The columns of a row that a request with an `Idempotency-Key` can create."""

    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    request_digest: Mapped[str | None]


Row = TypeVar("Row", bound=Idempotent)


@dataclass(frozen=True)
class Idempotency:
    """A request's key, and a digest of its content."""

    key: str | None = None
    digest: str | None = None

    @classmethod
    def of(cls, key: str | None, request: Callable[[], object]) -> Self:
        """`request` gives the JSON that two requests must share. It may hash a file, so it runs only with a key."""
        if key is None:
            return cls()
        return cls(key, hashlib.sha256(json.dumps(request(), sort_keys=True).encode()).hexdigest())

    def create_once(self, database: Database, table: type[Row], create: Callable[[], Row]) -> Row:
        """Return the row that this key made earlier, or else call `create`."""
        if earlier := self._earlier(database, table):
            return earlier
        try:
            return create()
        except (IntegrityError, Conflict):
            if concurrent := self._earlier(database, table):  # The same key, sent twice at once.
                return concurrent
            raise

    def _earlier(self, database: Database, table: type[Row]) -> Row | None:
        if self.key is None:
            return None
        with database.read() as session:
            row = session.scalar(select(table).where(table.idempotency_key == self.key))
        if row and row.request_digest != self.digest:
            raise Conflict(f"Idempotency-Key {self.key!r} was used for a different request; send a new key.")
        return row
