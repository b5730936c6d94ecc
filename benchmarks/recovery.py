"""What snapshots cost a job in the service, and how soon a job goes on after every process is killed."""

import time
from argparse import ArgumentParser, Namespace
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
import pyarrow.parquet as pq

from benchmarks.arguments import add_count
from benchmarks.contenders.service import serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.synthetic import TARGET, dense_rows

_NEVER = 1_000_000_000


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 200_000)
    add_count(parser, "--trees", 1000)
    add_count(parser, "--repeats", 3, "of each setting")


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    pq.write_table(dense_rows(arguments.rows, seed=1), file := BytesIO())
    params = {"iterations": arguments.trees, "task_type": "CPU"}
    with TemporaryDirectory(prefix="boostyard-recovery-") as folder:
        with serving(Path(folder)) as (server, api):
            api.post("/v1/datasets?name=benchmark", content=file.getvalue()).raise_for_status()
            print(f"\n{_cost_table(api, params, arguments.repeats)}", flush=True)
            job = _submit(api, params | {"iterations": 1000 * arguments.trees})
            _wait_for_trees(api, job, attempt=1, more_than=arguments.trees)
            _kill_all(server)
        started = time.perf_counter()
        with serving(Path(folder)) as (_, api):
            resumed_from = _wait_for_trees(api, job, attempt=2, more_than=-1)["resumed_from"]
            claimed = time.perf_counter() - started
            _wait_for_trees(api, job, attempt=2, more_than=resumed_from)
            growing = time.perf_counter() - started
    print(f"\nAfter kill -9: running {claimed:.1f} s after the restart, past tree {resumed_from} at {growing:.1f} s.")


def _cost_table(api: httpx.Client, params: dict[str, Any], repeats: int) -> str:
    """Time a job under each setting. They take turns, so that a slow moment is shared."""
    settings: dict[str, Any] = {
        "None": {"snapshot_interval": _NEVER},
        "Default": {},
        "Every 0.5 s": {"snapshot_interval": 0.5},
    }
    times: dict[str, list[float]] = {name: [] for name in settings}
    for _ in range(repeats):
        for name, setting in settings.items():
            job = _submit(api, params | setting)
            while job["status"] != "succeeded":
                job = _read(api, job, wait=30)
            times[name].append(job["progress"]["elapsed_seconds"])
    rows = [["Snapshots", "Median, s", "Range, s", "Time / none"]]
    for name, seconds in times.items():
        ratio = median(seconds) / median(times["None"])
        rows.append([name, f"{median(seconds):.2f}", f"{min(seconds):.2f} to {max(seconds):.2f}", f"{ratio:.3f}"])
    return markdown(rows)


def _submit(api: httpx.Client, params: dict[str, Any]) -> Any:
    request = {"dataset": "benchmark", "target": TARGET, "eval_fraction": 0, "params": params}
    return api.post("/v1/jobs", json=request).raise_for_status().json()


def _read(api: httpx.Client, job: Any, wait: int = 0) -> Any:
    job = api.get(f"/v1/jobs/{job['id']}", params={"wait": wait}).raise_for_status().json()
    if job["error"]:
        raise RuntimeError(f"The job failed: {job['error']}")
    return job


def _wait_for_trees(api: httpx.Client, job: Any, attempt: int, more_than: int) -> Any:
    while (job := _read(api, job))["attempt"] < attempt or job["progress"]["iteration"] <= more_than:
        time.sleep(0.1)
    return job


def _kill_all(server: psutil.Process) -> None:
    processes = [server, *server.children(recursive=True)]
    for process in processes:
        process.suspend()  # So that none sees another die, and saves a snapshot.
    for process in processes:
        process.kill()
