"""Each loss and grow policy beside CatBoost, with the same options and otherwise each one's defaults."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from time import perf_counter
from typing import Any

import catboost
import numpy as np
import pyarrow as pa
from catboost.utils import eval_metric
from numpy.typing import NDArray
from sklearn.metrics import mean_tweedie_deviance

from benchmarks.arguments import add_count, add_folder, add_threads
from benchmarks.loss_cases import CASES, LossCase
from benchmarks.machine import describe_machine, describe_versions
from benchmarks.report import markdown
from gpu_core import train

Params = dict[str, Any]
Scores = NDArray[np.float64]
# Trains on the first table, and returns the seconds that took and the raw scores of the second.
Contender = Callable[[LossCase, Params, pa.Table, pa.Table], tuple[float, Scores]]

_WARM_UP_ROWS = 2000
_HEADINGS = ["Case", "Dataset", "Measure", "Boostyard", "CatBoost", "Compared", "Time, s", "CatBoost's", "Speed ratio"]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--only", nargs="+", metavar="CASE", help="such as Huber or Lossguide (default: all)")
    add_count(parser, "--trees", 1000)
    add_count(parser, "--seeds", 1, "runs to average")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    if unknown := set(arguments.only or ()) - set(CASES):
        raise SystemExit(f"There is no case {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    print(f"Machine: {describe_machine('cpu')}\nVersions: {describe_versions()}")
    print(f"Trees: {arguments.trees}; threads: {arguments.threads}; seeds: {arguments.seeds}\n", flush=True)
    rows = []
    for name in arguments.only or CASES:
        params = {"iterations": arguments.trees, "thread_count": arguments.threads}
        rows.append([name, *_compare(CASES[name], arguments.folder, params, arguments.seeds)])
        print("  ".join(rows[-1]), flush=True)
    print(f"\n{markdown([_HEADINGS, *rows])}")


def _compare(case: LossCase, folder: Path, params: Params, seeds: int) -> list[str]:
    learn, test = case.read(folder, "train"), case.read(folder, "test")
    params = {"loss_function": case.loss, **case.options, **params}
    (our_time, ours), (their_time, theirs) = (
        _measure(contender, case, params, learn, test, seeds) for contender in (_boostyard, _catboost)
    )
    compared = f"{ours - theirs:+.4f}" if case.group_id else f"{ours / theirs:.4f}"
    times = [f"{seconds:.2f}" for seconds in (our_time, their_time, their_time / our_time)]
    return [case.dataset, case.measure, f"{ours:#.5g}", f"{theirs:#.5g}", compared, *times]


def _measure(
    contender: Contender, case: LossCase, params: Params, learn: pa.Table, test: pa.Table, seeds: int
) -> tuple[float, float]:
    """Mean seconds and test error. A short run first keeps loading kernels and starting threads off the clock."""
    contender(case, params | {"iterations": 5}, learn[:_WARM_UP_ROWS], test[:10])
    runs = [contender(case, params | {"random_seed": seed}, learn, test) for seed in range(seeds)]
    return mean(seconds for seconds, _ in runs), mean(_error(case, test, scores) for _, scores in runs)


def _boostyard(case: LossCase, params: Params, learn: pa.Table, test: pa.Table) -> tuple[float, Scores]:
    target = list(case.targets) if len(case.targets) > 1 else case.targets[0]
    roles: Params = {"group_id": case.group_id} if case.group_id else {}
    start = perf_counter()
    model = train(learn, target, params, **roles).model
    return perf_counter() - start, model.predict_raw(test)


def _catboost(case: LossCase, params: Params, learn: pa.Table, test: pa.Table) -> tuple[float, Scores]:
    def features(table: pa.Table) -> Any:
        frame = table.drop_columns([*case.targets, *filter(None, [case.group_id])]).to_pandas()
        texts = frame.columns.difference(frame.select_dtypes("number").columns)
        return frame.assign(
            **{name: frame[name].astype(object).fillna("(missing)").astype("category") for name in texts}
        )

    frame, target, groups = features(learn), _target(case, learn), _groups(case, learn)
    categorical = list(frame.select_dtypes("category").columns)
    model = catboost.CatBoost(params | {"verbose": False, "allow_writing_files": False})
    start = perf_counter()
    model.fit(catboost.Pool(frame, target, cat_features=categorical, group_id=groups))
    return perf_counter() - start, model.predict(features(test), prediction_type="RawFormulaVal")


def _error(case: LossCase, test: pa.Table, scores: Scores) -> float:
    """Test error, by the same code for both. A loss whose zero is arbitrary is changed so that ratios make sense."""
    target = _target(case, test)
    if case.measure == "deviance":
        return float(mean_tweedie_deviance(target, np.exp(scores), power=float(case.loss.partition("=")[2] or 1)))
    metric = case.measure if case.group_id else case.loss
    [value] = eval_metric(target, scores, metric, group_id=_groups(case, test))
    return math.exp(value) if case.measure == "exp(loss)" else float(value)


def _target(case: LossCase, table: pa.Table) -> NDArray[Any]:
    return np.column_stack([table[name].to_numpy() for name in case.targets]).squeeze()


def _groups(case: LossCase, table: pa.Table) -> list[Any] | None:
    return table[case.group_id].to_pylist() if case.group_id else None
