"""What a tree on the GPU costs the host: its time, with the kernels' own left out, and what it asks of the device.

It needs no GPU: real CuPy runs over the tests' emulator. Each model is trained once with the kernels, and again with
only their results played back, since emulated kernels would push the host's data out of its caches. The second run is
timed, less its time in the emulator. That stands for the CUDA driver, whose own time for a call is thus left out too.
"""

import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from itertools import pairwise
from statistics import fmean, median
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.arguments import add_count
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device, open_device
from gpu_core.boosting.history import IterationRecord
from gpu_core.dataset.roles import Roles
from gpu_core.training.callbacks import Callback
from gpu_core.training.plan import Plan, plan_training
from gpu_core.training.run import run_training
from tests.emulator.playback import PlaybackDriver
from tests.emulator.runtime import EmulatedRuntime, Gpu, install

_TIME = "host_time"
_LABELS = {"launches": "Kernels run", "graphs": "Graphs launched"}


class _Meter(Callback):
    """Reads the clock and the device's counts after each tree."""

    def __init__(self, device: Device, runtime: EmulatedRuntime) -> None:
        self._device, self._runtime = device, runtime
        self.totals: list[dict[str, float]] = []
        self._own_seconds = 0.0

    def after_iteration(self, record: IterationRecord) -> None:
        now = time.thread_time()
        self.totals.append({_TIME: now - self._runtime.seconds - self._own_seconds, **asdict(self._device.traffic)})
        self._own_seconds += time.thread_time() - now


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 1000)
    add_count(parser, "--trees", 15, "that are measured, after as many more")


def run(arguments: Namespace) -> None:
    emulator = PlaybackDriver()
    runtime = install(Gpu(), emulator)
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    columns = {}
    for name, (table, params) in _cases(arguments.rows).items():
        params = {
            "iterations": 2 * arguments.trees + 2,
            "learning_rate": 0.1,
            "depth": 6,
            "boosting_type": "Plain",
            **params,
        }
        plan = plan_training(pa.table(table), Roles("y"), params)
        emulator.erase()
        fingerprint, _ = _train(plan, runtime)
        emulator.rewind()
        played_back, totals = _train(plan, runtime)
        if played_back != fingerprint:
            raise RuntimeError(f"The timed run of {name} gave another model.")
        # The first trees record the graphs, and the last has no derivatives to compute for a next one.
        columns[name] = _per_tree(totals[arguments.trees : -1])
    rows = [[label, *(column[label] for column in columns.values())] for label in columns["RMSE"]]
    print(f"\n{markdown([['Per tree', *columns], *rows])}")


def _train(plan: Plan, runtime: EmulatedRuntime) -> tuple[str, list[dict[str, float]]]:
    """The model's fingerprint, and the meter's readings."""
    device = open_device()
    meter = _Meter(device, runtime)
    model = run_training(plan, [meter], CudaBackend(device)).model
    device.synchronize()
    return model.fingerprint, meter.totals


def _cases(rows: int) -> dict[str, tuple[dict[str, Any], dict[str, object]]]:
    random = np.random.default_rng(0)
    numbers = random.normal(size=(28, rows))
    signal = numbers[0] * numbers[1] + numbers[2:8].sum(axis=0)
    numeric = {f"x{index}": column for index, column in enumerate(numbers)}
    categorical = {f"c{count}": random.integers(count, size=rows).astype(str) for count in (5, 20, 100, 1000)}
    mixed = {**numeric, **categorical, "y": signal > 0}
    return {
        "RMSE": ({**numeric, "y": signal}, {}),
        "Logloss": ({**numeric, "y": signal > 0}, {}),
        "+ 4 categoricals": (mixed, {"max_ctr_complexity": 1}),
        "+ combinations": (mixed, {}),
        "+ Ordered": (mixed, {"boosting_type": "Ordered"}),
    }


def _per_tree(totals: list[dict[str, float]]) -> dict[str, str]:
    trees = {name: [after[name] - before[name] for before, after in pairwise(totals)] for name in totals[0]}
    seconds = trees.pop(_TIME)
    cells = {
        "Host time, median, ms": f"{1000 * median(seconds):.2f}",
        "Host time, mean, ms": f"{1000 * fmean(seconds):.2f}",
    }
    for name, counts in trees.items():
        cells[_LABELS.get(name, name.replace("_", " ").capitalize())] = f"{fmean(counts):,.1f}".removesuffix(".0")
    return cells
