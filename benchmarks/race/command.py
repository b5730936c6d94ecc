"""Measure the fits that the results file lacks, then report on all that it holds."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from benchmarks.arguments import add_contenders, add_count, add_folder
from benchmarks.comparison import describe_run, scratch_folder, trials_of
from benchmarks.contenders import CONTENDERS
from benchmarks.race.picture import draw
from benchmarks.race.results import Fit, ResultsFile
from benchmarks.race.shapes import SHAPES, real_cases, synthetic_case, tree_counts
from benchmarks.race.tables import tables
from benchmarks.runner import measure
from benchmarks.trials import Case, Unavailable, default_trees


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser, optional=True)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=SHAPES, help="none only reports (default: all)")
    parser.add_argument("--points", type=int, choices=[1, 2, 3], default=3, help="fits of each contender (default: 3)")
    parser.add_argument("--results", type=Path, default="build/race.json", help="(default: %(default)s)")
    parser.add_argument("--picture", type=Path, default="build/race.png", help="(default: %(default)s)")
    parser.add_argument("--again", action="store_true", help="replace the chosen contenders' fits on the chosen shapes")
    add_count(parser, "--shrink", 1, "divides the synthetic shapes' rows, for a quick look")
    add_contenders(parser, ["engine", "catboost", "lightgbm", "xgboost", "chimeraboost"])


def run(arguments: Namespace) -> None:
    setting = describe_run(arguments) + (f"; rows divided by {arguments.shrink}" if arguments.shrink > 1 else "")
    results = ResultsFile(arguments.results, setting)
    if arguments.shapes and results.setting != setting:
        raise SystemExit(f"{arguments.results} has another setting. Name other --results, or match:\n{results.setting}")
    real = real_cases(arguments.shapes, arguments.folder)
    print(results.setting, flush=True)
    for shape in arguments.shapes:
        if due := [
            name for name in arguments.contenders if arguments.again or _lacking(shape, name, arguments, results)
        ]:
            with scratch_folder() as scratch:
                case = real.get(shape) or synthetic_case(shape, scratch, arguments.shrink)
                for contender in due:
                    _measure(shape, case, contender, arguments, results)
    if not results.fits:
        raise SystemExit(f"{arguments.results} holds no results.")
    print("", *tables(results), sep="\n\n")
    draw(results, arguments.picture)
    print(f"\nTest error against time: {arguments.picture}")


def _lacking(shape: str, contender: str, arguments: Namespace, results: ResultsFile) -> list[int | None]:
    counts, default = tree_counts(shape)[: arguments.points], default_trees(contender)
    return [trees for trees in counts if not results.has(shape, contender, trees or default)]


def _measure(shape: str, case: Case, contender: str, arguments: Namespace, results: ResultsFile) -> None:
    if arguments.again:
        results.forget(shape, contender)
    title = CONTENDERS[contender].title
    for number, trees in enumerate(_lacking(shape, contender, arguments, results)):
        try:
            measurement = measure(contender, trials_of(replace(case, trees=trees), arguments), compiled=number > 0)
        except Unavailable as reason:
            print(f"Not run on {shape}: {title} ({reason}).", flush=True)
            return
        count = trees or default_trees(contender)
        results.add(Fit(shape, case.name, case.loss, contender, count, trees == case.trees, measurement))
        print(
            f"{shape}; {title}; {count} trees: {measurement.seconds:.2f} s, error {measurement.error:.5g}", flush=True
        )
