"""What ten times the classes cost, and a categorical column beside them."""

from argparse import ArgumentParser, Namespace
from time import perf_counter

import numpy as np
import pyarrow as pa

from benchmarks.arguments import add_count, add_threads
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from gpu_core import train

_COLUMNS = 20
_LEVELS = 100


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 10_000)
    add_count(parser, "--classes", 500, "the smaller table has a tenth as many")
    add_count(parser, "--trees", 10)
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nThreads: {arguments.threads}", flush=True)
    rows, last = [["Classes", "A category", "A tree, ms", "Times the row above"]], None
    params = {"loss_function": "MultiClass", "iterations": arguments.trees, "thread_count": arguments.threads}
    for classes, with_category in (
        (arguments.classes // 10, False),
        (arguments.classes, False),
        (arguments.classes, True),
    ):
        table = class_rows(arguments.rows, classes, with_category)
        train(table, "class", params | {"iterations": 1})  # loads the kernels
        start = perf_counter()
        train(table, "class", params)
        tree = 1000 * (perf_counter() - start) / arguments.trees
        rows.append(
            [str(classes), "yes" if with_category else "no", f"{tree:.0f}", f"{tree / last:.1f}" if last else ""]
        )
        last = tree
    print(f"\n{markdown(rows)}")


def class_rows(rows: int, classes: int, with_category: bool) -> pa.Table:
    """Each class is a normal cloud around a centre of its own. The category is one of three that go with the class."""
    random, labels = np.random.default_rng(0), np.arange(rows) % classes
    numbers = random.normal(size=(classes, _COLUMNS))[labels] + random.normal(size=(rows, _COLUMNS))
    category = {"category": ((labels + random.integers(3, size=rows)) % _LEVELS).astype(str)} if with_category else {}
    return pa.table({**{f"x{index}": column for index, column in enumerate(numbers.T)}, **category, "class": labels})
