"""The routes under `/v1/models/{name}/monitor`, and `/labels`."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.http.bodies import FILE_SCHEMA, media_type, save, spooled_rows
from app.http.dependencies import AppContext, HeavyLane, Reads
from app.http.problems import documented
from app.http.read_fields import ReadFields
from app.http.replies import file_response
from app.monitoring import candidates, labels, monitors, report
from app.monitoring.report import Window, as_utc
from app.monitoring.schemas import CandidateRead, LabelsRead, MonitorRead, MonitorSettings, MonitorUpdate
from app.monitoring.tables import LabelUpload
from boostyard.pipeline.datasets.read_fields import parse_read_fields
from boostyard.pipeline.names import Name
from gpu_core.api.tables import refuse_unused
from gpu_core.errors import InvalidInput, Problem

router = APIRouter(prefix="/models/{name}", tags=["monitoring"])

_PARQUET = "application/vnd.apache.parquet"
_LABELS = {
    "application/json": {"schema": {"$ref": "#/components/schemas/LabelsRequest"}},
    "application/octet-stream": {"schema": FILE_SCHEMA},
}


def _window(
    request: Request,
    since: Annotated[datetime | None, Query(description="By default, 7 days before `until`.")] = None,
    until: Annotated[datetime | None, Query(description="By default, now. Both are widened to whole hours.")] = None,
) -> Window:
    request.app.state.recorder.try_to_flush()  # So that what this process has just served is in it.
    return Window.of(since, until)


Hours = Annotated[Window, Depends(_window)]


@router.get("/monitor")
async def get_monitor(
    request: Request,
    lane: HeavyLane,
    name: Name,
    window: Hours,
    version: Annotated[
        int | None, Query(ge=1, lt=2**31, description="By default, the one that serves most now.")
    ] = None,
) -> MonitorRead:
    """Traffic, drift and live quality, in a window of the times at which rows were served."""
    return await lane.run(request, report.report, name, window, version)


@router.put("/monitor")
def set_monitor(request: Request, context: AppContext, name: Name, settings: MonitorUpdate) -> MonitorSettings:
    """Replace the settings. Drift is watched whatever they are. Rows that are logged stay until they expire."""
    request.app.state.recorder.try_to_flush()  # What was served under the old settings is kept by them.
    return monitors.configure(context, name, settings)


@router.delete("/monitor", status_code=204)
def delete_monitor(request: Request, context: AppContext, name: Name) -> None:
    """Delete the counts, the logged rows and the labels, and go back to the default settings."""
    request.app.state.recorder.try_to_flush()
    monitors.delete(context, name)


@router.get("/monitor/rows", response_class=Response, responses={200: {"content": {_PARQUET: {"schema": FILE_SCHEMA}}}})
async def get_logged_rows(request: Request, lane: HeavyLane, name: Name, window: Hours) -> Response:
    """The logged rows with their versions, times and predictions, as Parquet. It needs the `write` role."""
    file = await lane.run(request, report.logged_rows, name, window)
    return file_response(file, _PARQUET, {"Content-Disposition": f'attachment; filename="{name}-traffic.parquet"'})


@router.get("/monitor/compare")
async def compare_candidate(
    request: Request,
    lane: HeavyLane,
    name: Name,
    window: Hours,
    model: Annotated[str, Query(description="The candidate: an id, name@version or name@alias.")],
) -> CandidateRead:
    """Score the logged rows with another model, and compare it with what was served."""
    return await lane.run(request, candidates.compare, name, model, window)


@router.post(
    "/labels", responses=documented(409), openapi_extra={"requestBody": {"required": True, "content": _LABELS}}
)
async def add_labels(
    request: Request,
    context: AppContext,
    lane: HeavyLane,
    reads: Reads,
    name: Name,
    read_fields: ReadFields,
    served_before: Annotated[
        datetime | None, Query(description="Label only rows that were served by then. By default, now.")
    ] = None,
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds to hold the reply for the matching.")] = 60,
) -> LabelsRead:
    """Say what came true: a table's file as the body, or JSON rows, with the id column and the target.

    A label belongs to the last row that was served with its id, and replaces any label that the row had.
    """
    arguments = name, (reading := parse_read_fields(read_fields)), served_before and as_utc(served_before)
    if media_type(request) == "multipart/form-data":
        raise InvalidInput(Problem("Send the file as the whole body, as in `curl --data-binary @labels.csv`."))
    await run_in_threadpool(request.app.state.recorder.try_to_flush)  # Long requests may outlast the matching's delay.
    if media_type(request) == "application/json":
        refuse_unused(reading, "JSON")
        async with spooled_rows(request) as body:
            received = await lane.run(request, labels.receive, body, *arguments)
    else:
        with context.storage.scratch() as path:
            await save(request, path)
            received = await lane.run_on_table(request, labels.receive, path, *arguments)
    if wait:
        await reads.wait_until_ended(LabelUpload, received.id, wait)
    return await run_in_threadpool(labels.with_matches, context, received)
