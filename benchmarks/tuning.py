"""What tuning in the service gains over the defaults, on test rows that the service never trains or tunes on."""

import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np

from benchmarks.arguments import add_count, add_folder, positive
from benchmarks.catalogue import ALL_DATASETS, real_case
from benchmarks.contenders.service import json_of, serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.scoring import error_of
from benchmarks.trials import Case, Outcome, Trial
from gpu_core.machine import usable_cores

_HEADER = ["Dataset", "Defaults' error", "Tuned error", "Tuned / defaults", "Improved", "Pruned", "Study, s", "Job, s"]
_PATIENCE_SECONDS = 300


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    four = ["california", "diamonds", "ames", "adult"]
    parser.add_argument("--datasets", nargs="+", choices=ALL_DATASETS, default=four, help="(default: %(default)s)")
    add_count(parser, "--trials", 30)
    parser.add_argument("--trees", type=positive, help="of the defaults too (default: training chooses)")
    add_count(parser, "--workers", usable_cores(), "of one thread")
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")


def run(arguments: Namespace) -> None:
    cases = [real_case(arguments.folder, name, arguments.trees) for name in arguments.datasets]
    print(f"Machine: {describe_machine('cpu')}")
    print(f"Trials: {arguments.trials}; workers of one thread: {arguments.workers}; seed: {arguments.seed}", flush=True)
    with _service(arguments.workers) as api:
        ratios, rows = zip(*(_compare(api, case, arguments) for case in cases), strict=True)
    print(f"\n{markdown([_HEADER, *rows])}\n\nGeometric mean of tuned / defaults: {geometric_mean(ratios):.4f}")


def _compare(api: httpx.Client, case: Case, arguments: Namespace) -> tuple[float, list[str]]:
    """Submit one job as it is and as a study. Both models pick their tree count on the holdout, and refit."""
    dataset = json_of(
        api.post(f"/v1/datasets?name={case.train.name.partition('.')[0]}", content=case.train.read_bytes())
    )
    job = {
        "dataset": dataset["id"],
        "target": case.target,
        "params": Trial(case, "cpu", 1, arguments.seed).catboost_params(),
    }
    default = json_of(api.post("/v1/jobs", json=job))
    study = json_of(api.post("/v1/studies", json={"kind": "tuning", "job": job, "trials": arguments.trials}))
    default, study = _succeeded(api, "jobs", default), _succeeded(api, "studies", study)
    before, after = (_test_error(api, case, each["model_id"]) for each in (default, study))
    pruned = sum(child["pruned"] for child in study["jobs"])
    seconds = (f"{each['progress']['elapsed_seconds']:.0f}" for each in (study, default))
    improved = "yes" if study["result"]["improved"] else "no"
    row = [case.name, f"{before:.5g}", f"{after:.5g}", f"{after / before:.4f}", improved, str(pruned), *seconds]
    print(f"{'; '.join(row)}; {study['result']}", flush=True)
    return after / before, row


def _succeeded(api: httpx.Client, kind: str, item: Any) -> Any:
    while item["status"] in ("queued", "running"):
        item = json_of(api.get(f"/v1/{kind}/{item['id']}?wait=30"))
    if item["status"] != "succeeded":
        raise RuntimeError(f"{item['id']} ended as {item['status']}: {item['error']} {item['warnings']}")
    return item


def _test_error(api: httpx.Client, case: Case, model_id: str) -> float:
    headers = {"Content-Type": "application/octet-stream"}
    reply = json_of(api.post(f"/v1/models/{model_id}/predict", content=case.test.read_bytes(), headers=headers))
    predictions = np.array(reply["predictions" if case.loss == "RMSE" else "probabilities"])
    return error_of(case, Outcome(0.0, None, predictions, tuple(reply.get("classes") or ())))


@contextmanager
def _service(workers: int) -> Iterator[httpx.Client]:
    """`serve` has one worker, and the others join it."""
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="boostyard-tuning-"))
        server, api = stack.enter_context(serving(Path(folder)))
        command = [sys.executable, "-m", "boostyard", "worker", "--device=cpu"]
        environment = server.environ() | {"BOOSTYARD_DATA_DIR": folder}
        log = stack.enter_context(Path(folder, "workers.log").open("w"))
        for _ in range(workers - 1):
            worker = stack.enter_context(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
            stack.callback(worker.terminate)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while len(json_of(api.get("/v1/workers"))["items"]) < workers:
            if time.monotonic() > deadline:
                raise RuntimeError(f"A worker did not start:\n{Path(log.name).read_text()}")
            time.sleep(0.2)
        yield api
