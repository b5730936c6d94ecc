"""What the service adds to a job: the same training through it, and in the engine alone."""

from argparse import ArgumentParser, Namespace
from statistics import median

from benchmarks.arguments import add_count, add_threads
from benchmarks.comparison import scratch_folder
from benchmarks.contenders import CONTENDERS
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.runner import measure
from benchmarks.synthetic import dense_case
from benchmarks.trials import Trial


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 1_000_000)
    add_count(parser, "--trees", 500)
    add_count(parser, "--repeats", 3, "of each, in turn")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nThreads: {arguments.threads}", flush=True)
    times: dict[str, list[float]] = {"engine": [], "service": []}
    with scratch_folder() as scratch:
        trial = Trial(dense_case(scratch, arguments.rows, arguments.trees), "cpu", arguments.threads, seed=0)
        for repeat in range(arguments.repeats):
            for contender, seconds in times.items():
                seconds.append(measure(contender, [trial], compiled=repeat > 0).seconds)
    rows = [[trial.case.name, "Median, s", "Range, s", "Time / engine"]]
    for contender, seconds in times.items():
        spread, ratio = f"{min(seconds):.2f} to {max(seconds):.2f}", median(seconds) / median(times["engine"])
        rows.append([CONTENDERS[contender].title, f"{median(seconds):.2f}", spread, f"{ratio:.3f}"])
    print(f"\n{markdown(rows)}")
