"""Real `boostyard` processes, and a client that speaks to them."""

import os
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx

from tests.support.servers import PATIENCE_SECONDS, eventually, free_port, is_listening, stop

ROOT = Path(__file__).parents[2]
Json = dict[str, Any]

_LIMITS = httpx.Limits(keepalive_expiry=2)  # well before the service closes an idle connection
ENDLESS = {"iterations": 1_000_000, "learning_rate": 0.001, "depth": 1, "thread_count": 1}


class Api(httpx.Client):
    def upload(self, content: str | bytes, **query: str) -> Json:
        return expect(201, self.post("/v1/datasets", content=content, params=query))

    def submit(self, dataset: Json, target: str = "churned", **fields: object) -> Json:
        body = {"dataset": dataset["id"], "target": target, "params": {"iterations": 10}, **fields}
        return expect(202, self.post("/v1/jobs", json=body))

    def job(self, job: Json) -> Json:
        return expect(200, self.get(f"/v1/jobs/{job['id']}"))

    def outcome(self, job: Json) -> Json:
        return expect(200, self.get(f"/v1/jobs/{job['id']}", params={"wait": PATIENCE_SECONDS}))

    def train(self, dataset: Json, target: str = "churned", **fields: object) -> Json:
        job = self.outcome(self.submit(dataset, target, **fields))
        assert job["status"] == "succeeded", job
        return job

    def under_way(self, job: Json, attempt: int = 1) -> Json:
        """The job, once that attempt has finished a tree."""

        def progressed() -> Json | None:
            now = self.job(job)
            assert now["status"] in ("queued", "running"), now
            return now if now["attempt"] >= attempt and now["progress"]["iteration"] else None

        return eventually(progressed, "the job has grown a tree")

    def items(self, path: str, **query: str | int) -> list[Json]:
        """Every item of a list, following its cursors."""
        page = expect(200, self.get(path, params=query))
        return [*page["items"], *(self.items(path, **query | {"after": page["next"]}) if page["next"] else [])]

    def workers(self) -> list[Json]:
        return self.items("/v1/workers")


class Deployment(ExitStack):
    """Processes that share one set of settings. They are stopped as the block ends."""

    def __init__(self, folder: Path, settings: Mapping[str, str], prefix: Sequence[str] = ()) -> None:
        """`prefix` is a command that each process is started through."""
        super().__init__()
        self._command = [*prefix, sys.executable, "-m", "boostyard"]
        self.folder = folder
        self._environment = {**user_environment(), **settings}

    def run(self, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        command, environment = [*self._command, *arguments], self._environment | environment
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def start(self, *arguments: str, **environment: str) -> subprocess.Popen[bytes]:
        command = [*self._command, *arguments]
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder, env=self._environment | environment))
        self.callback(stop, process)
        return process

    def listen(self, *arguments: str) -> Api:
        """Start `serve` or `api`."""
        port = free_port()
        self.server = self.start(*arguments, f"--port={port}")
        eventually(lambda: is_listening(port, self.server), "the API listens")
        api = self.enter_context(
            Api(base_url=f"http://127.0.0.1:{port}", timeout=2 * PATIENCE_SECONDS, trust_env=False, limits=_LIMITS)
        )
        expect(200, api.get("/healthz"))
        return api

    def add_worker(self, api: Api, device: str = "cpu", **environment: str) -> subprocess.Popen[bytes]:
        worker = self.start("worker", f"--device={device}", **environment)

        def listed() -> bool:
            assert worker.poll() is None, "the worker ended"
            return any(item["pid"] == worker.pid for item in api.workers())

        eventually(listed, "the worker is listed")
        return worker


def user_environment() -> dict[str, str]:
    """This checkout's code, and none of the settings that the developer's shell may hold."""
    keep = ("BOOSTYARD_KERNEL_CACHE",)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BOOSTYARD_") or name in keep}
    return {**inherited, "PYTHONPATH": str(ROOT)}


def expect(status: int, response: httpx.Response) -> Json:
    assert response.status_code == status, response.text
    if status >= 400:
        assert response.headers["content-type"] == "application/problem+json"
    return response.json() if response.content else {}


def new_name() -> str:
    return f"name-{uuid.uuid4().hex[:8]}"


def churn_csv(rows: int = 300) -> str:
    """Customers on the basic plan churn if they are young, and every eleventh does the opposite."""
    lines = ["age,plan,zip,joined,churned"]
    for row in range(rows):
        age, plan = 18 + row * 7 % 53, ("basic", "plus", "NA")[row % 3]
        churned = (age < 45 and plan == "basic") != (row % 11 == 0)
        lines.append(f"{age},{plan},0{row % 5}1,2024-{1 + row % 12:02}-{1 + row % 28:02},{'yes' if churned else 'no'}")
    return "\n".join(lines) + "\n"
