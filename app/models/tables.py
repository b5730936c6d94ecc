"""The rows of model versions, aliases and the aliases' history."""

from datetime import datetime
from typing import Any, Self

from sqlalchemy import ColumnElement, ForeignKey, Index, Select, String, UniqueConstraint, or_, select
from sqlalchemy.orm import Mapped, mapped_column

from app.core.database import Base
from app.core.tags import Tagged
from app.core.versions import Versioned
from app.models.schemas import Gate


class ModelVersion(Versioned, Tagged):
    """A version of a named model. An imported one has no job and no dataset."""

    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("name", "version"),)

    job_id: Mapped[str | None]
    dataset_id: Mapped[str | None]
    details: Mapped[dict[str, Any]]  # a ModelDetails
    gate: Mapped[Gate | None] = mapped_column(String)  # Null unless a schedule made it.

    @classmethod
    def may_be_latest(cls) -> ColumnElement[bool]:
        return or_(cls.gate.is_(None), cls.gate == "promoted")

    @classmethod
    def behind_alias(cls, name: str, alias: str) -> Select[Self]:
        return select(cls).join(Alias).where(Alias.name == name, Alias.alias == alias)


class Alias(Base):
    __tablename__ = "aliases"

    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"))
    previous_model_id: Mapped[str | None]  # Where a rollback goes. It may have been deleted since.


class AliasMove(Base):
    """An entry of an alias's history, which outlives the alias and its models. One with no model is a removal."""

    __tablename__ = "alias_moves"
    __table_args__ = (Index(None, "name", "alias"),)

    number: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    alias: Mapped[str]
    model_id: Mapped[str | None]
    version: Mapped[int | None]
    reason: Mapped[str]
    moved_at: Mapped[datetime]
    moved_by: Mapped[str | None]
