"""One-row predictions by alias, with an API key, as fast as each number of connections can get them."""

import asyncio
import json
import secrets
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder, positive
from benchmarks.catalogue import ALL_DATASETS, real_case
from benchmarks.contenders.service import serving
from benchmarks.load import read_reply
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.trials import Trial
from gpu_core import Model, train

_WARM_UP_SECONDS = 5  # The lane's process starts meanwhile.
_PATIENCE_SECONDS = 300


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--dataset", choices=ALL_DATASETS, default="adult", help="(default: %(default)s)")
    add_count(parser, "--trees", 1000)
    parser.add_argument("--connections", nargs="+", type=positive, default=[1, 8, 64], help="(default: %(default)s)")
    parser.add_argument("--processes", nargs="+", type=positive, default=[1], help="of the API (default: %(default)s)")
    parser.add_argument("--database-url", default="", help="of an empty Postgres database, in place of SQLite")
    add_count(parser, "--seconds", 5, "for each case")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    case = real_case(arguments.folder, arguments.dataset, arguments.trees)
    params = Trial(case, "cpu", threads=1, seed=0).catboost_params()
    model = train(case.train, case.target, params, group_id=case.group_id).model
    rows = pq.read_table(case.test).drop_columns(case.target).slice(0, 1000).to_pylist()
    key = secrets.token_hex(24)
    lines = [["API processes", "Connections", "A second", "API's CPU, ms", "Median, ms", "99th percentile, ms"]]
    for count in arguments.processes:
        with serving(ADMIN_KEY=key, API_PROCESSES=str(count), DATABASE_URL=arguments.database_url) as (server, api):
            route = publish(api, model)
            requests = cycle([_request(route, key, row) for row in rows])
            processes = _api_processes(server, count)
            asyncio.run(_measure(api.base_url, requests, 8 * count, _WARM_UP_SECONDS))
            for connections in arguments.connections:
                before = _cpu_seconds(processes)
                times = asyncio.run(_measure(api.base_url, requests, connections, arguments.seconds))
                figures = ((_cpu_seconds(processes) - before) / len(times), *np.percentile(times, [50, 99]))
                rate = f"{len(times) / arguments.seconds:,.0f}"
                lines.append([str(count), str(connections), rate, *(f"{1000 * figure:.2f}" for figure in figures)])
    print(f"\n{markdown(lines)}")


def publish(api: httpx.Client, model: Model) -> str:
    """Import the model under an alias, and give the path that predicts by it."""
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        version = api.post("/v1/models?name=benchmark", content=path.read_bytes()).raise_for_status().json()["version"]
    api.put("/v1/models/benchmark/aliases/champion", json={"version": version, "force": True}).raise_for_status()
    return "/v1/models/benchmark@champion/predict"


def _request(route: str, key: str, row: object) -> bytes:
    body = json.dumps({"rows": [row]}, default=str).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def _api_processes(server: psutil.Process, count: int) -> list[psutil.Process]:
    """Wait until all of them listen."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        family = [server, *server.children()]
        listening = [each for each in family if any(one.status == "LISTEN" for one in each.net_connections())]
        if len(listening) == count:
            return listening
        time.sleep(0.2)
    raise RuntimeError("Not every API process started.")


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def _measure(address: httpx.URL, requests: Iterator[bytes], connections: int, seconds: float) -> list[float]:
    """The latencies. Each connection sends a request as soon as its last one is answered."""
    times, end = list[float](), time.perf_counter() + seconds

    async def ask() -> None:
        reader, writer = await asyncio.open_connection(address.host, address.port)
        with closing(writer):
            while (start := time.perf_counter()) < end:
                writer.write(next(requests))
                if (status := await read_reply(reader)) != 200:
                    raise RuntimeError(f"A prediction answered {status}.")
                times.append(time.perf_counter() - start)

    await asyncio.gather(*(ask() for _ in range(connections)))
    return times
