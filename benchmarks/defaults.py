"""What each of our own defaults is worth: the engine with CatBoost's value put back, beside the engine as it is."""

from argparse import ArgumentParser, Namespace
from statistics import fmean, median
from time import perf_counter

import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder, add_threads
from benchmarks.catalogue import CATALOGUE, real_case
from benchmarks.report import markdown
from benchmarks.scoring import error_of
from benchmarks.trials import Case, Measurement, Outcome, Trial
from gpu_core import train
from gpu_core.dataset.roles import Roles
from gpu_core.options.defaults import default_learning_rate
from gpu_core.options.schema import Options
from gpu_core.training.plan import plan_training

Params = dict[str, object]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--datasets", nargs="+", choices=CATALOGUE, default=list(CATALOGUE), help="(default: all)")
    add_count(parser, "--trees", 1000)
    add_count(parser, "--seeds", 1, "runs to average")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    for name in arguments.datasets:
        case = real_case(arguments.folder, name, arguments.trees)
        trials = [Trial(case, "cpu", arguments.threads, seed) for seed in range(arguments.seeds)]
        _fit(trials[0], {})  # loads the kernels
        others = _put_back(case)
        # They take turns, so that a slow minute of the machine falls on all of them.
        fits = [[_fit(trial, params) for params in ({}, *others.values())] for trial in trials]
        ours, *theirs = (
            Measurement(median(fit.seconds for fit in each), None, fmean(fit.error for fit in each))
            for each in zip(*fits, strict=True)
        )
        rows = [[f"{name}, with CatBoost's", "Error / ours", "Time / ours"]]
        for title, other in zip(others, theirs, strict=True):
            rows.append([title, f"{other.error / ours.error:.4f}", f"{other.seconds / ours.seconds:.2f}"])
        print(markdown(rows), end="\n\n", flush=True)


def _put_back(case: Case) -> dict[str, Params]:
    """CatBoost's values, where ours differ on this dataset."""
    plan = plan_training(pq.read_table(case.train), Roles(case.target), Trial(case, "cpu", 1, 0).catboost_params())
    bare, average = Options(iterations=plan.options.iterations), plan.options.boost_from_average
    rate = default_learning_rate(bare, case.loss, len(plan.learn), best_model=False, average=average)
    steps = plan.options.loss.leaf_methods()[plan.options.leaf_estimation_method]
    groups: dict[str, Params] = {
        "leaves and rate": {"learning_rate": rate, "l2_leaf_reg": 3.0, "leaf_estimation_iterations": steps},
        "subsample": {"subsample": 0.8},
    }
    if case.categorical:
        singles = {"one_hot_max_size": 2, "model_size_reg": 0.5, "average_permutations": False}
        groups |= {name: {name: value} for name, value in singles.items()}
    return {
        title: params
        for title, params in groups.items()
        if any(plan.params.get(name, value) != value for name, value in params.items())
    }


def _fit(trial: Trial, changes: Params) -> Measurement:
    case = trial.case
    learn, test = pq.read_table(case.train), pq.read_table(case.test)
    start = perf_counter()
    model = train(learn, case.target, trial.catboost_params() | changes).model
    seconds = perf_counter() - start
    predictions = model.predict_proba(test) if case.has_classes else model.predict(test)
    return Measurement(seconds, None, error_of(case, Outcome(seconds, None, predictions, tuple(model.classes or ()))))
