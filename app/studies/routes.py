"""The routes under `/v1/studies`."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.core.paging import Page
from app.http.dependencies import AppContext, IdempotencyKey, Paging, Reads
from app.http.problems import documented
from app.http.replies import file_response, negotiate
from app.jobs.tables import UNFINISHED, Status
from app.studies import lifecycle, predictions, service
from app.studies.request import StudyCreate
from app.studies.schemas import FoldPredictions, Kind, StudyDryRun, StudyRead, StudySummary
from app.studies.tables import Study
from boostyard.pipeline.models.outputs import WRITERS
from gpu_core.errors import InvalidInput, Problem

router = APIRouter(prefix="/studies", tags=["studies"])


@router.post(
    "", status_code=202, responses={200: {"model": StudyDryRun, "description": "A dry run"}, **documented(409, 429)}
)
def submit_study(
    context: AppContext,
    body: StudyCreate,
    response: Response,
    dry_run: Annotated[bool, Query(description="Check the study and fill in its defaults, but queue nothing.")] = False,
    idempotency_key: IdempotencyKey = None,
) -> StudyRead | StudyDryRun:
    """Check a study against its data, and queue its first jobs."""
    if dry_run:
        response.status_code = 200
        return lifecycle.check(context, body)
    study = lifecycle.submit(context, body, idempotency_key)
    response.headers["Location"] = f"/v1/studies/{study.id}"
    return service.get(context, study.id)


@router.get("")
def list_studies(
    context: AppContext, page: Paging, status: Status | None = None, kind: Kind | None = None
) -> Page[StudySummary]:
    """Studies, newest first, without their jobs and results."""
    return service.list_studies(context, page, status, kind)


@router.get("/{study_id}", responses=documented(404))
async def get_study(
    reads: Reads,
    study_id: str,
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds to hold the reply until the study ends.")] = 0,
) -> StudyRead:
    """A study's status, progress, jobs and result so far."""
    study = await reads.read(service.get, study_id)
    if wait and study.status in UNFINISHED:
        await reads.wait_until_ended(Study, study_id, wait)
        study = await reads.read(service.get, study_id)
    return study


@router.get(
    "/{study_id}/predictions",
    response_model=FoldPredictions,
    responses={200: {"content": {"text/csv": {}, "application/vnd.apache.parquet": {}}}, **documented(404, 406, 409)},
)
def list_predictions(
    context: AppContext,
    request: Request,
    study_id: str,
    after: Annotated[int, Query(ge=0, lt=2**31, description="A row number, counted from 1.")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> FoldPredictions | Response:
    """Each row's scores from the fold that held it out. JSON comes in pages, and CSV or Parquet whole."""
    media_type = negotiate(request.headers.get("accept", ""), WRITERS)
    if media_type == "application/json":
        return predictions.page(context, study_id, after, limit)
    if paging := list(request.query_params):
        raise InvalidInput(*(Problem(f"`{name}` pages JSON; a file has every row.", name) for name in paging))
    return file_response(predictions.whole_file(context, study_id, as_csv=media_type == "text/csv"), media_type, {})


@router.post("/{study_id}/cancel", status_code=202, responses=documented(404, 409))
def cancel_study(context: AppContext, study_id: str) -> StudyRead:
    """Stop a study and its jobs. It keeps the results of those that have ended."""
    return service.cancel(context, study_id)
