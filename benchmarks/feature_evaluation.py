"""Feature evaluation: its verdicts on planted columns over many seeds, and its cost beside retraining for each set."""

import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from benchmarks.arguments import add_count, add_threads
from benchmarks.machine import describe_machine, describe_versions
from benchmarks.report import markdown
from benchmarks.synthetic import TARGET, dense_rows
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.dataset.roles import Roles
from gpu_core.training.feature_evaluation import ExperimentDesign, SetEffect, evaluate_sets
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.run import run_training

_VERDICTS = ["useful", "inconclusive", "harmful"]
_PLANTED = ["useful number", "useful category", "noise number", "noise category"]
# Columns of the dense rows: linear terms that weaken, the two factors of a product, a wave, and noise.
_DENSE_SETS = {
    "strong": ["x01"],
    "weak": ["x04"],
    "faint": ["x07"],
    "product": ["x08", "x09"],
    "wave": ["x17"],
    "noise 1": ["x24"],
    "noise 2": ["x25"],
    "noise 3": ["x26", "x27"],
}


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--seeds", 20, "of the verdicts")
    add_count(parser, "--rows", 25_000, "of the cost")
    add_count(parser, "--trees", 1000, "of the cost")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nVersions: {describe_versions()}\nThreads: {arguments.threads}")
    print(f"\n{_verdicts(arguments)}", flush=True)
    print(f"\n{_cost(arguments)}")


def _verdicts(arguments: Namespace) -> str:
    design, counts = ExperimentDesign({name: [name] for name in _PLANTED}), Counter[tuple[str, str]]()
    for seed in range(arguments.seeds):
        params = {"iterations": min(150, arguments.trees), "depth": 4, "random_seed": seed, "thread_count": 1}
        plan = _plan(_planted_rows(5000, seed), params)
        counts.update((name, worth.verdict) for name, worth in _evaluate(plan, design, _baseline(plan, design)).items())
    rows = [[name, *(str(counts[name, verdict]) for verdict in _VERDICTS)] for name in _PLANTED]
    return markdown([[f"Verdicts over {arguments.seeds} seeds", *_VERDICTS], *rows])


def _cost(arguments: Namespace) -> str:
    design, params = ExperimentDesign(_DENSE_SETS), {"iterations": arguments.trees, "thread_count": arguments.threads}
    small = _plan(dense_rows(500, seed=1), params | {"iterations": 2})
    _evaluate(small, design, _baseline(small, design))  # loads the kernels
    plan = _plan(dense_rows(arguments.rows, seed=1), params)

    times = [time.perf_counter()]
    baseline = _baseline(plan, design)
    times.append(time.perf_counter())
    effects = _evaluate(plan, design, baseline)
    times.append(time.perf_counter())
    without = _retrained(plan, design, [])
    times.append(time.perf_counter())
    changes = {name: _retrained(plan, design, columns) - without for name, columns in _DENSE_SETS.items()}
    times.append(time.perf_counter())

    seconds = np.diff(times).reshape(2, 2)
    costs = [
        [title, f"{first:.2f}", f"{sets / len(_DENSE_SETS):.3f}", f"{total:.2f}", f"{total / seconds[1].sum():.2f}"]
        for title, (first, sets), total in zip(("Continuations", "Retraining"), seconds, seconds.sum(1), strict=True)
    ]
    title = f"{len(_DENSE_SETS)} sets, {arguments.rows:,} rows, {arguments.trees} trees"
    found = [
        [name, f"{worth.change:+.5f}", f"{worth.low:+.5f} to {worth.high:+.5f}", worth.verdict, f"{changes[name]:+.5f}"]
        for name, worth in effects.items()
    ]
    return "\n\n".join(
        [
            markdown([[title, "Baseline, s", "Each set, s", "In all, s", "/ retraining"], *costs]),
            markdown([["Set", "Change in log loss", "95% interval", "Verdict", "Change by retraining"], *found]),
        ]
    )


def _planted_rows(rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    x, codes = random.standard_normal((6, rows)), random.integers(0, 20, (2, rows))
    log_odds = x[0] + np.sin(2 * x[1]) + x[2] * x[3] + 0.7 * x[4] + np.linspace(-1.2, 1.2, 20)[codes[0]]
    planted = dict(zip(_PLANTED, (x[4], codes[0].astype(str), x[5], codes[1].astype(str)), strict=True))
    return pa.table({f"x{i}": x[i] for i in range(4)} | planted | {TARGET: random.logistic(size=rows) < log_odds})


def _plan(table: pa.Table, params: dict[str, int]) -> Plan:
    return plan_training(table, Roles(TARGET), params, eval_fraction=0.2)


def _baseline(plan: Plan, design: ExperimentDesign) -> Snapshot:
    snapshot = Snapshot()
    run_training(design.baseline(plan), snapshot=snapshot)
    return snapshot


def _evaluate(plan: Plan, design: ExperimentDesign, baseline: Snapshot) -> dict[str, SetEffect]:
    """Evaluate the sets in a study's batches, each of which reads the rows and replays the baseline."""
    backend = open_backend("cpu", plan.options.thread_count)
    effects: dict[str, SetEffect] = {}
    for names in design.batches():
        effects |= evaluate_sets(plan, design, baseline, backend, names=names).effects
    return effects


def _retrained(plan: Plan, design: ExperimentDesign, added: list[str]) -> float:
    """Retrain with the added columns. The other evaluated columns are dropped, so they cost nothing."""
    weights = design.weights(plan, added)
    own = replace(plan, columns=tuple(column for column in plan.columns if column.name not in weights))
    score: float | None = run_training(own).model.metrics["eval"]["Logloss"]
    assert score is not None
    return score
