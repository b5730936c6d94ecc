"""The time of a tree that goes to decisions between the kernels, by `detailed_profile`, on the real datasets."""

from argparse import ArgumentParser, Namespace

import pyarrow.parquet as pq

from benchmarks.arguments import add_count, add_folder, add_threads
from benchmarks.catalogue import ORDINARY, real_case
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.trials import Trial
from gpu_core import train

_AROUND_THE_TREES = ("quantization", "set_up", "model")


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--datasets", nargs="+", choices=ORDINARY, default=list(ORDINARY), metavar="NAME")
    add_count(parser, "--trees", 1000)
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nThreads: {arguments.threads}", flush=True)
    rows = [["Dataset", "A tree, ms", "host_logic, ms", "Share"]]
    for name in arguments.datasets:
        case = real_case(arguments.folder, name, arguments.trees)
        table, params = pq.read_table(case.train), Trial(case, "cpu", arguments.threads, 0).catboost_params()
        for trees in (2, arguments.trees):  # the first run loads the kernels
            profile = train(table, case.target, params | {"iterations": trees, "detailed_profile": True}).profile
        assert profile is not None
        stages = {stage.name: 1000 * stage.seconds / arguments.trees for stage in profile.stages}
        tree, host = sum(time for stage, time in stages.items() if stage not in _AROUND_THE_TREES), stages["host_logic"]
        rows.append([name, f"{tree:.2f}", f"{host:.2f}", f"{host / tree:.0%}"])
    print(f"\n{markdown(rows)}")
