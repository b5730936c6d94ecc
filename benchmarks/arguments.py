"""Arguments that several benchmarks take."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path

from benchmarks.contenders import CONTENDERS
from gpu_core.machine import usable_cores


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def add_count(parser: ArgumentParser, flag: str, default: int, meaning: str = "") -> None:
    parser.add_argument(flag, type=positive, default=default, help=f"{meaning} (default: %(default)s)")


def add_threads(parser: ArgumentParser) -> None:
    add_count(parser, "--threads", usable_cores())


def add_folder(parser: ArgumentParser, optional: bool = False) -> None:
    meaning = "holds NAME.train.parquet and NAME.test.parquet"
    parser.add_argument("folder", type=Path, nargs="?" if optional else None, help=meaning)


def add_contenders(parser: ArgumentParser, default: Iterable[str] = CONTENDERS) -> None:
    """Add the arguments that choose the contenders, their device and the repeats."""
    parser.add_argument(
        "--contenders", nargs="+", choices=CONTENDERS, default=[*default], help="(default: %(default)s)"
    )
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="(default: %(default)s)")
    add_threads(parser)
    add_count(parser, "--seeds", 1, "runs to average")
