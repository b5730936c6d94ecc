"""Connecting to a source's Postgres database."""

from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import AdaptersMap, Loader
from sqlalchemy import URL, Engine, NullPool, create_engine, event


class _DateLoader(Loader):
    """Reads `infinity` and `-infinity`, which neither Python's dates nor Arrow's can hold, as missing."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        standard = psycopg.adapters.get_loader(oid, self.format)
        assert standard is not None
        self._standard = standard(oid, context)

    def load(self, data: Buffer) -> Any:
        return None if data in (b"infinity", b"-infinity") else self._standard.load(data)


def postgres_engine(url: URL) -> Engine:
    """An engine whose transactions are read-only."""
    engine = create_engine(url, poolclass=NullPool, execution_options={"postgresql_readonly": True})

    @event.listens_for(engine, "do_connect")
    def configure(_dialect: object, _record: object, _arguments: object, parameters: dict[str, Any]) -> None:
        # With no password at all, libpq would send PGPASSWORD, which is for the service's own database.
        parameters.setdefault("password", "")
        adapters = parameters["context"] = AdaptersMap(parameters["context"])
        for kind in ("date", "timestamp", "timestamptz"):
            adapters.register_loader(kind, _DateLoader)

    return engine
