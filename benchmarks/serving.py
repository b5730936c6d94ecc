"""Prediction with a trained model: a batch beside CatBoost's, and one row beside `/healthz`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import catboost
import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder, add_threads
from benchmarks.catalogue import CATALOGUE, real_case
from benchmarks.contenders.service import serving
from benchmarks.machine import describe_machine, describe_versions
from benchmarks.report import markdown
from benchmarks.trials import Trial
from gpu_core import Model, train

_MODEL = "/v1/models/benchmark"
_REPEATS = 5

Calls = Mapping[str, Callable[[], object]]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--dataset", choices=CATALOGUE, default="adult", help="(default: %(default)s)")
    add_count(parser, "--trees", 1000)
    add_count(parser, "--rows", 200_000, "in the batch")
    add_count(parser, "--requests", 1000, "of one row")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    case = real_case(arguments.folder, arguments.dataset, arguments.trees)
    trial = Trial(case, "cpu", arguments.threads, seed=0)
    print(f"Machine: {describe_machine('cpu')}\nVersions: {describe_versions()}", flush=True)
    learn, test = pq.read_table(case.train), pq.read_table(case.test).drop_columns(case.target)
    batch = test.take(np.arange(arguments.rows) % test.num_rows)
    model = train(learn, case.target, trial.catboost_params()).model
    catboost_predict = _catboost(trial, learn, batch)

    with serving() as (_, api):
        _publish(api, model)
        for threads in sorted({1, arguments.threads}):
            with ThreadPoolExecutor(threads) as pool:
                calls = _our_batch_calls(model, api, batch, pool, threads)
                times = _time({"CatBoost": partial(catboost_predict, thread_count=threads), **calls}, _REPEATS)
            print(f"\n{_batch_table(f'{case.name}, {len(batch)} rows, threads: {threads}', times)}", flush=True)
        print(f"\n{_latency_table(_time(_one_row_calls(api, test), arguments.requests))}")


def _catboost(trial: Trial, learn: pa.Table, batch: pa.Table) -> Callable[..., object]:
    """CatBoost's own model, from the same options, ready to score the batch as a DataFrame."""

    def frame(table: pa.Table) -> Any:
        # With pandas's category type, CatBoost hashes each level once, not once for each row.
        texts = {name: table[name].cast(pa.string()).fill_null("(missing)") for name in trial.case.categorical}
        columns = {
            name: texts[name].dictionary_encode() if name in texts else table[name] for name in batch.column_names
        }
        return pa.table(columns).to_pandas()

    model = catboost.CatBoost(trial.catboost_params() | {"verbose": False, "allow_writing_files": False})
    model.fit(frame(learn), learn[trial.case.target].to_numpy())
    return partial(model.predict, frame(batch), prediction_type="RawFormulaVal")


def _publish(api: httpx.Client, model: Model) -> None:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        api.post("/v1/models?name=benchmark", content=path.read_bytes()).raise_for_status()
    api.put(f"{_MODEL}/aliases/champion", json={"version": 1}).raise_for_status()


def _our_batch_calls(model: Model, api: httpx.Client, batch: pa.Table, pool: ThreadPoolExecutor, threads: int) -> Calls:
    """A call scores on one thread, so each thread takes a share of the rows."""
    size = -(-len(batch) // threads)
    shares = [batch.slice(start, size) for start in range(0, len(batch), size)]
    files = [_parquet(share) for share in shares]

    def post(file: bytes) -> None:
        headers = {"Accept": "application/vnd.apache.parquet"}
        api.post(f"{_MODEL}@champion/predict", content=file, headers=headers).raise_for_status()

    return {
        "Boostyard library": lambda: list(pool.map(model.predict_raw, shares)),
        "Boostyard service": lambda: list(pool.map(post, files)),
    }


def _one_row_calls(api: httpx.Client, test: pa.Table) -> Calls:
    rows = cycle(test.slice(0, 1000).to_pylist())

    def predict(reference: str) -> None:
        api.post(f"{_MODEL}@{reference}/predict", json={"rows": [next(rows)]}).raise_for_status()

    return {
        "/healthz": lambda: api.get("/healthz").raise_for_status(),
        "By version": partial(predict, "1"),
        "By alias": partial(predict, "champion"),
    }


def _parquet(table: pa.Table) -> bytes:
    pq.write_table(table, file := BytesIO())
    return file.getvalue()


def _time(calls: Calls, repeats: int) -> dict[str, list[float]]:
    """Seconds for each call, after one untimed round. They take turns, so that a slow moment is shared."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 + repeats):
        for name, call in calls.items():
            start = perf_counter()
            call()
            times[name].append(perf_counter() - start)
    return {name: seconds[1:] for name, seconds in times.items()}


def _batch_table(title: str, times: Mapping[str, list[float]]) -> str:
    medians = {name: median(seconds) for name, seconds in times.items()}
    rows = [[name, f"{seconds:.3f}", f"{medians['CatBoost'] / seconds:.2f}"] for name, seconds in medians.items()]
    return markdown([[title, "Time, s", "Speed / CatBoost"], *rows])


def _latency_table(times: Mapping[str, list[float]]) -> str:
    rows = [["One row", "Median, ms", "99th percentile, ms", "Median over /healthz, ms"]]
    for name, seconds in times.items():
        figures = (median(seconds), np.percentile(seconds, 99), median(seconds) - median(times["/healthz"]))
        rows.append([name, *(f"{1000 * figure:.2f}" for figure in figures)])
    return markdown(rows)
