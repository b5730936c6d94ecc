"""What routes ask FastAPI for."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request
from fastapi.dependencies.models import Dependant

from app.core.context import Context
from app.core.errors import NotFound
from app.core.paging import PageRequest
from app.http.lane import Lane
from app.http.shared_reads import SharedReads
from boostyard.pipeline.validation import UNSTORABLE, refuse_unstorable, repeated_fields, unknown_field
from gpu_core.errors import InvalidInput, Problem


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _lane(request: Request) -> Lane:
    lane: Lane = request.app.state.lane
    return lane


async def _reads(request: Request) -> SharedReads:
    reads: SharedReads = request.app.state.reads
    return reads


async def _page(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    after: Annotated[str | None, Query(pattern=r"^[a-z]+_[0-9a-f]+$", description="The last page's `next`.")] = None,
) -> PageRequest:
    return PageRequest(limit, after)


async def check_address(request: Request) -> None:
    """Refuse characters in the path and the query that a route would misread, or the database fail on."""
    if "\0" in request.scope["path"]:
        raise InvalidInput(Problem(f"The path {UNSTORABLE}."))
    if request.scope["query_string"]:
        refuse_unstorable(request.query_params.multi_items())
    # Routes match the decoded path, so `%2F` in a reference would reach another route.
    if b"%2f" in request.scope["raw_path"].lower():
        raise NotFound("No name or id holds a `/`, but this path has one, encoded as %2F.")


async def refuse_ignored_query(request: Request) -> None:
    """Refuse unknown and repeated query parameters, which FastAPI would ignore."""
    known = _query_names(request.scope["route"].dependant)
    problems = [unknown_field(name, known) for name in request.query_params if name not in known]
    if problems := problems + repeated_fields(name for name, _ in request.query_params.multi_items()):
        raise InvalidInput(*problems)


def _query_names(dependant: Dependant) -> list[str]:
    inherited = [name for dependency in dependant.dependencies for name in _query_names(dependency)]
    return [parameter.alias for parameter in dependant.query_params] + inherited


AppContext = Annotated[Context, Depends(_context)]
HeavyLane = Annotated[Lane, Depends(_lane)]
Reads = Annotated[SharedReads, Depends(_reads)]
Paging = Annotated[PageRequest, Depends(_page)]
Search = Annotated[
    str | None,
    Query(
        max_length=200,
        pattern=r"^[^\x00]*$",
        description="Words, each of which is part of the id, model name, target, description or a tag's `key=value`.",
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A retry with the same key and body creates nothing new."),
]
