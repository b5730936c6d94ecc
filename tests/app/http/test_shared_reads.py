import asyncio
import threading

from app.http.shared_reads import SharedReads


def test_callers_share_a_read_only_until_it_begins():
    begun, may_end, calls = threading.Event(), threading.Event(), []

    def numbered(context, name):
        calls.append(name)
        number = len(calls)
        begun.set()
        may_end.wait(60)
        return number

    async def ask():
        reads = SharedReads(None)
        early = asyncio.gather(*(reads.read(numbered, "job") for _ in range(50)))
        await asyncio.to_thread(begun.wait, 60)
        late = asyncio.create_task(reads.read(numbered, "job"))
        await asyncio.sleep(0)
        may_end.set()
        return await early, await late

    assert asyncio.run(ask()) == ([1] * 50, 2)
