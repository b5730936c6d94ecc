"""Lists, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.database import Resource

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Resource)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page; null on the last one.")


@dataclass(frozen=True)
class PageRequest:
    limit: int
    after: str | None


def newest_first(
    session: Session, table: type[Row], page: PageRequest, *filters: ColumnElement[bool]
) -> tuple[Sequence[Row], str | None]:
    """A page of rows and the next cursor. A cursor is an id, so rows added or deleted meanwhile shift nothing."""
    query = select(table).where(*filters).order_by(table.id.desc()).limit(page.limit + 1)
    rows = session.scalars(query.where(table.id < page.after) if page.after else query).all()
    return rows[: page.limit], rows[page.limit - 1].id if len(rows) > page.limit else None
