"""A job as Server-Sent Events: `metrics` after each tree, with the iteration as its id, and `status` on a change."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from sse_starlette import ServerSentEvent

from app.core.database import DATABASE_OUTAGE
from app.core.errors import NotFound, TooMany
from app.core.limits import Limits
from app.http.shared_reads import SharedReads, next_poll
from app.jobs import service
from app.jobs.tables import UNFINISHED

_POLL_SECONDS = 0.25
_OUTAGE_POLL_SECONDS = 2
_BATCH = 1000


class OpenStreams:
    """Counts this process's open event streams against their limit. Only the event loop touches it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._count = 0

    @contextmanager
    def one_more(self) -> Iterator[None]:
        if self._count >= self._limits.max_event_streams:
            limit = self._limits.stated("max_event_streams")
            raise TooMany(f"Open event streams are at {limit}. Close one, or poll the job's `metrics`.")
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1


async def follow(reads: SharedReads, job_id: str, after: int) -> AsyncIterator[ServerSentEvent]:
    """Yield the job's events. The last is its final status, once every metric has been sent."""
    announced = None
    while True:
        try:
            # The status is read first: if it is final, the metrics read after it are complete.
            job = await reads.read(service.get, job_id)
            metrics = await reads.read(service.list_metrics, job_id, after, _BATCH)
        except NotFound:  # Deleted meanwhile.
            return
        except DATABASE_OUTAGE:  # The job carries on through an outage, and so does its stream.
            await asyncio.sleep(_OUTAGE_POLL_SECONDS)
            continue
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
        await next_poll(_POLL_SECONDS)
