"""How far the finish that a polling client is promised lies from the one that it sees."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from benchmarks.arguments import add_count, add_folder, add_threads, positive
from benchmarks.catalogue import CATALOGUE, real_case
from benchmarks.comparison import scratch_folder
from benchmarks.contenders.service import finish_job, prepare, serving
from benchmarks.machine import describe_machine
from benchmarks.report import markdown
from benchmarks.synthetic import dense_case
from benchmarks.trials import Trial

_POLL_SECONDS = 0.2
_HEADINGS = ["Job", "Length, s", "Estimates", "Median error, %", "First error, %", "Largest error, %"]


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser, optional=True)
    meaning = "in the folder, if there is one (default: %(default)s)"
    parser.add_argument("--datasets", nargs="+", choices=CATALOGUE, default=["adult", "amazon"], help=meaning)
    add_count(parser, "--rows", 200_000, "of the dense job")
    parser.add_argument("--trees", type=positive, help="with no holdout (default: a job's own defaults)")
    add_threads(parser)


def run(arguments: Namespace) -> None:
    print(f"Machine: {describe_machine('cpu')}\nThreads: {arguments.threads}", flush=True)
    real = [real_case(arguments.folder, name, arguments.trees) for name in arguments.datasets if arguments.folder]
    rows = [_HEADINGS]
    with scratch_folder() as scratch, serving() as (server, api):
        dense = dense_case(scratch, arguments.rows, arguments.trees or 1)
        if arguments.trees is None:
            dense = replace(dense, name=f"dense {arguments.rows:,} rows", trees=None, depth=None)
        for case in [dense, *real]:
            request = prepare(server, api, Trial(case, "cpu", arguments.threads, seed=0), 0 if case.trees else None)
            replies = finish_job(api, request, _POLL_SECONDS)
            if not (errors := finish_errors(replies)):
                raise SystemExit(f"{case.name} ended before it gave an estimate. Ask for more --trees.")
            sizes = [abs(error) for error in errors]
            shares = [f"{100 * median(sizes):.1f}", f"{100 * errors[0]:+.1f}", f"{100 * max(sizes):.1f}"]
            rows.append([case.name, f"{replies[-1][0]:.1f}", str(len(errors)), *shares])
    print(f"\n{markdown(rows)}")


def finish_errors(replies: Sequence[tuple[float, Any]]) -> list[float]:
    """Each predicted finish less the real one, as a share of the job's length, once a fifth of that has passed."""
    length = replies[-1][0]
    return [
        (seconds + job["progress"]["remaining_seconds"]) / length - 1
        for seconds, job in replies
        if job["status"] == "running" and job["progress"]["remaining_seconds"] is not None and 5 * seconds >= length
    ]
