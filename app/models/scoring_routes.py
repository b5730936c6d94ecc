"""The routes that predict and explain.

A few plain rows are scored on the event loop, other short requests on a thread, and the rest in the lane.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from app.access.roles import Forbidden, require
from app.core.context import Context
from app.http.bodies import FILE_SCHEMA, LIGHT_BYTES, media_type, save, spooled_rows
from app.http.dependencies import check_address
from app.http.lane import Lane
from app.http.problems import documented
from app.http.read_fields import ReadFields
from app.http.replies import file_response, negotiate, warnings_header
from app.models import scoring, service
from app.models.cache import KnownReferences, ModelCache, ModelUnreadable
from app.models.schemas import Explanations, Predictions, PredictRequest
from boostyard.pipeline.datasets.read_fields import parse_list, parse_read_fields
from boostyard.pipeline.models.outputs import WRITERS
from boostyard.pipeline.models.scoring import ReplyOptions
from boostyard.pipeline.validation import parse_json
from gpu_core import Model
from gpu_core.api.tables import ReadOptions, composed, refuse_unused
from gpu_core.errors import InvalidInput, Problem

# Up to this many cells and leaf values are about a millisecond's work, for which other requests can wait.
_MOST_CELLS_AT_ONCE = 1000
_MOST_LEAF_VALUES_AT_ONCE = 250_000
_CELLS_PER_KEPT_COLUMN = 50  # as costly
_MOST_QUERIES = 64


class _Query(NamedTuple):
    """What a route, its query string and its `Accept` header ask for."""

    reading: ReadOptions
    reply_options: ReplyOptions
    monitor: bool = False


class _ScoringRoute(APIRoute):
    """A route that remembers what each query string means. FastAPI parses one more slowly than a row is scored."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        parse_and_answer, known = super().get_route_handler(), dict[tuple[bytes, str], _Query]()

        async def handle(request: Request) -> Response:
            key = request.scope["query_string"], request.headers.get("accept", "")
            if query := known.get(key):
                await check_address(request)
                return await _answer(request, request.path_params["reference"], query)
            response = await parse_and_answer(request)
            if len(known) >= _MOST_QUERIES:
                known.clear()
            known[key] = request.state.query
            return response

        return handle


router = APIRouter(prefix="/models/{reference}", tags=["models"], route_class=_ScoringRoute)

_CONTENT = {
    "application/json": {"schema": {"$ref": "#/components/schemas/PredictRequest"}},
    "application/octet-stream": {"schema": FILE_SCHEMA},
}
ROWS_BODY = {"requestBody": {"required": True, "content": _CONTENT}}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {kind: {"schema": FILE_SCHEMA} for kind in ("text/csv", "application/vnd.apache.parquet")},
        "headers": {
            "Boostyard-Model-Id": {"schema": {"type": "string"}},
            "Boostyard-Warnings": {"schema": {"type": "string"}, "description": "A JSON list of sentences."},
        },
    },
    **documented(404, 406),
}

Keep = Annotated[
    str, Query(description='Input columns to copy to the output, written as a line of CSV: `id,"city, state"`.')
]
Interval = Annotated[
    float | None, Query(gt=0, lt=1, description="Add intervals that hold this share of new rows' targets.")
]
Corrected = Annotated[bool, Query(description="Add the probabilities with any class weights undone.")]


@router.post("/predict", response_model=Predictions, responses=_REPLIES, openapi_extra=ROWS_BODY)
async def predict(
    request: Request,
    reference: str,
    read_fields: ReadFields,
    keep: Keep = "",
    raw: Annotated[bool, Query(description="Add the scores before the link.")] = False,
    interval: Interval = None,
    corrected: Corrected = False,
    monitor: Annotated[bool, Query(description="False keeps a trial out of the model's monitored traffic.")] = True,
) -> Response:
    """Score JSON rows, a stored dataset, or a table's file sent as the body. `Accept` chooses the reply's form.

    Columns match by name; extra ones are ignored.
    """
    reading = parse_read_fields(read_fields)
    reply_options = ReplyOptions(_reply_type(request), _names(keep), raw=raw, interval=interval, corrected=corrected)
    return await _answer(request, reference, _Query(reading, reply_options, monitor))


@router.post("/explain", response_model=Explanations, responses=_REPLIES, openapi_extra=ROWS_BODY)
async def explain(request: Request, reference: str, read_fields: ReadFields, keep: Keep = "") -> Response:
    """Exact SHAP values of each input column. It takes and gives the same forms as `predict`."""
    reading = parse_read_fields(read_fields)
    reply_options = ReplyOptions(_reply_type(request), _names(keep), explain=True)
    return await _answer(request, reference, _Query(reading, reply_options))


