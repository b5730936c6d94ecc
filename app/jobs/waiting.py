"""`?wait=`: requests that wait for a job or a study to end, holding no thread and no transaction."""

import asyncio
from contextlib import suppress

from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from app.database import DATABASE_OUTAGE, Database
from app.jobs.tables import UNFINISHED, Job
from app.studies.tables import Study

# Each poll takes a core from any trainer on this machine for a moment.
_POLL_SECONDS = 0.1


class JobWatcher:
    """One query serves all who wait, and none runs while nobody does."""

    def __init__(self, database: Database, table: type[Job] | type[Study] = Job) -> None:
        self._table = table
        self._database = database
        self._waiting: dict[asyncio.Event, str] = {}
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, job_id: str, seconds: float) -> None:
        ended = asyncio.Event()
        self._waiting[ended] = job_id
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiting[ended]

    async def _poll(self) -> None:
        while waiting := dict(self._waiting):
            # Through an outage they keep waiting, and each meets the error itself if it lasts.
            with suppress(*DATABASE_OUTAGE):
                unfinished = await run_in_threadpool(self._unfinished, set(waiting.values()))
                for ended, job_id in waiting.items():
                    if job_id not in unfinished:
                        ended.set()
            await asyncio.sleep(_POLL_SECONDS)

    def _unfinished(self, job_ids: set[str]) -> set[str]:
        with self._database.read() as session:
            table = self._table
            return set(session.scalars(select(table.id).where(table.id.in_(job_ids), table.status.in_(UNFINISHED))))
