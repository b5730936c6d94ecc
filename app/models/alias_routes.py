"""The routes of a model name's aliases."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.core.paging import Page
from app.http.dependencies import AppContext
from app.http.problems import documented
from app.models import aliases
from app.models.schemas import AliasConditions, AliasHistory, AliasMoveRead, AliasRead, AliasUpdate
from boostyard.pipeline.names import NAME, Name

router = APIRouter(prefix="/models/{name}", tags=["models"], responses=documented(404))


@router.get("/aliases")
def list_aliases(
    context: AppContext,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[str, Query(pattern=f"^({NAME})?$", description="The last page's `next`.")] = "",
) -> Page[AliasRead]:
    """The aliases of a model name, in alphabetical order."""
    return aliases.list_aliases(context, name, after, limit)


@router.get("/alias-history")
def list_alias_moves(
    context: AppContext,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[int | None, Query(ge=1, lt=2**31, description="The last page's `next`.")] = None,
) -> Page[AliasMoveRead]:
    """Every move of the name's aliases, newest first, including those of aliases that were removed."""
    return aliases.list_moves(context, name, after, limit)


@router.get("/aliases/{alias}")
def get_alias(context: AppContext, name: Name, alias: Name) -> AliasHistory:
    """The version that the alias holds, and every one that it has held."""
    return aliases.get_alias(context, name, alias)


@router.put("/aliases/{alias}", responses=documented(409))
def move_alias(context: AppContext, name: Name, alias: Name, update: AliasUpdate) -> AliasHistory:
    """Create or move the alias. Requests for `name@alias` that start after the reply get the new version."""
    return aliases.move_alias(context, name, alias, update)


@router.post("/aliases/{alias}/rollback", responses=documented(409))
def roll_back_alias(
    context: AppContext, name: Name, alias: Name, conditions: AliasConditions | None = None
) -> AliasHistory:
    """Undo the last move. A rollback is a move too, so a second one undoes the first."""
    return aliases.roll_back_alias(context, name, alias, conditions or AliasConditions.model_validate({}))


@router.delete("/aliases/{alias}", status_code=204, responses=documented(409))
def remove_alias(
    context: AppContext,
    name: Name,
    alias: Name,
    expected_version: Annotated[
        int | None, Query(ge=1, description="A 409 unless the alias holds this version now.")
    ] = None,
) -> None:
    """Remove the alias. Its history goes on if it is set again."""
    aliases.remove_alias(context, name, alias, expected_version)