def _reply_type(request: Request) -> str:
    return negotiate(request.headers.get("accept", ""), WRITERS)


def _names(keep: str) -> list[str]:
    return parse_list("keep", composed(keep))


async def _answer(request: Request, reference: str, query: _Query) -> Response:
    request.state.query = query
    recorder = request.app.state.recorder
    new_observer = recorder.new_observer if query.monitor else None
    options = scoring.ScoringOptions(query.reply_options, query.reading, _dataset_refusal(request), new_observer)
    score = _score_json if media_type(request) == "application/json" else _score_file
    reply = await score(request, request.app.state.context, reference, options)
    if reply.observer:
        recorder.add(reply.observer)
    headers = {"Boostyard-Model-Id": reply.model_id, "Boostyard-Warnings": warnings_header(reply.warnings)}
    return file_response(reply.file, query.reply_options.media_type, headers)


async def _score_json(
    request: Request, context: Context, reference: str, options: scoring.ScoringOptions
) -> scoring.ScoredFile:
    refuse_unused(options.reading, "JSON")
    lane: Lane = request.app.state.lane
    async with spooled_rows(request) as body:
        if body.tell() <= LIGHT_BYTES and not options.reply_options.explain:
            body.seek(0)
            if (rows := parse_json(PredictRequest, body.read())).dataset is None:
                return await _score_light(context, rows, reference, options)
        return await _with_model(
            context, reference, options, lambda *rest: lane.run(request, scoring.score_json, body, *rest)
        )


async def _score_light(
    context: Context, rows: PredictRequest, reference: str, options: scoring.ScoringOptions
) -> scoring.ScoredFile:
    """Score on the event loop if the model is ready and the rows are few and plain, and else on a thread."""
    cache, records = context.shared(ModelCache), rows.records()
    model_id = await context.shared(KnownReferences).confirmed_id(reference)
    if not (model_id and (model := cache.loaded(model_id))):
        model_id = (await run_in_threadpool(service.load, context, reference))[0].id
    elif (
        model in cache.warm
        and _is_brief(model, len(records), options.reply_options)
        and (reply := scoring.score_plain(context, model, model_id, records, options))
    ):
        return reply
    return await run_in_threadpool(scoring.score, context, rows, model_id, options)


def _is_brief(model: Model, rows: int, reply_options: ReplyOptions) -> bool:
    return (
        reply_options.media_type == "application/json"  # The others are written by Arrow, a column at a time.
        and rows * len(model.columns) + _CELLS_PER_KEPT_COLUMN * len(reply_options.keep) <= _MOST_CELLS_AT_ONCE
        and rows * model.tree_count * model.dimensions <= _MOST_LEAF_VALUES_AT_ONCE
    )


async def _score_file(
    request: Request, context: Context, reference: str, options: scoring.ScoringOptions
) -> scoring.ScoredFile:
    lane: Lane = request.app.state.lane
    run = lane.run if options.reply_options.explain else lane.run_on_table
    async with saved_table(request, context) as path:
        return await _with_model(context, reference, options, lambda *rest: run(request, scoring.score, path, *rest))


@asynccontextmanager
async def saved_table(request: Request, context: Context) -> AsyncIterator[Path]:
    """Receive a table's file, sent as the body, in a scratch file."""
    if media_type(request) == "multipart/form-data":
        raise InvalidInput(Problem("Send the file as the whole body, as in `curl --data-binary @rows.csv`."))
    with context.storage.scratch() as path:
        await save(request, path)
        yield path


async def _with_model(
    context: Context,
    reference: str,
    options: scoring.ScoringOptions,
    score: Callable[[str, scoring.ScoringOptions], Awaitable[scoring.ScoredFile]],
) -> scoring.ScoredFile:
    """Score with the model that the reference means.

    This process resolves it, and lends its loaded copy if the storage fails, so that the lane outlasts an outage too.
    """
    model_id = (await run_in_threadpool(context.shared(KnownReferences).resolve, reference)).id
    try:
        return await score(model_id, options)
    except ModelUnreadable:
        return await score(
            model_id, replace(options, loaded=await run_in_threadpool(context.shared(ModelCache).get, model_id))
        )


def _dataset_refusal(request: Request) -> Forbidden | None:
    """The refusal for a caller who may not score a stored dataset, or None.

    Scoring a dataset needs the right to read it, because `keep` would copy its rows out.
    """
    try:
        require(request, "read")
    except Forbidden as refusal:
        return refusal.with_traceback(None)
    return None
