"""The route that lists the audit log."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, or_

from app.core.actors import ActorName
from app.core.audit import Action, AuditEntry
from app.core.paging import Page, newest_first
from app.http.dependencies import AppContext, Paging

router = APIRouter(prefix="/audit", tags=["audit"])


class AuditEntryRead(BaseModel):
    id: str
    created_at: datetime
    actor: ActorName
    actor_id: str | None = Field(description="The key's or the schedule's.")
    action: Action
    subject: str = Field(description="A name, such as `churn@3` or `churn@champion`, or else the id.")
    subject_id: str = Field(description="For an alias, the id of the model that it was moved to or removed from.")


@router.get("")
def list_audit_entries(
    context: AppContext,
    request: Request,
    page: Paging,
    action: Action | None = None,
    subject: Annotated[str | None, Query(max_length=300, description="A `subject` or a `subject_id`.")] = None,
) -> Page[AuditEntryRead]:
    """Who made each change, newest first. Only an admin sees those to keys."""
    filters: list[ColumnElement[bool]] = [AuditEntry.action == action] if action else []
    if subject:
        filters.append(or_(AuditEntry.subject == subject, AuditEntry.subject_id == subject))
    if request.state.role != "admin":
        filters.append(~AuditEntry.action.startswith("key."))
    with context.database.read() as session:
        rows, cursor = newest_first(session, AuditEntry, page, *filters)
    return Page(items=[AuditEntryRead.model_validate(vars(row)) for row in rows], next=cursor)
