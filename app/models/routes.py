from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from app.bodies import FILE_SCHEMA, media_type, save
from app.dependencies import AppContext, Paging
from app.errors import NotAcceptable
from app.models import service
from app.models.schemas import ModelRead, Predictions, PredictRequest
from app.names import Name
from app.paging import Page
from app.problems import documented
from app.validation import parse_json
from gpu_core.errors import InvalidInput, Problem

router = APIRouter(prefix="/models", tags=["models"])

_BINARY = "application/octet-stream"
_PREDICT_BODY = {
    "application/json": {"schema": {"$ref": "#/components/schemas/PredictRequest"}},
    _BINARY: {"schema": FILE_SCHEMA},
}


@router.get("")
def list_models(context: AppContext, page: Paging, name: Name | None = None) -> Page[ModelRead]:
    """Every version of every model, or of one name, newest first."""
    return service.list_models(context, page, name)


@router.get("/{reference}", responses=documented(404))
def get_model(context: AppContext, reference: str) -> ModelRead:
    """A model by id, by `name@3`, or by `name` or `name@latest` for the latest version."""
    return service.get(context, reference)


@router.get(
    "/{reference}/download",
    response_class=StreamingResponse,
    responses={200: {"content": {_BINARY: {"schema": FILE_SCHEMA}}}, **documented(404)},
)
def download_model(context: AppContext, reference: str, format: Literal["native"] = "native") -> Response:
    """The file that `gpu_core.load_model` reads."""
    model = service.get(context, reference)
    headers = {"Content-Disposition": f'attachment; filename="{model.name}-{model.version}.boostyard"'}
    return StreamingResponse(_chunks(service.open_native_file(context, model.id)), 200, headers, _BINARY)


@router.post(
    "/{reference}/predict",
    response_model=Predictions,
    responses=documented(404, 406),
    openapi_extra={"requestBody": {"required": True, "content": _PREDICT_BODY}},
)
async def predict(
    request: Request,
    context: AppContext,
    reference: str,
    raw: Annotated[bool, Query(description="Add the scores before the link.")] = False,
) -> Response:
    """Score JSON rows, or a CSV or Parquet file sent as the body. Columns match by name; extra ones are ignored."""
    accepted = request.headers.get("accept", "*/*")
    if not any(kind in accepted for kind in ("application/json", "application/*", "*/*")):
        raise NotAcceptable("Predictions are given only as application/json; accept that.")

    def answer(body: bytes | Path) -> Response:
        source = body if isinstance(body, Path) else parse_json(PredictRequest, body)
        result = service.predict(context, reference, source, with_raw=raw)
        return Response(result.model_dump_json(exclude_unset=True), media_type="application/json")

    if media_type(request) == "application/json":
        return await run_in_threadpool(answer, await request.body())
    if media_type(request) == "multipart/form-data":
        raise InvalidInput(Problem("Send the file as the whole body, as in `curl --data-binary @rows.csv`."))
    with context.storage.scratch() as path:
        await save(request.stream(), path)
        return await run_in_threadpool(answer, path)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, 1 << 20), b"")
