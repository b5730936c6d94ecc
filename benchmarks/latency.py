"""A job so small that its time is the service's own."""

from argparse import ArgumentParser, Namespace

from benchmarks.arguments import add_contenders
from benchmarks.comparison import compare, scratch_folder
from benchmarks.synthetic import dense_case


def add_arguments(parser: ArgumentParser) -> None:
    add_contenders(parser, ["service"])


def run(arguments: Namespace) -> None:
    with scratch_folder() as scratch:
        compare([dense_case(scratch, rows=20_000, trees=10)], arguments)
