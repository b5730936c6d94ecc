"""Those who follow a job carry on when every connection to the database was busy for a while."""

import asyncio
from unittest.mock import AsyncMock, MagicMock, Mock

from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.core.paging import Page
from app.core.queue import Queue
from app.core.settings import Settings
from app.http import shared_reads
from app.http.shared_reads import SharedReads
from app.jobs import events
from app.jobs.tables import Job


def test_a_wait_still_ends_with_its_job():
    finds_none_unfinished = MagicMock()
    database = Mock(read=Mock(side_effect=[PoolTimeout(), finds_none_unfinished]))
    asyncio.run(asyncio.wait_for(SharedReads(MagicMock(database=database)).wait_until_ended(Job, "job_1", 3600), 10))
    assert database.read.call_count == 2


def test_an_announcement_ends_a_wait_with_no_poll(tmp_path, monkeypatch):
    monkeypatch.setattr(shared_reads, "_until_next", lambda _: 3600)
    queue, answers = Queue(Settings(data_dir=tmp_path, broker_url=None)), [set(), {"job_1"}]

    def unfinished_ids(*_):
        queue.announce()
        return answers.pop()

    monkeypatch.setattr(SharedReads, "_unfinished_ids", unfinished_ids)
    with queue.listening():
        asyncio.run(asyncio.wait_for(SharedReads(Mock(queue=queue)).wait_until_ended(Job, "job_1", 3600), 60))
    assert not answers


def test_a_stream_still_ends_with_its_jobs_status(monkeypatch):
    monkeypatch.setattr(events, "_OUTAGE_POLL_SECONDS", 0)
    job = Mock(status="succeeded", model_dump_json=lambda: "ended")
    reads = Mock(read=AsyncMock(side_effect=[PoolTimeout(), job, Page(items=[], next=None)]))

    async def follow():
        return [(event.event, event.data) async for event in events.follow(reads, "job_1", -1)]

    assert asyncio.run(follow()) == [("status", "ended")]


def test_all_who_wait_share_each_query():
    database = Mock(read=MagicMock())

    async def wait():
        reads = SharedReads(MagicMock(database=database))
        await asyncio.gather(*(reads.wait_until_ended(Job, f"job_{number}", 3600) for number in range(50)))

    asyncio.run(wait())
    assert database.read.call_count == 1
