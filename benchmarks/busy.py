"""Training at the default thread count beside one thread, while other processes keep the cores busy."""

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mean
from time import perf_counter

import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder
from benchmarks.catalogue import ORDINARY, real_case
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.trials import Trial
from gpu_core import train


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--dataset", choices=ORDINARY, default="credit", metavar="NAME", help="(default: %(default)s)")
    parser.add_argument("--processes", type=int, nargs="+", default=[0, 1, 2, 20], help="(default: %(default)s)")
    add_count(parser, "--trees", 1000)
    add_count(parser, "--repeats", 3)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}", flush=True)
    case = real_case(arguments.folder, arguments.dataset, arguments.trees)
    table = pq.read_table(case.train)

    def seconds(threads: int) -> float:
        start = perf_counter()
        train(table, case.target, Trial(case, "cpu", threads, 0).catboost_params())
        return perf_counter() - start

    seconds(-1)  # loads the kernels
    rows = [["Busy processes", "One thread, s", "Default, s", "Speed / one thread"]]
    for count in arguments.processes:
        with _busy_processes(count):
            one, default = map(mean, zip(*[(seconds(1), seconds(-1)) for _ in range(arguments.repeats)], strict=True))
        rows.append([str(count), f"{one:.2f}", f"{default:.2f}", f"{one / default:.2f}"])
    print(f"\n{markdown(rows)}")


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
