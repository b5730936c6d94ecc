"""Uploading and typing a CSV file, beside `pyarrow.csv.read_csv` on it, while a client asks for `/healthz`."""

import sys
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.arguments import add_count
from benchmarks.contenders.service import serving
from benchmarks.machine import describe_machine
from benchmarks.memory import peak_bytes
from benchmarks.report import markdown

_CELLS_AT_ONCE = 1 << 22
_HEADINGS = ["Rows", "Columns", "MB", "read_csv, s", "Upload, s", "Ratio", "Peak memory, MB", "Slowest /healthz, ms"]


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 5_700_000, "of 20 columns, 1 GB")
    add_count(parser, "--wide-columns", 10_000)
    add_count(parser, "--wide-rows", 1000)
    add_count(parser, "--repeats", 3, "of each file")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    rows, wide, wide_rows = arguments.rows, arguments.wide_columns, arguments.wide_rows
    table = [_HEADINGS]
    for shape in ((rows // 10, 20), (rows, 20), (wide_rows, wide // 10), (wide_rows, wide)):
        with TemporaryDirectory(prefix="boostyard-upload-") as folder:
            path = Path(folder, "rows.csv")
            write_rows(path, *shape)
            table.append([*(f"{count:,}" for count in shape), *_measure(path, arguments.repeats)])
            print(" | ".join(table[-1]), file=sys.stderr)
    print(f"\n{markdown(table)}")


def write_rows(path: Path, rows: int, columns: int) -> None:
    random, step = np.random.default_rng(0), max(_CELLS_AT_ONCE // columns, 1)
    with path.open("wb") as file:
        for start in range(0, rows, step):
            part = {f"c{place}": _column(random, place, min(step, rows - start)) for place in range(columns)}
            options = pyarrow.csv.WriteOptions(include_header=not start, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(part), file, options)


def _column(random: np.random.Generator, place: int, rows: int) -> pa.Array:
    """Of every ten columns, six hold fractions (one with gaps), one counts, two categories and one dates."""
    match place % 10:
        case 0:
            return pa.array(random.integers(0, 10_000, rows))
        case 1 | 2:
            return pa.array([f"level-{level}" for level in range(200)]).take(random.integers(0, 200, rows))
        case 3:
            return pa.array(random.integers(18_000, 20_000, rows, dtype=np.int32), pa.date32())
        case kind:
            return pa.array(random.normal(size=rows).round(6), mask=random.random(rows) < 0.1 * (kind == 4))


def _measure(path: Path, repeats: int) -> list[str]:
    """A fresh service for each file, so that its peak memory is that file's. The two readers take turns."""
    theirs, ours, delays = [], [], list[float]()
    with serving() as (server, api), ThreadPoolExecutor(1) as pool:
        for repeat in range(repeats):
            start = perf_counter()
            pyarrow.csv.read_csv(path)
            theirs.append(perf_counter() - start)
            pa.default_memory_pool().release_unused()
            upload = pool.submit(_upload, api, path, f"benchmark-{repeat}")
            while not wait([upload], 0.05).done:
                start = perf_counter()
                api.get("/healthz").raise_for_status()
                delays.append(perf_counter() - start)
            ours.append(upload.result())
            api.delete(f"/v1/datasets/benchmark-{repeat}@1").raise_for_status()
        # A large file is read in a process of the lane, not in the API's.
        peak = max(peak_bytes(each.pid) or 0 for each in (server, *server.children(recursive=True)))
    return [
        f"{path.stat().st_size / 1e6:,.0f}",
        f"{median(theirs):.2f}",
        f"{median(ours):.2f}",
        f"{median(ours) / median(theirs):.1f}",
        f"{peak / 1e6:,.0f}" if peak else "-",
        f"{1000 * max(delays):.0f}" if delays else "-",
    ]


def _upload(api: httpx.Client, path: Path, name: str) -> float:
    start = perf_counter()
    with path.open("rb") as file:
        pieces = iter(lambda: file.read(1 << 20), b"")
        api.post("/v1/datasets", params={"name": name}, content=pieces, timeout=None).raise_for_status()
    return perf_counter() - start
