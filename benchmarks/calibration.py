"""Whether a default job's intervals and quantiles cover test rows, and whether its probabilities are calibrated."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from benchmarks.arguments import add_folder, add_threads
from benchmarks.catalogue import CATALOGUE, ORDINARY, real_case
from benchmarks.report import markdown
from benchmarks.trials import Case
from boostyard.cli.local_training import train_here
from gpu_core import DataWarning, Model, load_model

_DATASETS = CATALOGUE | ORDINARY
_LEVELS = (0.5, 0.8, 0.9)
_QUANTILES = "MultiQuantile:alpha=0.05,0.5,0.95"
_BINS = 10

_COVERAGE = ["Dataset", "Validation rows", *(f"Covered at {level}" for level in _LEVELS)]
_BETWEEN_QUANTILES = ["0.05 to 0.95, uncorrected", "Corrected"]
_PROBABILITIES = ["Dataset", "True rate", "Mean probability", "Calibration error", "Balanced: mean", "Corrected: mean"]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--datasets", nargs="+", choices=_DATASETS, default=list(_DATASETS), metavar="NAME")
    parser.add_argument("--quantiles", action="store_true", help=f"train the regressions with {_QUANTILES}")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    warnings.simplefilter("ignore", DataWarning)  # They would break up the tables.
    cases = [real_case(arguments.folder, name, None) for name in arguments.datasets]
    for loss, titles, measure in (
        ("RMSE", _COVERAGE + _BETWEEN_QUANTILES * arguments.quantiles, _coverage),
        ("Logloss", _PROBABILITIES, _probabilities),
    ):
        if rows := [[case.name, *measure(case, arguments)] for case in cases if case.loss == loss]:
            print(markdown([titles, *rows]), end="\n\n", flush=True)


def _default_job(case: Case, threads: int, **params: str) -> Model:
    options = {"loss_function": case.loss, "cat_features": list(case.categorical), "thread_count": threads, **params}
    with TemporaryDirectory() as folder:
        train_here({"dataset": str(case.train), "target": case.target, "params": options}, {}, Path(folder, "model"))
        return load_model(Path(folder, "model"))


def _coverage(case: Case, arguments: Namespace) -> Iterator[str]:
    model = _default_job(case, arguments.threads, loss_function=_QUANTILES if arguments.quantiles else case.loss)
    test = pq.read_table(case.test)
    target = test[case.target].to_numpy()
    bounds = [model.predict_interval(test, level) for level in _LEVELS]
    if arguments.quantiles:
        bounds += [np.sort(model.predict_raw(test) - model.calibration.shifts), model.predict(test)]
    yield f"{model.calibration.residuals[0].rows:,.0f}"
    yield from (f"{np.mean((ends[:, 0] <= target) & (target <= ends[:, -1])):.1%}" for ends in bounds)


def _probabilities(case: Case, arguments: Namespace) -> Iterator[str]:
    plain = _default_job(case, arguments.threads)
    weighted = _default_job(case, arguments.threads, auto_class_weights="Balanced")
    test = pq.read_table(case.test)
    positive = np.array([label == plain.positive_label for label in test[case.target].to_pylist()])
    probability = plain.predict_proba(test)[:, 1]
    means = (weighted.predict_proba(test, corrected=corrected)[:, 1].mean() for corrected in (False, True))
    figures = positive.mean(), probability.mean(), _calibration_error(probability, positive), *means
    yield from (f"{figure:.3f}" for figure in figures)


def _calibration_error(probability: NDArray[np.float64], positive: NDArray[np.bool_]) -> float:
    """The mean distance between the probability and the true rate, in bins of equally many rows."""
    gaps = np.array_split((probability - positive)[np.argsort(probability)], _BINS)
    return float(np.mean([abs(gap.mean()) for gap in gaps]))
