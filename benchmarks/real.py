"""The contenders on public datasets."""

from argparse import ArgumentParser, Namespace

from benchmarks.arguments import add_contenders, add_folder, positive
from benchmarks.catalogue import CATALOGUE, UNTUNED, real_case
from benchmarks.comparison import compare


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--datasets", nargs="+", choices=CATALOGUE | UNTUNED, default=list(CATALOGUE), metavar="NAME")
    chosen.add_argument(
        "--untuned", dest="datasets", action="store_const", const=list(UNTUNED), help="those that chose no default"
    )
    chosen.add_argument(
        "--all", dest="datasets", action="store_const", const=[*CATALOGUE, *UNTUNED], help="the default ones and those"
    )
    parser.add_argument("--trees", type=positive, help="(default: each contender's own)")
    add_contenders(parser)


def run(arguments: Namespace) -> None:
    compare([real_case(arguments.folder, name, arguments.trees) for name in arguments.datasets], arguments)
