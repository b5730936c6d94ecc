"""What ten times the rows cost, and what more threads gain over one."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from benchmarks.arguments import add_contenders, add_count
from benchmarks.comparison import compare_on, describe_run, scratch_folder
from benchmarks.contenders import CONTENDERS
from benchmarks.report import Results, markdown
from benchmarks.synthetic import COLUMNS, dense_case


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", choices=["rows", "threads"], help="ten times --rows, or --threads against one")
    add_count(parser, "--rows", 1_000_000)
    add_count(parser, "--columns", COLUMNS, f"at least {COLUMNS}")
    add_count(parser, "--trees", 200)
    add_contenders(parser, ["engine"])


def run(arguments: Namespace) -> None:
    if arguments.columns < COLUMNS:
        raise SystemExit(f"--columns must be at least {COLUMNS}.")
    print(describe_run(arguments), flush=True)
    rows, threads = arguments.rows, arguments.threads
    usual = _measure(arguments, rows, threads)
    if arguments.what == "rows":
        slower, heading = _measure(arguments, 10 * rows, threads), "Time on ten times the rows"
    else:
        slower, heading = _measure(arguments, rows, 1), f"Speed on {threads} threads / on one"
    ratios = [[CONTENDERS[name].title, f"{slower[name].seconds / usual[name].seconds:.2f}"] for name in usual]
    print(f"\n{markdown([['Contender', heading], *ratios])}")


def _measure(arguments: Namespace, rows: int, threads: int) -> Results:
    with scratch_folder() as scratch:
        case = dense_case(scratch, rows, arguments.trees, arguments.columns)
        titled = replace(case, name=f"{case.name}, threads: {threads}")
        return compare_on(titled, Namespace(**vars(arguments) | {"threads": threads}))
