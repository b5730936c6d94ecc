"""Errors as RFC 9457 problem documents, in replies and in the OpenAPI document."""

import json
import logging
import math
import os
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.core.database import is_database_full
from app.core.errors import ServiceError
from app.core.removals import free_space
from boostyard.pipeline.redaction import Redactor
from boostyard.pipeline.storage import StorageError, is_disk_full
from boostyard.pipeline.validation import describe
from gpu_core.errors import InvalidInput, PluginError, Problem, TooLarge

MEDIA_TYPE = "application/problem+json"
_PROBLEMS_IN_DETAIL = 5
_LONGEST_VALUE = 200
_RETRY = {"Retry-After": "5"}

log = logging.getLogger(__name__)


class ProblemItem(BaseModel):
    message: str
    field: str | None = None
    column: str | None = None
    row: int | None = Field(None, description="Counted from 1, the header left out.")
    value: str | int | float | bool | None = None


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    errors: list[ProblemItem]


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's error replies, for OpenAPI."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(InvalidInput)
    async def invalid_input(request: Request, error: InvalidInput) -> Response:
        return reply(422, error.problems)

    @app.exception_handler(TooLarge)
    async def too_large(request: Request, error: TooLarge) -> Response:
        return reply(413, [Problem(str(error))])

    @app.exception_handler(PluginError)
    async def plugin_failed(request: Request, error: PluginError) -> Response:
        log.error("A plug-in failed", exc_info=error)
        return reply(422, [Problem(Redactor(os.environ).clean(str(error)))])

    @app.exception_handler(RequestValidationError)
    async def invalid_request(request: Request, error: RequestValidationError) -> Response:
        # The first part of a location is "body", "query" or "header".
        return reply(422, describe({**item, "loc": item["loc"][1:]} for item in error.errors()))

    @app.exception_handler(ServiceError)
    async def refused(request: Request, error: ServiceError) -> Response:
        return reply(error.status, [Problem(str(error))], _RETRY if error.status in (429, 503) else None)

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> Response:
        no_route = f"There is no {request.method} {request.url.path}; /docs lists the routes."
        message = no_route if error.status_code in (404, 405) else error.detail
        return reply(error.status_code, [Problem(message)], error.headers)

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> Response:
        return reply(400, [Problem("The connection closed before the whole body had arrived.")])

    @app.exception_handler(OperationalError)
    async def database_down(request: Request, error: OperationalError) -> Response:
        log.error("The database failed: %s", error.orig)
        if is_database_full(error):
            return await _out_of_space(request)
        return reply(503, [Problem("The database is not answering; try again shortly.")], _RETRY)

    @app.exception_handler(PoolTimeout)
    async def database_busy(request: Request, error: PoolTimeout) -> Response:
        log.error("No connection to the database came free: %s", error)
        return reply(503, [Problem("Every connection to the database is busy; try again shortly.")], _RETRY)

    @app.exception_handler(OSError)
    async def storage_failed(request: Request, error: OSError) -> Response:
        if is_disk_full(error):
            log.error("The storage or the temporary folder is full: %s", error)
            return await _out_of_space(request)
        if isinstance(error, StorageError):
            log.error("%s", error)
            return reply(503, [Problem(f"{error} Try again shortly.")], _RETRY)
        if isinstance(error, FileNotFoundError):
            log.error("A stored file is missing", exc_info=error)
            advice = (
                "Check that the API and every worker have the same BOOSTYARD_STORAGE_URL, "
                "and that the database and the files were restored from the same backup."
            )
            return reply(500, [Problem(f"A file that this request needs is not in the storage. {advice}")])
        raise error

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return reply(500, [Problem("The service failed unexpectedly; its log has the cause.")])


async def _out_of_space(request: Request) -> Response:
    context = request.app.state.context
    context.storage.note_full()
    await run_in_threadpool(free_space, context)
    return reply(507, [Problem("The service's storage is full. Delete datasets or models, or add space.")])


def reply(status: int, problems: Sequence[Problem], headers: Mapping[str, str] | None = None) -> Response:
    detail = " ".join(problem.message for problem in problems[:_PROBLEMS_IN_DETAIL])
    if len(problems) > _PROBLEMS_IN_DETAIL:
        detail += f" `errors` lists {len(problems) - _PROBLEMS_IN_DETAIL} more."
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "errors": [_item(problem) for problem in problems],
    }
    # Escaped to ASCII, because a message may quote text that is not valid Unicode.
    return Response(json.dumps(document), status, headers, MEDIA_TYPE)


def _item(problem: Problem) -> dict[str, object]:
    value = problem.value
    if not (value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))):
        value = str(value)[:_LONGEST_VALUE]
    return {name: part for name, part in (vars(problem) | {"value": value}).items() if part is not None}


def add_schemas(app: FastAPI, *models: type[BaseModel]) -> None:
    """Add schemas to the OpenAPI document that FastAPI cannot find for itself.

    Call it once every route is added. FastAPI keeps the document that is changed here.
    """
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    app.openapi()["components"]["schemas"].update(found["$defs"])


def add_body_errors(app: FastAPI) -> None:
    """Document 400 and 413 for each route with a body, since any may be cut short or too long."""
    for operations in app.openapi()["paths"].values():
        for operation in operations.values():
            if "requestBody" in operation:
                operation["responses"] |= {str(status): reply for status, reply in documented(400, 413).items()}
