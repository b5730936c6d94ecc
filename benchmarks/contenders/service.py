"""Boostyard as users meet it: `boostyard serve` with no settings, timed from submission to success."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.memory import peak_bytes
from benchmarks.trials import Outcome, Trial, Unavailable
from gpu_core.backends.cuda.device import gpu_count

_PATIENCE_SECONDS = 300  # enough to compile every kernel
_BINARY = {"Content-Type": "application/octet-stream"}


def run(trial: Trial, eval_fraction: float | None = 0) -> Outcome:
    """With no rows held out, the job grows the same trees as the engine."""
    if trial.device == "gpu" and gpu_count() == 0:
        raise Unavailable("cannot use a GPU: none was found")
    case = trial.case
    with serving() as (server, api):
        request = prepare(server, api, trial, eval_fraction)
        (worker,) = json_of(api.get("/v1/workers"))["items"]
        with _watching_children(psutil.Process(worker["pid"])) as peaks:
            seconds, job = finish_job(api, request)[-1]

        with case.test.open("rb") as file:
            reply = json_of(api.post(f"/v1/models/{job['model_id']}/predict", content=file, headers=_BINARY))
    predictions = np.array(reply["probabilities" if case.has_classes else "predictions"])
    return Outcome(seconds, max(peaks, default=None), predictions, tuple(reply.get("classes") or ()))


def prepare(server: psutil.Process, api: httpx.Client, trial: Trial, eval_fraction: float | None = 0) -> dict[str, Any]:
    """Upload the rows, let a first job pay for one-off imports, and return the request for the job to time."""
    case, params = trial.case, trial.catboost_params()
    with case.train.open("rb") as file:
        dataset = json_of(api.post("/v1/datasets?name=benchmark", content=file, headers=_BINARY))
    request = {
        "dataset": dataset["id"],
        "target": case.target,
        "group_id": case.group_id,
        "eval_fraction": eval_fraction,
    }
    finish_job(api, request | {"params": params | {"iterations": 2}})
    _wait_until_idle(server)
    return request | {"params": params}


def finish_job(api: httpx.Client, request: dict[str, Any], poll_seconds: float = 30) -> list[tuple[float, Any]]:
    """Submit a job and follow it to success. Returns each reply, with the seconds since the submission."""
    start, replies = time.perf_counter(), []
    job = json_of(api.post("/v1/jobs", json=request))
    while job["status"] in ("queued", "running"):
        job = json_of(api.get(f"/v1/jobs/{job['id']}?wait={poll_seconds}"))
        replies.append((time.perf_counter() - start, job))
    if job["status"] != "succeeded":
        raise RuntimeError(f"The job ended as {job['status']}: {job['error']}")
    return replies


def json_of(response: httpx.Response) -> Any:
    if response.is_error:
        raise RuntimeError(f"{response.request.url.path} answered {response.status_code}: {response.text}")
    return response.json()


@contextmanager
def serving(data_dir: Path | None = None, **settings: str) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    """Run `boostyard serve`. `settings` are its variables, named without `BOOSTYARD_`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The operator's own database and queue must not receive benchmark jobs.
    environment = {name: value for name, value in os.environ.items() if not _is_service_url(name)}
    environment |= {f"BOOSTYARD_{name}": value for name, value in settings.items()}
    headers = {"Authorization": f"Bearer {settings['ADMIN_KEY']}"} if "ADMIN_KEY" in settings else {}
    with (
        TemporaryDirectory(prefix="boostyard-service-") as folder,
        Path(folder, "log").open("w") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=None, trust_env=False) as api,
    ):
        command = [sys.executable, "-m", "boostyard", "serve", f"--port={port}", f"--data-dir={data_dir or folder}"]
        with subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
            try:
                _wait_until_ready(server, api)
                yield psutil.Process(server.pid), api
            except Exception as error:
                error.add_note(f"The service's log:\n{Path(log.name).read_text()}")
                raise
            finally:
                server.terminate()


def _is_service_url(variable: str) -> bool:
    return variable.startswith("BOOSTYARD_") and variable.endswith("_URL")


def _wait_until_ready(server: subprocess.Popen[bytes], api: httpx.Client) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.ConnectError):
            if json_of(api.get("/v1/workers"))["items"]:
                return
        time.sleep(0.1)
    raise RuntimeError("The service did not start.")


def _wait_until_idle(server: psutil.Process) -> None:
    """Let the service finish whatever follows a job, so that the timed job does not share cores with it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        before = _cpu_seconds(server)
        time.sleep(0.5)
        if abs(_cpu_seconds(server) - before) < 0.05:
            return
    raise RuntimeError("The service stayed busy with no job to train.")


def _cpu_seconds(server: psutil.Process) -> float:
    total = 0.0
    for process in [server, *server.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system
    return total


@contextmanager
def _watching_children(worker: psutil.Process) -> Iterator[list[int]]:
    """Collect the peak memory of the worker's training processes. It can be read only while they live."""
    peaks: list[int] = []
    finished = threading.Event()
    children = worker.children(recursive=True)  # They start ahead of the job, and listing them would slow it.

    def watch() -> None:
        is_last = False
        while not is_last:
            is_last = finished.wait(0.02)
            peaks.extend(peak for child in children if (peak := peak_bytes(child.pid)) is not None)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        finished.set()
        watcher.join()
