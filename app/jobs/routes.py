"""The routes under `/v1/jobs`."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from sse_starlette import EventSourceResponse

from app.core.paging import Page
from app.core.tags import TagChanges
from app.http.dependencies import AppContext, IdempotencyKey, Paging, Reads, Search
from app.http.problems import documented
from app.jobs import events, service, submission
from app.jobs.schemas import DryRun, EvalPredictions, JobRead, MetricRead, ProfileRead
from app.jobs.tables import UNFINISHED, Job, Status
from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.names import Name

router = APIRouter(prefix="/jobs", tags=["jobs"])

Limit = Annotated[int, Query(ge=1, le=10_000)]
AfterIteration = Annotated[int, Query(ge=-1, lt=2**31, description="An iteration, counted from 0.")]


@router.post(
    "", status_code=202, responses={200: {"model": DryRun, "description": "A dry run"}, **documented(409, 429)}
)
def submit_job(
    context: AppContext,
    body: JobCreate,
    response: Response,
    dry_run: Annotated[bool, Query(description="Check the job and resolve its options, but queue nothing.")] = False,
    idempotency_key: IdempotencyKey = None,
) -> JobRead | DryRun:
    """Check a job against its data, and queue it."""
    if dry_run:
        response.status_code = 200
        return submission.check(context, body)
    job = submission.submit(context, body, idempotency_key)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return service.get(context, job.id)


@router.get("")
def list_jobs(
    context: AppContext,
    page: Paging,
    status: Status | None = None,
    dataset: Annotated[Name | None, Query(description="A name, for the jobs on any of its versions.")] = None,
    search: Search = None,
    in_study: Annotated[bool | None, Query(description="Only the jobs that studies made, or only the others.")] = None,
    in_run: Annotated[bool | None, Query(description="Only the jobs that schedules made, or only the others.")] = None,
) -> Page[JobRead]:
    """Jobs, newest first."""
    return service.list_jobs(context, page, status, dataset, search, in_study, in_run)


@router.get("/{job_id}", responses=documented(404))
async def get_job(
    reads: Reads,
    job_id: str,
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds to hold the reply until the job ends.")] = 0,
) -> JobRead:
    """A job's status, progress and outcome."""
    job = await reads.read(service.get, job_id)
    if wait and job.status in UNFINISHED:
        await reads.wait_until_ended(Job, job_id, wait)
        job = await reads.read(service.get, job_id)
    return job


@router.patch("/{job_id}", responses=documented(404))
def change_job(context: AppContext, job_id: str, changes: TagChanges) -> JobRead:
    """Change the tags or the description. A model takes its job's as it is made, and has its own from then on."""
    return service.change_tags(context, job_id, changes)


@router.get("/{job_id}/metrics", responses=documented(404))
def list_metrics(context: AppContext, job_id: str, after: AfterIteration = -1, limit: Limit = 1000) -> Page[MetricRead]:
    """Metrics and time left after each tree."""
    return service.list_metrics(context, job_id, after, limit)


async def _count_stream(request: Request) -> AsyncIterator[None]:
    """Count an open stream. FastAPI leaves the block once the reply has ended, however it ends."""
    with request.app.state.streams.one_more():
        yield


@router.get(
    "/{job_id}/events",
    response_class=EventSourceResponse,
    responses={200: {"content": {"text/event-stream": {}}}, **documented(404, 429)},
    dependencies=[Depends(_count_stream)],
)
async def stream_events(
    reads: Reads,
    job_id: str,
    after: AfterIteration = -1,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**31)] = None,
) -> Response:
    """Server-Sent Events: `metrics` after each tree, and `status`, the whole job, on each change until it ends."""
    await reads.read(service.get, job_id)
    return EventSourceResponse(events.follow(reads, job_id, after if last_event_id is None else last_event_id))


@router.get("/{job_id}/eval-predictions", responses=documented(404, 409))
def list_eval_predictions(
    context: AppContext,
    job_id: str,
    after: Annotated[int, Query(ge=0, lt=2**31, description="A row number, counted from 1.")] = 0,
    limit: Limit = 1000,
) -> EvalPredictions:
    """The kept model's scores on the eval rows, with their row numbers and targets."""
    return service.list_eval_predictions(context, job_id, after, limit)


@router.get("/{job_id}/profile", responses=documented(404, 409))
def get_profile(context: AppContext, job_id: str) -> ProfileRead:
    """Time by stage, and peak memory, of a job that set `params.detailed_profile` and has succeeded."""
    return service.get_profile(context, job_id)


@router.post("/{job_id}/cancel", status_code=202, responses=documented(404, 409))
def cancel_job(context: AppContext, job_id: str) -> JobRead:
    """Stop a queued or running job. It keeps its metrics, and makes no model."""
    return service.cancel(context, job_id)
