"""Weeks replayed through a schedule at its defaults, beside CatBoost retrained on every row with no gate."""

import io
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from statistics import geometric_mean, mean
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder, add_threads
from benchmarks.catalogue import ALL_DATASETS, real_case
from benchmarks.contenders import catboost
from benchmarks.contenders.service import json_of, serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.scoring import error_of
from benchmarks.trials import Case, Outcome, Trial
from benchmarks.weeks import FIRST_WEEKS, SPOILS, TIME_COLUMN, Week, Weeks

_DATASETS = ["adult", "diamonds", "young_wages", "flights"]
_HEADER = ["Dataset, weeks", "Error / CatBoost", "With `time_column`", "Sound rejected", "Spoiled promoted"]
_NAMES = (f"weeks-{number}" for number in count())


@dataclass
class _Replay:
    """What came of one schedule. The first upload is not counted."""

    errors: list[float] = field(default_factory=list)
    sound_rejected: list[bool] = field(default_factory=list)
    spoiled_promoted: list[bool] = field(default_factory=list)


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    choices = [name for name, dataset in ALL_DATASETS.items() if not dataset.group_id]
    parser.add_argument("--datasets", nargs="+", choices=choices, default=_DATASETS, help="(default: %(default)s)")
    add_count(parser, "--weeks", 3, "sound weeks in each replay")
    add_count(parser, "--week-rows", 1000, "or fewer, if the table is short")
    parser.add_argument("--trees", type=int, help="of both libraries (default: their own)")
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    cases = {name: real_case(arguments.folder, name, arguments.trees) for name in arguments.datasets}
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    rows, ratios, replays = [], [], []
    with serving() as (_, api), TemporaryDirectory(prefix="boostyard-weeks-") as folder:
        train, test = Path(folder, "train.parquet"), Path(folder, "test.parquet")
        for name, whole in cases.items():
            trial = Trial(replace(whole, train=train, test=test), "cpu", arguments.threads, arguments.seed)
            for title, weeks in _stories(whole, ALL_DATASETS[name].order.split(), arguments):
                theirs = mean(_catboost_errors(trial, weeks))
                both = [_replay(api, trial, weeks, time_column) for time_column in (None, TIME_COLUMN)]
                ratios.append([mean(replay.errors) / theirs for replay in both])
                replays += both
                rows.append([f"{name}, {title}", *(f"{ratio:.3f}" for ratio in ratios[-1]), *_counts(both)])
                print("; ".join(rows[-1]), flush=True)
    columns = list(zip(*ratios, strict=True))
    rows.append(["Geometric mean, and totals", *(f"{geometric_mean(each):.3f}" for each in columns), *_counts(replays)])
    rows.append(["Worst", *(f"{max(each):.3f}" for each in columns), "", ""])
    print(f"\n{markdown([_HEADER, *rows])}")


def _stories(case: Case, order: Sequence[str], arguments: Namespace) -> Iterator[tuple[str, list[Week]]]:
    """Each way that a dataset's weeks may go. `order` names the columns that put its rows in order of time."""
    table = pa.concat_tables([pq.read_table(case.train), pq.read_table(case.test)])
    table = table.take(np.random.default_rng(arguments.seed).permutation(len(table)))
    if not case.has_classes:
        table = table.set_column(
            table.schema.get_field_index(case.target), case.target, table[case.target].cast(pa.float64())
        )
    week_rows = min(arguments.week_rows, len(table) // (FIRST_WEEKS + max(arguments.weeks, len(SPOILS) + 1) + 2))
    weeks = Weeks(table, case.target, week_rows, arguments.weeks, arguments.seed)
    yield "steady", list(weeks.sound())
    if case.has_classes:
        yield "new base rate", list(weeks.rebalanced())
    else:
        yield "shifted", list(weeks.shifted())
        yield "scaled", list(weeks.scaled())
    yield "spoiled", list(weeks.spoiled(case.has_classes))
    if order:
        dated = table.sort_by([(name, "ascending") for name in order])
        sound_weeks = min(2 * arguments.weeks, len(table) // week_rows - FIRST_WEEKS - 1)
        yield "by date", list(Weeks(dated, case.target, week_rows, sound_weeks, arguments.seed).sound())


def _catboost_errors(trial: Trial, weeks: Sequence[Week]) -> Iterator[float]:
    """CatBoost takes the time as a number, among its features."""

    def write(rows: pa.Table, file: Path) -> None:
        pq.write_table(rows.set_column(rows.num_columns - 1, TIME_COLUMN, rows[TIME_COLUMN].cast(pa.int64())), file)

    history: list[pa.Table] = []
    for week in weeks:
        history = [week.rows] if week.replaces else [*history, week.rows]
        if week.following:
            write(pa.concat_tables(history), trial.case.train)
            write(week.following, trial.case.test)
            yield error_of(trial.case, catboost.run(trial))


def _replay(api: httpx.Client, trial: Trial, weeks: Sequence[Week], time_column: str | None) -> _Replay:
    case, name, replay = trial.case, next(_NAMES), _Replay()
    job = {"dataset": name, "target": case.target, "time_column": time_column, "params": trial.catboost_params()}
    for number, week in enumerate(weeks):
        append = bool(number) and not week.replaces
        json_of(api.post(f"/v1/datasets?name={name}&append={append}", content=_parquet(week.rows)))
        if not number:
            json_of(api.post("/v1/schedules", json={"name": name, "cron": "0 3 * * 1", "paused": True, "job": job}))
        run = json_of(api.post(f"/v1/schedules/{name}/run"))
        while run["outcome"] == "pending":
            run = json_of(api.get(f"/v1/schedules/{name}/runs/{run['id']}?wait=60"))
        promoted = run["outcome"] == "promoted"
        if run["outcome"] == "failed" or not (number or promoted):
            raise RuntimeError(f"Week {number} of {case.name} was {run['outcome']}: {run['reason']}")
        if promoted == week.spoiled:
            print(f"  Week {number}, {'spoiled' if week.spoiled else 'sound'}, was {run['outcome']}: {run['reason']}")
        if week.spoiled:
            replay.spoiled_promoted.append(promoted)
        elif number:
            replay.sound_rejected.append(not promoted)
        if week.following:
            replay.errors.append(_served_error(api, case, name, week.following))
    return replay


def _served_error(api: httpx.Client, case: Case, name: str, rows: pa.Table) -> float:
    pq.write_table(rows, case.test)
    headers = {"Content-Type": "application/octet-stream"}
    reply = json_of(api.post(f"/v1/models/{name}@champion/predict", content=case.test.read_bytes(), headers=headers))
    predictions = np.array(reply["probabilities" if case.has_classes else "predictions"])
    return error_of(case, Outcome(0.0, None, predictions, tuple(reply.get("classes") or ())))


def _parquet(rows: pa.Table) -> bytes:
    pq.write_table(rows, file := io.BytesIO())
    return file.getvalue()


def _counts(replays: Sequence[_Replay]) -> list[str]:
    sound = [wrong for replay in replays for wrong in replay.sound_rejected]
    spoiled = [wrong for replay in replays for wrong in replay.spoiled_promoted]
    return [f"{sum(each)} of {len(each)}" if each else "" for each in (sound, spoiled)]
