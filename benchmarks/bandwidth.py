"""The bytes that the histogram kernel reads in a second of real training, beside what this machine's memory gives."""

import operator
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter
from typing import Any, cast

import numpy as np

from benchmarks.arguments import add_count, add_threads
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.synthetic import COLUMNS, TARGET, dense_rows
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.backends.cpu.sampling import CpuSample
from gpu_core.backends.interface import Backend
from gpu_core.backends.selection import open_backend
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training

_SWEEPS = 5


@dataclass
class _Work:
    seconds: float = 0.0
    rows: int = 0
    bytes: int = 0


class _Meter:
    """Stands in for the CPU back end, and counts what its histogram kernel must read."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.root, self.deeper = _Work(), _Work()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def new_recorder(self) -> Recorder:
        return operator.call  # A replay would pass this object by.

    def build_histograms(
        self, sample: CpuSample, columns: ColumnGroups, histograms: Array, first_node: int, from_parents: bool
    ) -> None:
        work = self.root if len(histograms) == 1 else self.deeper
        start = perf_counter()
        self._backend.build_histograms(sample, columns, histograms, first_node, from_parents)
        work.seconds += perf_counter() - start
        sizes = np.diff(sample.runs[first_node : first_node + len(histograms)]).sum(axis=(1, 2))
        rows = int((sizes.reshape(2, -1).min(axis=0) if from_parents else sizes).sum())
        bins = len(columns.slots) * columns.bins.shape[2]
        work.rows += rows
        work.bytes += rows * (bins + sample.statistics[0].nbytes + sample.members.itemsize)


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 10_000_000)
    add_count(parser, "--trees", 20)
    add_count(parser, "--mebibytes", 2048, "of the array that is swept, far more than the caches hold")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nThreads: {arguments.threads}", flush=True)
    bandwidth = _read_bandwidth(arguments.mebibytes * 2**20, arguments.threads)
    backend, table = open_backend("cpu", arguments.threads), dense_rows(arguments.rows, seed=1)
    for part, trees in ((table[:5000], 2), (table, arguments.trees)):  # the first run loads the kernels
        meter = _Meter(backend)
        plan = plan_training(part, Roles(TARGET), {"iterations": trees, "boosting_type": "Plain"})
        run_training(plan, backend=cast(Backend, meter))
    rows = [
        [f"{arguments.rows:,} x {COLUMNS}", "GB/s", "Share of the sweep's", "Bytes a row", "Cell updates a ns"],
        ["Sweeping an array", f"{bandwidth / 1e9:.2f}", "1.00", "", ""],
    ]
    for name, work in (("Histograms of the root", meter.root), ("Histograms of deeper levels", meter.deeper)):
        rate, updates = work.bytes / work.seconds, work.rows * COLUMNS / work.seconds
        shown = [f"{figure:.2f}" for figure in (rate / 1e9, rate / bandwidth)]
        rows.append([name, *shown, str(work.bytes // work.rows), f"{updates / 1e9:.2f}"])
    print(f"\n{markdown(rows)}")


def _read_bandwidth(size: int, threads: int) -> float:
    """Bytes a second, in the fastest sweep. NumPy finds a maximum with vector instructions, and without the GIL."""
    parts, times = np.array_split(np.ones(size // 4, np.int32), threads), []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_SWEEPS):
            start = perf_counter()
            list(pool.map(np.max, parts))
            times.append(perf_counter() - start)
    return size / min(times)
