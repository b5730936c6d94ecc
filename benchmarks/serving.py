"""Prediction beside CatBoost's, on one thread: a batch in the library and over HTTP, and one row in the library."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from io import BytesIO
from statistics import geometric_mean, median
from time import perf_counter
from typing import Any

import catboost
import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder, add_threads
from benchmarks.catalogue import CATALOGUE, ORDINARY, real_case
from benchmarks.contenders.service import serving
from benchmarks.machine import describe_machine, describe_versions
from benchmarks.report import markdown
from benchmarks.throughput import publish
from benchmarks.trials import Trial
from gpu_core import train
from gpu_core.errors import DataWarning

_DATASETS = ["adult", "california", "credit", "diamonds", "movielens", "satellite"]
_REPEATS = 5
_HEADINGS = ["Batch, ms", "Over HTTP, ms", "CatBoost, ms", "Speed / CatBoost"]
_HEADINGS += ["One row, µs", "CatBoost, µs", "Speed / CatBoost"]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument(
        "--datasets", nargs="+", choices=CATALOGUE | ORDINARY, default=_DATASETS, help="(default: %(default)s)"
    )
    add_count(parser, "--trees", 1000)
    add_count(parser, "--rows", 200_000, "in the batch")
    add_count(parser, "--single-rows", 500, "to score one at a time")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nVersions: {describe_versions()}", flush=True)
    warnings.simplefilter("ignore", DataWarning)  # Repeated rows may look like drift.
    lines, speeds = [["Dataset", *_HEADINGS]], []
    with serving() as (_, api):
        for name in arguments.datasets:
            trial = Trial(real_case(arguments.folder, name, arguments.trees), "cpu", arguments.threads, seed=0)
            (batch, http, their_batch), (row, their_row) = _measure(trial, api, arguments.rows, arguments.single_rows)
            speeds.append((their_batch / batch, their_row / row))
            batches = [*(f"{1e3 * each:,.0f}" for each in (batch, http, their_batch)), f"{their_batch / batch:.2f}"]
            lines.append([name, *batches, f"{1e6 * row:.0f}", f"{1e6 * their_row:.0f}", f"{their_row / row:.2f}"])
    batch_speed, row_speed = (f"{geometric_mean(each):.2f}" for each in zip(*speeds, strict=True))
    print(f"\n{markdown([*lines, ['Geometric mean', '', '', '', batch_speed, '', '', row_speed]])}")


def _measure(trial: Trial, api: httpx.Client, batch_rows: int, single_rows: int) -> tuple[list[float], list[float]]:
    """Seconds for a batch (ours, over HTTP, CatBoost's), and for one row (ours, CatBoost's)."""
    case = trial.case
    learn, test = pq.read_table(case.train), pq.read_table(case.test).drop_columns(case.target)
    ours = train(learn, case.target, trial.catboost_params()).model
    theirs = catboost.CatBoost(trial.catboost_params() | {"verbose": False, "allow_writing_files": False})
    theirs.fit(_frame(learn.select(test.column_names), case.categorical), learn[case.target].to_numpy())

    batch = test.take(np.arange(batch_rows) % test.num_rows)
    pq.write_table(batch, file := BytesIO())
    route, frame = publish(api, ours), _frame(batch, case.categorical)
    headers = {"Accept": "application/vnd.apache.parquet"}
    batches = _time(
        lambda: ours.predict_raw(batch),
        lambda: api.post(route, content=file.getvalue(), headers=headers).raise_for_status(),
        lambda: theirs.predict(frame, thread_count=1),
    )
    dicts, lists = batch.slice(0, single_rows).to_pylist(), frame.head(single_rows).astype(object).to_numpy().tolist()
    rows = _time(
        lambda: [ours.predict(row) for row in dicts], lambda: [theirs.predict(row, thread_count=1) for row in lists]
    )
    return batches, [seconds / len(dicts) for seconds in rows]


def _frame(table: pa.Table, categorical: Sequence[str]) -> Any:
    """The table for CatBoost. With pandas's category type, it hashes each level once, not once for each row."""
    texts = {name: table[name].cast(pa.string()).fill_null("(missing)").dictionary_encode() for name in categorical}
    return pa.table({name: texts.get(name, table[name]) for name in table.column_names}).to_pandas()


def _time(*calls: Callable[[], object]) -> list[float]:
    """Each call's median seconds, after one untimed round. They take turns, so that a slow moment is shared."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(1 + _REPEATS):
        for own, call in zip(times, calls, strict=True):
            start = perf_counter()
            call()
            own.append(perf_counter() - start)
    return [median(own[1:]) for own in times]
