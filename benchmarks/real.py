"""The contenders on public datasets."""

from argparse import ArgumentParser, Namespace

from benchmarks.arguments import add_contenders, add_folder, positive
from benchmarks.catalogue import ALL_DATASETS, CATALOGUE, ORDINARY, real_case
from benchmarks.comparison import compare


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--datasets", nargs="+", choices=ALL_DATASETS, default=list(CATALOGUE), metavar="NAME")
    chosen.add_argument(
        "--ordinary", dest="datasets", action="store_const", const=list(ORDINARY), help="fifteen smaller tables"
    )
    chosen.add_argument(
        "--all", dest="datasets", action="store_const", const=[*CATALOGUE, *ORDINARY], help="the default ones and those"
    )
    parser.add_argument("--trees", type=positive, help="(default: each contender's own)")
    add_contenders(parser)


def run(arguments: Namespace) -> None:
    compare([real_case(arguments.folder, name, arguments.trees) for name in arguments.datasets], arguments)
