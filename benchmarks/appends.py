"""Weekly appends to one dataset: the room that they take, and whether their time grows with the history."""

import io
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import httpx
import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder
from benchmarks.contenders.service import json_of, serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown

_TIMED_APPENDS = 5
_SMALL_APPENDS, _SMALL_ROWS = 10, 100
_HEADINGS = ["Dataset", "CSV, MB", "Stored, MB", "First appends, s", "Last appends, s", "Ten small appends, CPU s"]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--datasets", nargs="+", default=["diamonds", "flights"], help="(default: %(default)s)")
    add_count(parser, "--weeks", 52, "appends after the first upload")
    add_count(parser, "--week-rows", 20_000, "drawn from the dataset with replacement")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    rows = [[name, *_measure(arguments.folder / f"{name}.train.parquet", arguments)] for name in arguments.datasets]
    print(f"\n{markdown([_HEADINGS, *rows])}")


def _measure(path: Path, arguments: Namespace) -> list[str]:
    table, random = pq.read_table(path), np.random.default_rng(0)

    def draw(rows: int) -> bytes:
        pyarrow.csv.write_csv(table.take(random.integers(0, len(table), rows)), file := io.BytesIO())
        return file.getvalue()

    weeks = [draw(arguments.week_rows) for _ in range(1 + arguments.weeks)]
    small = [draw(_SMALL_ROWS) for _ in range(_SMALL_APPENDS)]
    with TemporaryDirectory(prefix="boostyard-appends-") as folder, serving(Path(folder)) as (server, api):
        json_of(api.post("/v1/datasets?name=weeks", content=weeks[0]))
        seconds = [_append(api, week) for week in weeks[1:]]
        stored = sum(file.stat().st_size for file in Path(folder, "files").rglob("*") if file.is_file())
        before = server.cpu_times()
        with ThreadPoolExecutor(_SMALL_APPENDS) as pool:
            list(pool.map(partial(_append, api), small))
        after = server.cpu_times()
    return [
        f"{sum(map(len, weeks)) / 1e6:,.1f}",
        f"{stored / 1e6:,.1f}",
        f"{median(seconds[:_TIMED_APPENDS]):.2f}",
        f"{median(seconds[-_TIMED_APPENDS:]):.2f}",
        f"{after.user + after.system - before.user - before.system:.2f}",
    ]


def _append(api: httpx.Client, content: bytes) -> float:
    start = perf_counter()
    json_of(api.post("/v1/datasets?name=weeks&append=true", content=content))
    return perf_counter() - start
