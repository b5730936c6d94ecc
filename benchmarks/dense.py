"""The contenders on synthetic rows of 28 numbers."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from benchmarks.arguments import add_contenders, add_count
from benchmarks.comparison import compare, scratch_folder
from benchmarks.synthetic import dense_case


def add_arguments(parser: ArgumentParser) -> None:
    add_count(parser, "--rows", 1_000_000, "training rows")
    add_count(parser, "--trees", 200)
    parser.add_argument("--subsample", type=float, help="for Boostyard and CatBoost (default: each one's own)")
    add_contenders(parser)


def run(arguments: Namespace) -> None:
    with scratch_folder() as scratch:
        case = dense_case(scratch, arguments.rows, arguments.trees)
        compare([replace(case, subsample=arguments.subsample)], arguments)
