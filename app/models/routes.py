"""The routes under `/v1/models`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.core.paging import Page
from app.core.tags import TagChanges
from app.http.bodies import FILE_SCHEMA, media_type, save
from app.http.dependencies import AppContext, HeavyLane, Paging, Search
from app.http.problems import documented
from app.http.replies import file_response
from app.models import evaluation, service
from app.models.schemas import EvaluateRequest, ExportFormat, FileFormat, Importance, ModelRead
from boostyard.pipeline.names import Name
from gpu_core.api.scoring import ExpectedInput
from gpu_core.errors import InvalidInput, Problem

router = APIRouter(prefix="/models", tags=["models"])

_FILE = {"application/octet-stream": {"schema": FILE_SCHEMA}}
_DOWNLOAD = {"content": _FILE | {"application/json": {"schema": {"type": "object"}}}}


@router.get("")
def list_models(context: AppContext, page: Paging, name: Name | None = None, search: Search = None) -> Page[ModelRead]:
    """Every version of every model, or of one name, newest first."""
    return service.list_models(context, page, name, search)


@router.post("", status_code=201, openapi_extra={"requestBody": {"required": True, "content": _FILE}})
async def import_model(
    request: Request,
    response: Response,
    context: AppContext,
    lane: HeavyLane,
    name: Name,
    target: Annotated[list[str] | None, Query(description="A CatBoost model's target, which its file lacks.")] = None,
    group_id: Annotated[str | None, Query(description="Likewise, a CatBoost ranker's column of groups.")] = None,
) -> ModelRead:
    """Add a native file or a CatBoost model (JSON or `.cbm`), sent as the body, as the name's next version."""
    if media_type(request) == "multipart/form-data":
        raise InvalidInput(Problem("Send the file as the whole body, as in `curl --data-binary @churn-1.boostyard`."))
    with context.storage.scratch() as upload:
        await save(request, upload)
        model = await lane.run(request, service.import_file, name, upload, target, group_id)
    response.headers["Location"] = f"/v1/models/{model.id}"
    return model


@router.get("/{reference}", responses=documented(404))
def get_model(context: AppContext, reference: str) -> ModelRead:
    """A model by id, by `name@3`, by `name@ALIAS`, or by `name` or `name@latest` for the latest version."""
    return service.get(context, reference)


@router.patch("/{reference}", responses=documented(404))
def change_model(context: AppContext, reference: str, changes: TagChanges) -> ModelRead:
    """Change a version's tags or description."""
    return service.change_tags(context, reference, changes)


@router.get("/{reference}/download", response_class=Response, responses={200: _DOWNLOAD, **documented(404)})
async def download_model(
    request: Request, context: AppContext, lane: HeavyLane, reference: str, format: FileFormat = "native"
) -> Response:
    """The file that `gpu_core.load_model` reads, CatBoost's JSON, or ONNX."""
    if format == "native":
        download = await run_in_threadpool(service.download, context, reference, format)
    else:
        download = await lane.run(request, service.download, reference, format)
    headers = {"Content-Disposition": f'attachment; filename="{download.filename}"'}
    return file_response(download.file, download.media_type, headers)


@router.get("/{reference}/expected-input", responses=documented(404))
def get_expected_input(context: AppContext, reference: str, format: ExportFormat) -> ExpectedInput:
    """The inputs that an exported file takes, and how each is derived from a column."""
    return service.expected_input(context, reference, format)


@router.get("/{reference}/importance", responses=documented(404))
async def get_importance(
    request: Request,
    context: AppContext,
    lane: HeavyLane,
    reference: str,
    dataset: Annotated[str | None, Query(description="Labelled rows, for importance by loss change.")] = None,
    weight: Annotated[str | None, Query(description="That dataset's column of row weights.")] = None,
) -> Importance:
    """Each column's share of the change in predictions, or with `dataset` the rise in loss without it."""
    if dataset is None:
        return await run_in_threadpool(evaluation.importance, context, reference, dataset, weight)
    return await lane.run(request, evaluation.importance, reference, dataset, weight)


@router.post("/{reference}/evaluate", responses=documented(404))
async def evaluate_model(
    request: Request, lane: HeavyLane, reference: str, body: EvaluateRequest
) -> evaluation.EvaluationRead:
    """Metrics and the points of charts, on the rows of a stored dataset that the model did not train on."""
    return await lane.run(request, evaluation.evaluate, reference, body)
