"""Names with numbered versions, and the references that point at them: an id, `name`, `name@3` or `name@alias`."""

import re
from typing import Self, TypeVar

from sqlalchemy import ColumnElement, Select, false, func, select, text, true
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.audit import Attributed
from app.core.database import Base, Resource
from app.core.errors import NotFound
from boostyard.pipeline.names import NAME, is_valid_name, looks_like_id

_REFERENCE = re.compile(rf"(?P<name>{NAME})(@(latest|(?P<version>[0-9]{{1,9}})|(?P<alias>{NAME})))?")


class Versioned(Resource, Attributed):
    __abstract__ = True

    name: Mapped[str]
    version: Mapped[int]

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"

    @classmethod
    def behind_alias(cls, name: str, alias: str) -> Select[Self]:
        """The query for the version that an alias points at. Only models have aliases."""
        return select(cls).where(false())

    @classmethod
    def may_be_latest(cls) -> ColumnElement[bool]:
        """Which versions a bare name can mean."""
        return true()


class VersionCounter(Base):
    """A name's last version number. It outlives the versions, so a deleted one's number is never given again."""

    __tablename__ = "version_counters"

    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    last_version: Mapped[int]


Row = TypeVar("Row", bound=Versioned)


def next_version(session: Session, table: type[Versioned], name: str) -> int:
    """Take the name's next number. This locks the name until the transaction ends."""
    upsert = text(
        "INSERT INTO version_counters (kind, name, last_version) VALUES (:kind, :name, 1) "
        "ON CONFLICT (kind, name) DO UPDATE SET last_version = version_counters.last_version + 1 "
        "RETURNING last_version"
    )
    return int(session.scalars(upsert, {"kind": table.__tablename__, "name": name}).one())


def lock_name(session: Session, table: type[Versioned], name: str) -> None:
    """Until the transaction ends, hold back others that lock this name or add a version to it."""
    session.get(VersionCounter, (table.__tablename__, name), with_for_update=True)


def is_exact(reference: str) -> bool:
    """Whether the reference means the same row whatever is created later."""
    parts = _REFERENCE.fullmatch(reference)
    return looks_like_id(reference) or bool(parts and parts["version"])


def query_for(table: type[Row], reference: str) -> Select[Row]:
    """The query for the row that a reference means."""
    if looks_like_id(reference):
        return select(table).where(table.id == reference)
    if not (parts := _REFERENCE.fullmatch(reference)):
        return select(table).where(false())
    if parts["alias"]:
        return table.behind_alias(parts["name"], parts["alias"])
    named = select(table).where(table.name == parts["name"])
    if parts["version"]:
        return named.where(table.version == int(parts["version"]))
    return named.where(table.may_be_latest()).order_by(table.version.desc()).limit(1)


def find(session: Session, table: type[Row], reference: str) -> Row | None:
    return session.get(table, reference) if looks_like_id(reference) else session.scalar(query_for(table, reference))


def resolve(session: Session, table: type[Row], reference: str) -> Row:
    """Like `find`, but raise NotFound if the reference means no row."""
    if row := find(session, table, reference):
        return row
    kind, name = table.__tablename__, reference.removesuffix("@latest")
    if newest := newest_version(session, table, name):
        raise NotFound(
            f"No version of {name} has passed its schedule's gate, so {reference!r} means none. "
            f"Give a version, such as {name}@{newest}."
        )
    is_well_formed = looks_like_id(reference) or _REFERENCE.fullmatch(reference)
    advice = "" if is_well_formed else " Give an id, a name, name@version or for a model name@alias."
    raise NotFound(f"There is no {kind.removesuffix('s')} {reference!r}.{advice}")


def newest_version(session: Session, table: type[Versioned], name: str) -> int | None:
    """The highest number that a name has, whether or not that version may be its latest."""
    return session.scalar(select(func.max(table.version)).where(table.name == name)) if is_valid_name(name) else None
