import logging
import secrets
from contextlib import suppress

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.database import Database, now
from app.errors import NotFound
from app.ids import looks_like_id, new_id
from app.keys.schemas import KeyCreate, KeyCreated, KeyRead
from app.keys.tables import Key, digest_of
from app.paging import Page, PageRequest, newest_first

log = logging.getLogger(__name__)


def create(database: Database, request: KeyCreate) -> KeyCreated:
    secret = f"byk_{secrets.token_hex(24)}"
    with database.write() as session:
        warnings = [] if any_exists(session) else ["This is the first key, so from now on every request needs one."]
        key = Key(id=new_id("key"), created_at=now(session), digest=digest_of(secret), **dict(request))
        session.add(key)
    return KeyCreated(**dict(KeyRead.model_validate(key)), key=secret, warnings=warnings)


def seed(database: Database, secret: str) -> None:
    """Store the operator's admin key in place of the last one that was seeded. One that was revoked stays so."""
    digest = digest_of(secret)
    # Of several APIs that start together, one stores it.
    with suppress(IntegrityError), database.write() as session:
        key = session.scalar(select(Key).where(Key.digest == digest))
        if key is None:
            moment, name = now(session), "BOOSTYARD_ADMIN_KEY"
            replaced = (Key.seeded, Key.revoked_at.is_(None), Key.digest != digest)
            session.execute(update(Key).where(*replaced).values(revoked_at=moment))
            session.add(Key(id=new_id("key"), created_at=moment, name=name, role="admin", digest=digest, seeded=True))
        elif key.revoked_at:
            log.warning("BOOSTYARD_ADMIN_KEY holds a key that was revoked. It stays revoked; set a new one.")


def any_exists(session: Session) -> bool:
    """Revoked keys count."""
    return session.scalar(select(Key.id).limit(1)) is not None


def get(database: Database, key_id: str) -> KeyRead:
    with database.read() as session:
        return KeyRead.model_validate(_find(session, key_id))


def list_keys(database: Database, page: PageRequest) -> Page[KeyRead]:
    with database.read() as session:
        rows, cursor = newest_first(session, Key, page)
    return Page(items=[KeyRead.model_validate(row) for row in rows], next=cursor)


def revoke(database: Database, key_id: str) -> None:
    with database.write() as session:
        key = _find(session, key_id)
        key.revoked_at = key.revoked_at or now(session)


def _find(session: Session, key_id: str) -> Key:
    if looks_like_id(key_id) and (key := session.get(Key, key_id)):
        return key
    # The text is not repeated, since it may be the key itself.
    raise NotFound("No key has that id. An id starts with `key_`, and the list of keys shows it.")
