"""Lists, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.core.database import Resource
from gpu_core.errors import InvalidInput, Problem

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
    if page.after:
        _check_cursor(session, table, page.after)
    query = select(table).where(*filters).order_by(table.id.desc()).limit(page.limit + 1)
    rows = session.scalars(query.where(table.id < page.after) if page.after else query).all()
    return rows[: page.limit], rows[page.limit - 1].id if len(rows) > page.limit else None


def _check_cursor(session: Session, table: type[Resource], cursor: str) -> None:
    """Refuse a cursor from another list.

    Another resource's id sorts before or after all of these, and would pass for the end or the start.
    """
    any_id = session.scalar(select(table.id).limit(1))
    if any_id and any_id.partition("_")[0] != cursor.partition("_")[0]:
        message = f"`after` is a cursor of another list; pass the `next` of a page of {table.__tablename__}."
        raise InvalidInput(Problem(message, "after", value=cursor))
