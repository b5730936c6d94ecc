"""One-row predictions on an idle service, under many SHAP requests at once, and under one long JSON body."""

import asyncio
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from time import perf_counter

import httpx
import numpy as np
import pyarrow.parquet as pq

from benchmarks.arguments import add_count
from benchmarks.contenders.service import finish_job, serving
from benchmarks.load import read_reply
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.synthetic import TARGET, dense_rows

_TRAINING_ROWS = 20_000
_PAUSE_SECONDS = 0.01
_CHUNK_BYTES = 1 << 18


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--trees", 500)
    add_count(parser, "--explanations", 45, "requests at once")
    add_count(parser, "--explained-rows", 2000, "in each")
    add_count(parser, "--megabytes", 123, "of the long JSON body")
    add_count(parser, "--seconds", 15, "for each case at least; its requests are sent again until then")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    table = dense_rows(_TRAINING_ROWS, seed=0)
    pq.write_table(table, file := BytesIO())
    rows = [json.dumps(row).encode() for row in table.drop_columns(TARGET).to_pylist()]
    long_count = arguments.megabytes * 10**6 * len(rows) // len(b",".join(rows))
    one_row, explanation = _request("predict", rows, 1), _request("explain", rows, arguments.explained_rows)
    cases = {
        "Idle": [],
        f"{arguments.explanations} SHAP requests": [explanation] * arguments.explanations,
        f"{arguments.megabytes} MB of JSON": [_request("predict", rows, long_count)],
    }
    with serving() as (_, api):
        api.post("/v1/datasets?name=heavy", content=file.getvalue()).raise_for_status()
        params = {"iterations": arguments.trees}
        finish_job(api, {"dataset": "heavy", "target": TARGET, "eval_fraction": 0, "params": params})
        asyncio.run(_measure(api.base_url, one_row, [explanation], 1))  # The model loads.
        results = {
            name: asyncio.run(_measure(api.base_url, one_row, heavy, arguments.seconds))
            for name, heavy in cases.items()
        }

    idle = np.percentile(results["Idle"][0], 99)
    lines = [["Beside", "Requests", "Median, ms", "99th percentile, ms", "Slowest, ms", "99th / idle", "Round, s"]]
    for name, (times, round_seconds) in results.items():
        median, p99, slowest = np.percentile(times, [50, 99, 100])
        figures = (1000 * median, 1000 * p99, 1000 * slowest, p99 / idle, round_seconds)
        lines.append([name, f"{len(times):,}", *(f"{figure:.1f}" for figure in figures)])
    print(f"\n{markdown(lines)}")


def _request(route: str, rows: Sequence[bytes], count: int) -> bytes:
    body = b'{"rows":[%b]}' % b",".join(rows[number % len(rows)] for number in range(count))
    head = f"POST /v1/models/heavy/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def _measure(
    address: httpx.URL, one_row: bytes, heavy: Sequence[bytes], seconds: float
) -> tuple[list[float], float]:
    """The one-row latencies, and the mean seconds until a round of the heavy requests is answered."""
    # The heavy clients have a thread of their own, or the time to send their bodies would count as the service's.
    rounds = asyncio.create_task(asyncio.to_thread(asyncio.run, _repeat(address, heavy, seconds)))
    reader, writer = await asyncio.open_connection(address.host, address.port)
    times, due = [], perf_counter()
    with closing(writer):
        while not rounds.done():
            await asyncio.sleep(due - perf_counter())
            start = perf_counter()
            await _exchange(reader, writer, one_row)
            times.append(perf_counter() - start)
            due = start + _PAUSE_SECONDS
            # A stall is charged to every request that would have been sent during it.
            times += np.arange(times[-1] - _PAUSE_SECONDS, 0, -_PAUSE_SECONDS).tolist()
    return times, await rounds


async def _repeat(address: httpx.URL, requests: Sequence[bytes], seconds: float) -> float:
    async def ask(request: bytes) -> None:
        reader, writer = await asyncio.open_connection(address.host, address.port)
        with closing(writer):
            await _exchange(reader, writer, request)

    if not requests:
        return await asyncio.sleep(seconds, 0.0)
    start, rounds = perf_counter(), 0
    while perf_counter() < start + seconds:
        await asyncio.gather(*map(ask, requests))
        rounds += 1
    return (perf_counter() - start) / rounds


async def _exchange(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: bytes) -> None:
    for start in range(0, len(request), _CHUNK_BYTES):
        writer.write(request[start : start + _CHUNK_BYTES])
        await writer.drain()
    if (status := await read_reply(reader)) != 200:
        raise RuntimeError(f"{request.partition(b' HTTP')[0].decode()} answered {status}.")
