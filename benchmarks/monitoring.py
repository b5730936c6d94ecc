"""Model monitoring: false alarms and rows to detection on real tables, flights replayed by date, and the overhead."""

import json
import time
import warnings
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from statistics import median

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from app.monitoring import quality
from app.monitoring.drift import DriftTest
from app.monitoring.recorder import FLUSH_SECONDS
from app.monitoring.reference import summarize_training
from app.monitoring.tables import Vector
from benchmarks.arguments import add_count, add_folder
from benchmarks.catalogue import ALL_DATASETS, real_case
from benchmarks.contenders.service import finish_job, prepare, serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.trials import Case, Trial
from gpu_core import DataWarning, Model, train
from gpu_core.api.tables import Rows

_PARTS = ("alarms", "replay", "overhead")
_WINDOW_ROWS = 200
_MOST_BROKEN_COLUMNS = 20
_WAYS = {"Not monitored": ("false", False), "Counted": ("true", False), "Counted and logged": ("true", True)}


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS, help="(default: all)")
    parser.add_argument("--datasets", nargs="+", choices=ALL_DATASETS, default=ALL_DATASETS, help="(default: all)")
    parser.add_argument("--served", choices=ALL_DATASETS, default="adult", help="for the overhead (default: adult)")
    add_count(parser, "--trees", 300)
    add_count(parser, "--windows", 200, "of 200 unchanged rows, for each table")
    add_count(parser, "--seconds", 5, "of requests, for each way in each round")
    add_count(parser, "--rounds", 3)


def run(arguments: Namespace) -> None:
    warnings.simplefilter("ignore", DataWarning)
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    folder, trees = arguments.folder, arguments.trees
    if "alarms" in arguments.parts:
        heading = [
            "Table",
            "Alarms at 200 rows",
            "At a million",
            "Blank, found",
            "Unit, found",
            "Median rows",
            "Missed",
        ]
        lines = [[name, *_alarms(real_case(folder, name, trees), arguments.windows)] for name in arguments.datasets]
        print(f"\n{markdown([heading, *lines])}", flush=True)
    if "replay" in arguments.parts:
        print(f"\n{markdown(list(_replay(real_case(folder, 'flights', trees))))}", flush=True)
    if "overhead" in arguments.parts:
        lines = list(_overhead(real_case(folder, arguments.served, trees), arguments.seconds, arguments.rounds))
        print(f"\n{markdown(lines)}")


class _Watched:
    """A model, judged as the service judges it."""

    def __init__(self, case: Case, rows: pa.Table, eval_fraction: float = 0.0) -> None:
        params = Trial(case, "cpu", threads=1, seed=0).catboost_params()
        self.model: Model = train(rows, case.target, params, group_id=case.group_id, eval_fraction=eval_fraction).model
        self._test = DriftTest(self.model, summarize_training(self.model, rows))

    def counts(self, rows: pa.Table) -> Vector:
        inputs = self.model.reader.read(Rows(rows))
        return self.model.value_counter.count(inputs, self.model.score(inputs))

    def drifted(self, counts: Vector) -> list[str]:
        return self._test.drifted_columns(counts) + ["the score"] * self._test.score(counts).drifted

    def by_day(self, month: pa.Table) -> list[list[str]]:
        return [self.drifted(self.counts(month.filter(pc.field("day") == day))) for day in pc.unique(month["day"])]


def _alarms(case: Case, windows: int) -> list[str]:
    """Windows are drawn from the test rows, and the million is those rows over and over."""
    watched, test, random = (
        _Watched(case, pq.read_table(case.train)),
        pq.read_table(case.test),
        np.random.default_rng(0),
    )

    def window() -> pa.Table:
        return test.take(random.choice(len(test), min(_WINDOW_ROWS, len(test)), replace=False))

    alarms = sum(bool(watched.drifted(watched.counts(window()))) for _ in range(windows))
    at_a_million = watched.drifted(watched.counts(test) * round(1e6 / len(test)))
    found: dict[str, list[int | None]] = {"blank": [], "unit": []}
    missed = []
    for column in watched.model.columns[:_MOST_BROKEN_COLUMNS]:
        rows, name = window(), column.name
        broken = [("blank", pa.nulls(len(rows), rows[name].type))]
        if column.kind == "numeric" and len(pc.unique(test[name])) > 2:
            broken += [("unit", pc.multiply(rows[name].cast(pa.float64()), factor)) for factor in (100, 0.01)]
        for kind, values in broken:
            changed = rows.set_column(rows.column_names.index(name), name, values)
            sizes = range(50, _WINDOW_ROWS + 1, 50)
            found[kind].append(next((n for n in sizes if name in watched.drifted(watched.counts(changed[:n]))), None))
            missed += [name] * (found[kind][-1] is None)
    shares = (f"{sum(map(bool, each))} of {len(each)}" for each in found.values())
    needed = median(filter(None, [*found["blank"], *found["unit"]]))
    return [
        f"{alarms} of {windows}",
        ", ".join(at_a_million) or "none",
        *shares,
        f"{needed:g}",
        ", ".join(dict.fromkeys(missed)),
    ]


