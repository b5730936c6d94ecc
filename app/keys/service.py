"""Making, seeding, listing and revoking API keys."""

import logging
import secrets
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core import audit
from app.core.actors import OPERATOR, acting_as, current_actor
from app.core.database import Database, now
from app.core.errors import NotFound
from app.core.paging import Page, PageRequest, newest_first
from app.keys.schemas import KeyCreate, KeyCreated, KeyRead
from app.keys.tables import Key, digest_of
from boostyard.pipeline.names import looks_like_id, new_id
from boostyard.pipeline.storage import Storage, StorageError

_REVOKED = "revoked-keys"

log = logging.getLogger(__name__)


def create(database: Database, request: KeyCreate) -> KeyCreated:
    secret = f"byk_{secrets.token_hex(24)}"
    with database.write() as session:
        warnings = [] if any_exists(session) else ["This is the first key, so from now on every request needs one."]
        key = Key(id=new_id("key"), created_at=now(session), digest=digest_of(secret), **dict(request))
        session.add(key)
        audit.record(session, "key.created", key.id, key.name)
    return KeyCreated(**dict(_present(key)), key=secret, warnings=warnings)


def seed(database: Database, secret: str) -> None:
    """Store the operator's admin key in place of the last one that was seeded. One that was revoked stays so."""
    digest = digest_of(secret)
    # Of several APIs that start together, one stores it.
    with acting_as(OPERATOR), suppress(IntegrityError), database.write() as session:
        key = session.scalar(select(Key).where(Key.digest == digest))
        if key is None:
            for replaced in session.scalars(select(Key).where(Key.seeded, Key.digest != digest)).all():
                _revoke(session, replaced)
            key = Key(id=new_id("key"), name="BOOSTYARD_ADMIN_KEY", role="admin", digest=digest, seeded=True)
            key.created_at = now(session)
            session.add(key)
            audit.record(session, "key.created", key.id, key.name)
        elif key.revoked_at:
            log.warning("BOOSTYARD_ADMIN_KEY holds a key that was revoked. It stays revoked; set a new one.")


def any_exists(session: Session) -> bool:
    """Whether a key has ever been made. Revoked keys count."""
    return session.scalar(select(Key.id).limit(1)) is not None


def get(database: Database, key_id: str) -> KeyRead:
    with database.read() as session:
        return _present(_find(session, key_id))


def list_keys(database: Database, page: PageRequest) -> Page[KeyRead]:
    with database.read() as session:
        rows, cursor = newest_first(session, Key, page)
    return Page(items=[_present(row) for row in rows], next=cursor)


def revoke(database: Database, storage: Storage, key_id: str) -> None:
    """Revoke a key, and mark that in the storage too, so that restoring an older database does not bring it back."""
    with database.write(urgent=True) as session:
        _revoke(session, _find(session, key_id))
    try:
        with storage.writing(f"{_REVOKED}/{key_id}") as path:
            path.touch()
    except StorageError as error:
        log.warning("%s is revoked, but the storage could not be marked until the next start. %s", key_id, error)


def reconcile_revocations(database: Database, storage: Storage) -> None:
    """Revoke the keys that the storage marks as revoked, and mark those that only the database has as such."""
    marked = {file.key.rpartition("/")[2] for file in storage.files(_REVOKED)}
    with database.read() as session:
        keys = session.execute(select(Key.id, Key.revoked_at)).all()
    with acting_as(OPERATOR):
        for key_id, revoked_at in keys:
            if (key_id in marked) != bool(revoked_at):
                revoke(database, storage, key_id)


def _present(key: Key) -> KeyRead:
    return KeyRead.model_validate({"revoked_at": None, **vars(key), "is_own": key.id == current_actor().id})


def _revoke(session: Session, key: Key) -> None:
    if not key.revoked_at:
        key.revoked_at = now(session)
        audit.record(session, "key.revoked", key.id, key.name)


def _find(session: Session, key_id: str) -> Key:
    if looks_like_id(key_id) and (key := session.get(Key, key_id)):
        return key
    # The text is not repeated, since it may be the key itself.
    raise NotFound("No key has that id. An id starts with `key_`, and the list of keys shows it.")
