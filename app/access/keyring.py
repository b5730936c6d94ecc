"""The keys, held in memory, so that checking one costs little and outlasts an outage of the database."""

import asyncio
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from time import monotonic

import anyio
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from app.core.actors import ANONYMOUS, Actor
from app.core.context import Context
from app.core.errors import Unavailable
from app.core.periodic import every
from app.core.spot_checks import SpotChecks
from app.keys.service import any_exists
from app.keys.tables import Key, Role, digest_of

REFRESH_SECONDS = 0.5
_OVERDUE_SECONDS = 5  # With no reading for this long, the database is taken to be down.
_IS_REVOKED = "SELECT id FROM api_keys WHERE digest = '{}' AND revoked_at IS NOT NULL"  # A digest is hexadecimal.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Reading:
    started: float
    keyless: bool
    roles: Mapping[str, Role]  # By digest.
    actors: Mapping[str, Actor]


_UNREAD = _Reading(-math.inf, keyless=False, roles={}, actors={})


class Keyring:
    """The valid keys' roles and actors, read from the database twice a second, and when one is new or revoked."""

    def __init__(self, context: Context) -> None:
        self._database = context.database
        self._checks = context.shared(SpotChecks)
        self._usable_seconds = max(context.settings.outage_seconds, _OVERDUE_SECONDS)
        self._last = _UNREAD
        self._failing = False
        self._replacing = Lock()
        self._asking = asyncio.Lock()

    @property
    def keyless(self) -> bool:
        """Whether, as far as is known, no key has ever been made."""
        return self._last.keyless

    @contextmanager
    def kept_fresh(self) -> Iterator[None]:
        self.refresh()
        with every(REFRESH_SECONDS, self.refresh):
            yield

    def refresh(self) -> None:
        """Read the keys from the database. A failure leaves the last reading in force."""
        started = monotonic()
        try:
            with self._database.read() as session:
                live = session.execute(select(Key.id, Key.name, Key.digest, Key.role).filter_by(revoked_at=None)).all()
                roles = {key.digest: key.role for key in live}
                actors = {key.digest: Actor(f"key {key.name or key.id}", key.id) for key in live}
                reading = _Reading(started, not live and not any_exists(session), roles, actors)
        except (SQLAlchemyError, Unavailable):
            if not self._failing:
                log.warning("The keys cannot be read. The last known ones hold for %.0f s.", self._usable_seconds)
            self._failing = True
            return
        self._failing = False
        with self._replacing:  # A slow reading must not bring back a key that a later one saw revoked.
            self._last = max(self._last, reading, key=lambda each: each.started)

    def last_known_role(self, secret: str) -> Role | None:
        return self._last.roles.get(digest_of(secret))

    def actor_of(self, secret: str | None) -> Actor:
        return self._last.actors.get(digest_of(secret), ANONYMOUS) if secret else ANONYMOUS

    async def role_of(self, secret: str) -> Role | None:
        """The key's role, or None if it is not valid. Raises Unavailable if only the database can tell, and is down."""
        asked = monotonic()
        if self._last is _UNREAD or (secret and not self.keyless and await self._may_have_changed(secret)):
            await self._read_since(asked)
        if asked - self._last.started > self._usable_seconds:
            raise _cannot_tell()
        return self.last_known_role(secret)

    async def _may_have_changed(self, secret: str) -> bool:
        """Whether another process may have made or revoked the key since the last reading."""
        digest = digest_of(secret)
        return digest not in self._last.roles or bool(await self._checks.ask(_IS_REVOKED.format(digest)))

    async def _read_since(self, moment: float) -> None:
        """Make sure of a reading that began after `moment`.

        Requests that wait together share a reading, so a flood of wrong keys takes one connection.
        """
        if self._last is _UNREAD or moment - self._last.started < _OVERDUE_SECONDS:
            with anyio.move_on_after(_OVERDUE_SECONDS):
                async with self._asking:
                    if self._last.started < moment:
                        await anyio.to_thread.run_sync(self.refresh, abandon_on_cancel=True)
        if self._last.started < moment:
            raise _cannot_tell()


def _cannot_tell() -> Unavailable:
    return Unavailable("The database is not answering, so keys cannot be checked; try again shortly.")
