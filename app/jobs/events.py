"""A job as Server-Sent Events: `metrics` after each tree, with the iteration as its id, and `status` on a change."""

import asyncio
from collections.abc import AsyncIterator

from fastapi.concurrency import run_in_threadpool
from sse_starlette import ServerSentEvent

from app.context import Context
from app.errors import NotFound
from app.jobs import service
from app.jobs.tables import UNFINISHED

_POLL_SECONDS = 0.25
_BATCH = 1000


async def follow(context: Context, job_id: str, after: int) -> AsyncIterator[ServerSentEvent]:
    """Ends with the job's final status, once every metric has been sent."""
    announced = None
    while True:
        try:
            # The status is read first: if it is final, the metrics read after it are complete.
            job = await run_in_threadpool(service.get, context, job_id)
            metrics = await run_in_threadpool(service.list_metrics, context, job_id, after, _BATCH)
        except NotFound:  # Deleted meanwhile.
            return
        status = ServerSentEvent(job.model_dump_json(), event="status")
        if job.status in UNFINISHED and (job.status, job.attempt) != announced:
            announced = (job.status, job.attempt)
            yield status
        for metric in metrics.items:
            after = metric.iteration
            yield ServerSentEvent(metric.model_dump_json(), event="metrics", id=str(after))
        if metrics.next is not None:
            continue
        if job.status not in UNFINISHED:
            yield status
            return
        await asyncio.sleep(_POLL_SECONDS)
