"""Polling clients, event streams and steady predictions beside a running job, all on loopback."""

import asyncio
import json
import re
from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Coroutine
from contextlib import closing
from io import BytesIO
from time import perf_counter
from typing import Any

import httpx
import numpy as np
import psutil
import pyarrow.parquet as pq

from benchmarks.arguments import add_count
from benchmarks.contenders.service import serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.synthetic import TARGET, dense_rows

_POLL_SECONDS = 1
_PREDICTING_CLIENTS = 4
_PATIENCE_SECONDS = 60
_MEMORY_READINGS = 4


class Crowd:
    """Each client has a connection of its own, as separate programs would."""

    def __init__(self, address: httpx.URL, job: str) -> None:
        self._address = address
        self._job = job
        self.latencies: dict[str, list[float]] = defaultdict(list)
        self.errors = Counter[str]()
        self.events = 0

    async def poll(self, delay: float) -> None:
        await self._repeat("Poll the job", delay, _POLL_SECONDS, "GET", self._job)

    async def predict(self, delay: float, period: float, row: dict[str, Any]) -> None:
        await self._repeat("Predict one row", delay, period, "POST", "/v1/models/load@latest/predict", {"rows": [row]})

    async def follow(self) -> None:
        expected = 0
        try:
            async with self._client() as client, client.stream("GET", f"{self._job}/events") as stream:
                async for line in stream.raise_for_status().aiter_lines():
                    if line.startswith("id:"):
                        if int(line[3:]) != expected:
                            self.errors["Stream: a gap or duplicate"] += 1
                        expected = int(line[3:]) + 1
                        self.events += 1
            self.errors["Stream: ended early"] += 1
        except httpx.HTTPError as error:
            self.errors[f"Stream: {error!r}"] += 1

    async def _repeat(self, name: str, delay: float, period: float, method: str, path: str, body: Any = None) -> None:
        """Latency counts from when a request was due, so that a stall is charged to every request that it held up."""
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: {self._address.host}\r\nContent-Length: {len(content)}\r\n"
        request = f"{head}Content-Type: application/json\r\n\r\n".encode() + content
        due = perf_counter() + delay
        await asyncio.sleep(delay)
        reader, writer = await asyncio.open_connection(self._address.host, self._address.port)
        with closing(writer):
            while True:
                await asyncio.sleep(due - perf_counter())
                writer.write(request)
                if (status := await read_reply(reader)) != 200:
                    self.errors[f"{name}: status {status}"] += 1
                self.latencies[name].append(perf_counter() - due)
                due += period

    def _client(self) -> httpx.AsyncClient:
        # There is no TLS, and loading the certificates would take each client 20 ms.
        return httpx.AsyncClient(base_url=self._address, timeout=_PATIENCE_SECONDS, trust_env=False, verify=False)


async def read_reply(reader: asyncio.StreamReader) -> int:
    """Gives the status. A full HTTP client would take as much of the shared cores as the service does."""
    async with asyncio.timeout(_PATIENCE_SECONDS):
        head = await reader.readuntil(b"\r\n\r\n")
        [length] = re.findall(rb"(?i)content-length: (\d+)", head)
        await reader.readexactly(int(length))
    return int(head.split()[1])


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--pollers", 200, "each asks once a second")
    add_count(parser, "--streams", 50)
    add_count(parser, "--predictions", 20, "a second")
    add_count(parser, "--rows", 1_000_000, "of the running job")
    add_count(parser, "--seconds", 60, "after the warm-up")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    table = dense_rows(arguments.rows, seed=0)
    pq.write_table(table, file := BytesIO())
    with serving() as (server, api):
        api.post("/v1/datasets?name=load", content=file.getvalue()).raise_for_status()
        first = api.get(f"{_submit(api, iterations=100)}?wait=600").json()
        if first["status"] != "succeeded":
            raise RuntimeError(f"The first job ended as {first['status']}: {first['error']}")
        job = _submit(api, iterations=1_000_000, learning_rate=0.001)
        crowd = Crowd(api.base_url, job)
        period = _PREDICTING_CLIENTS / arguments.predictions
        row = table.slice(0, 1).to_pylist()[0]
        clients = [
            *(crowd.poll(_POLL_SECONDS * each / arguments.pollers) for each in range(arguments.pollers)),
            *(crowd.follow() for _ in range(arguments.streams)),
            *(crowd.predict(each / arguments.predictions, period, row) for each in range(_PREDICTING_CLIENTS)),
        ]
        memory = asyncio.run(_measure(crowd, clients, server, arguments.seconds))
        trained = api.get(job).json()
    if trained["status"] != "running" or trained["attempt"] != 1:
        crowd.errors[f"The job was {trained['status']} in attempt {trained['attempt']}"] += 1

    print(f"\n{_latency_table(crowd, arguments.seconds)}\n")
    print(f"Trees: {trained['progress']['iteration']}. Events for each stream: {crowd.events // arguments.streams}.")
    readings = ", ".join(f"{size / 2**20:.1f}" for size in memory)
    print(f"The API's memory in MiB, after the warm-up and each quarter: {readings}.")
    print(f"Errors: {crowd.errors.total()}.")
    if crowd.errors:
        raise SystemExit("\n".join(f"{count} x {error}" for error, count in crowd.errors.items()))


def _submit(api: httpx.Client, **params: float) -> str:
    request = {"dataset": "load", "target": TARGET, "eval_fraction": 0, "params": {"thread_count": 1, **params}}
    return api.post("/v1/jobs", json=request | {"model_name": "load"}).raise_for_status().headers["Location"]


async def _measure(
    crowd: Crowd, clients: list[Coroutine[None, None, None]], server: psutil.Process, seconds: float
) -> list[int]:
    """The API's resident memory at even steps. The first step, in which threads and pools fill, is not timed."""
    memory: list[int] = []
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(client) for client in clients]
        for _ in range(1 + _MEMORY_READINGS):
            await asyncio.sleep(seconds / _MEMORY_READINGS)
            if not memory:
                crowd.latencies.clear()
            memory.append(server.memory_info().rss)
        for task in tasks:
            task.cancel()
    return memory


def _latency_table(crowd: Crowd, seconds: float) -> str:
    rows = [["Request", "A second", "Median, ms", "95th percentile, ms", "99th percentile, ms", "Slowest, ms"]]
    for name, times in sorted(crowd.latencies.items()):
        figures = np.percentile(times, [50, 95, 99, 100])
        rows.append([name, f"{len(times) / seconds:.0f}", *(f"{1000 * figure:.1f}" for figure in figures)])
    return markdown(rows)
