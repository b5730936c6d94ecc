"""Running trials one after another, each in a new process, so that none shares memory or cores with another."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from statistics import fmean

import pyarrow as pa

from benchmarks.contenders import CONTENDERS
from benchmarks.scoring import error_of
from benchmarks.trials import Measurement, Trial, Unavailable


def measure(contender: str, trials: Sequence[Trial], compiled: bool = False) -> Measurement:
    """Mean time, highest peak and mean error. Raises Unavailable if the contender cannot run here.

    `compiled` says that it has already trained on rows like these.
    """
    missing = [package for package in CONTENDERS[contender].needs if find_spec(package) is None]
    if missing:
        raise Unavailable(f"{', '.join(missing)} not installed")
    if CONTENDERS[contender].compiles and not compiled:
        # Fill the kernel cache in a process that is thrown away: the compiler takes more memory than most training.
        _in_new_process(contender, replace(trials[0], case=replace(trials[0].case, trees=2)))
    runs = [_in_new_process(contender, trial) for trial in trials]
    peak = max((run.peak_bytes for run in runs if run.peak_bytes is not None), default=None)
    return Measurement(fmean(run.seconds for run in runs), peak, fmean(run.error for run in runs))


def _in_new_process(contender: str, trial: Trial) -> Measurement:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, contender, trial).result()


def _run(contender: str, trial: Trial) -> Measurement:
    # Arrow's own allocator would hold a table of many short columns in nearly twice its size.
    pa.set_memory_pool(pa.system_memory_pool())
    outcome = import_module(f"benchmarks.contenders.{contender}").run(trial)
    return Measurement(outcome.seconds, outcome.peak_bytes, error_of(trial.case, outcome))
