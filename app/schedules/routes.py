"""The routes under `/v1/schedules`."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.core.paging import Page
from app.http.dependencies import AppContext, IdempotencyKey, Paging, Reads
from app.http.problems import documented
from app.schedules import service
from app.schedules.request import ScheduleChanges, ScheduleCreate
from app.schedules.schemas import BatchRead, HistoryEntry, RunRead, ScheduleRead
from app.schedules.tables import Run

router = APIRouter(prefix="/schedules", tags=["schedules"])


@router.post("", status_code=201, responses=documented(409))
def create_schedule(context: AppContext, body: ScheduleCreate, response: Response) -> ScheduleRead:
    """Check a job against its data, and run it at every tick of a cron expression."""
    schedule = service.create(context, body)
    response.headers["Location"] = f"/v1/schedules/{schedule.id}"
    return schedule


@router.get("")
def list_schedules(context: AppContext, page: Paging) -> Page[ScheduleRead]:
    """Schedules, newest first, each with its last run."""
    return service.list_schedules(context, page)


@router.get("/{reference}", responses=documented(404))
def get_schedule(context: AppContext, reference: str) -> ScheduleRead:
    """A schedule, by id or name."""
    return service.get(context, reference)


@router.patch("/{reference}", responses=documented(404, 409))
def change_schedule(context: AppContext, reference: str, body: ScheduleChanges) -> ScheduleRead:
    """Change some fields, or pause with `{"paused": true}`. A pending run keeps the options that it began with."""
    return service.change(context, reference, body)


@router.delete("/{reference}", status_code=204, responses=documented(404))
def delete_schedule(context: AppContext, reference: str) -> None:
    """Delete a schedule with its runs, and cancel a pending run's job. Models, aliases and datasets stay."""
    service.delete(context, reference)


@router.post("/{reference}/run", status_code=202, responses=documented(404, 409))
def run_now(context: AppContext, reference: str, response: Response, idempotency_key: IdempotencyKey = None) -> RunRead:
    """Start a run now, even if the schedule is paused."""
    run = service.run_now(context, reference, idempotency_key)
    response.headers["Location"] = f"/v1/schedules/{run.schedule_id}/runs/{run.id}"
    return run


@router.get("/{reference}/set-aside", responses=documented(404))
def list_set_aside(context: AppContext, reference: str, page: Paging) -> Page[BatchRead]:
    """The batches of rows whose labels the schedule's runs found suspect, newest first."""
    return service.list_batches(context, reference, page)


@router.post("/{reference}/set-aside/{batch_id}/accept", responses=documented(404, 409))
def accept_batch(context: AppContext, reference: str, batch_id: str) -> BatchRead:
    """Say that a batch's labels are right, so that runs train on it from the next one on."""
    return service.accept_batch(context, reference, batch_id)


@router.get("/{reference}/runs", responses=documented(404))
def list_runs(
    context: AppContext,
    reference: str,
    page: Paging,
    judged: Annotated[bool | None, Query(description="Only the promoted and rejected, or only the others.")] = None,
) -> Page[RunRead]:
    """A schedule's runs, newest first."""
    return service.list_runs(context, reference, page, judged)


@router.get("/{reference}/history", responses=documented(404))
def list_history(context: AppContext, reference: str, page: Paging) -> Page[HistoryEntry]:
    """A schedule's runs, newest first, with those that were skipped in a row as one entry."""
    return service.list_history(context, reference, page)


@router.get("/{reference}/runs/{run_id}", responses=documented(404))
async def get_run(
    reads: Reads,
    reference: str,
    run_id: str,
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds to hold the reply until the run ends.")] = 0,
) -> RunRead:
    """A run's outcome, its reason and the gate's scores."""
    run = await reads.read(service.get_run, reference, run_id)
    if wait and run.outcome == "pending":
        await reads.wait_until_ended(Run, run.id, wait)
        run = await reads.read(service.get_run, reference, run_id)
    return run
