"""The routes under `/v1/models/{name}/aliases`."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.core.paging import Page
from app.http.dependencies import AppContext
from app.http.problems import documented
from app.models import aliases
from app.models.schemas import AliasConditions, AliasHistory, AliasRead, AliasUpdate
from boostyard.pipeline.names import NAME, Name

router = APIRouter(prefix="/models/{name}/aliases", tags=["models"], responses=documented(404))


@router.get("")
def list_aliases(
    context: AppContext,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[str, Query(pattern=f"^({NAME})?$", description="The last page's `next`.")] = "",
) -> Page[AliasRead]:
    """The aliases of a model name, in alphabetical order."""
    return aliases.list_aliases(context, name, after, limit)


@router.get("/{alias}")
def get_alias(context: AppContext, name: Name, alias: Name) -> AliasHistory:
    """The version that the alias holds, and every one that it has held."""
    return aliases.get_alias(context, name, alias)


@router.put("/{alias}", responses=documented(409))
def move_alias(context: AppContext, name: Name, alias: Name, update: AliasUpdate) -> AliasHistory:
    """Create or move the alias. Requests for `name@alias` that start after the reply get the new version."""
    return aliases.move_alias(context, name, alias, update)


@router.post("/{alias}/rollback", responses=documented(409))
def roll_back_alias(
    context: AppContext, name: Name, alias: Name, conditions: AliasConditions | None = None
) -> AliasHistory:
    """Undo the last move. A rollback is a move too, so a second one undoes the first."""
    return aliases.roll_back_alias(context, name, alias, conditions or AliasConditions.model_validate({}))


@router.delete("/{alias}", status_code=204)
def remove_alias(context: AppContext, name: Name, alias: Name) -> None:
    """Remove the alias. Its history goes on if it is set again."""
    aliases.remove_alias(context, name, alias)