def _replay(case: Case) -> Iterator[list[str]]:
    """Train on the first half of the year, and judge each later day's drift and each week's quality.

    The control has learned from the whole year, and is shown each day's test rows, so nothing has changed for it.
    """
    control, test = _Watched(case, pq.read_table(case.train)), pq.read_table(case.test)
    flights = pa.concat_tables([pq.read_table(case.train), test])
    watched = _Watched(case, flights.filter(pc.field("month") <= 6), eval_fraction=0.2)
    model = watched.model
    holdout = quality.Holdout(metrics=model.metrics["eval"], rows=len(flights.filter(pc.field("month") <= 6)) // 5)
    yield [
        "Month",
        "Control's days with drift",
        "Days with drift",
        "Most often",
        "Logloss / holdout's",
        "Estimate / holdout's",
        "Weeks clearly worse",
    ]
    for month in range(7, 13):
        rows = flights.filter(pc.field("month") == month)
        days, false_alarms = (
            watched.by_day(rows),
            sum(map(bool, control.by_day(test.filter(pc.field("month") == month)))),
        )
        raw = model.score(model.reader.read(Rows(rows)))
        labelled, weeks = quality.Labelled.of(model, rows, raw), (rows["day"].to_numpy() - 1) // 7
        worse = sum(
            bool(quality.is_clearly_worse(labelled.take(weeks == week), "Logloss", holdout)) for week in range(4)
        )
        values = labelled.metrics(["Logloss"]), quality.estimated_metrics(model, raw), holdout.metrics
        live, estimate, promised = (each["Logloss"] or np.nan for each in values)
        often = ", ".join(f"{name} ({n})" for name, n in Counter(name for day in days for name in day).most_common(3))
        drifting = f"{sum(map(bool, days))} of {len(days)}"
        yield [
            str(month),
            str(false_alarms),
            drifting,
            often,
            f"{live / promised:.2f}",
            f"{estimate / promised:.2f}",
            f"{worse} of 4",
        ]


def _overhead(case: Case, seconds: float, rounds: int) -> Iterator[list[str]]:
    """The CPU time of the API and its lane for each request, up to the end of the flushes and checks that follow."""
    test = pq.read_table(case.test).drop_columns(case.target)
    one_row = json.dumps({"rows": test.slice(0, 1).to_pylist()}, default=str).encode()
    pyarrow.csv.write_csv(test.take(np.arange(100_000) % len(test)), file := BytesIO())
    bodies = {"One JSON row": (one_row, "application/json"), "A CSV file of 100,000": (file.getvalue(), "text/csv")}
    yield ["Request", "Not monitored, ms", *list(_WAYS)[1:]]
    with serving() as (server, api):
        finish_job(api, prepare(server, api, Trial(case, "cpu", threads=1, seed=0), eval_fraction=0.2))
        for title, (body, kind) in bodies.items():
            costs: dict[str, list[float]] = {way: [] for way in _WAYS}
            for way in ["Counted and logged", *list(_WAYS) * rounds]:
                monitor, log = _WAYS[way]
                api.put("/v1/models/benchmark/monitor", json={"log": log}).raise_for_status()
                path = f"/v1/models/benchmark/predict?monitor={monitor}"
                request = api.build_request("POST", path, content=body, headers={"Content-Type": kind})
                costs[way].append(_cpu_for_each(server, api, request, seconds))
            del costs["Counted and logged"][0]  # It loaded kernels, and summarized the training rows.
            plain, *others = map(median, costs.values())
            yield [title, f"{1000 * plain:.3g}", *(f"{each / plain:.3f}" for each in others)]


def _cpu_for_each(server: psutil.Process, api: httpx.Client, request: httpx.Request, seconds: float) -> float:
    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children(recursive=True)))

    before, count, end = used(), 0, time.monotonic() + seconds
    while time.monotonic() < end:
        api.send(request).raise_for_status()
        count += 1
    time.sleep(FLUSH_SECONDS + 2)
    return (used() - before) / count
