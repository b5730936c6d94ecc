"""The files that a command reads and writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from boostyard.cli.terminal import CommandError
from boostyard.model_formats import format_for


def existing(name: str | Path) -> Path:
    path = Path(name)
    if not path.exists():
        raise CommandError(f"There is no file {name}.")
    if not path.is_file():
        raise CommandError(f"{name} is a folder or a stream. Give a regular file.")
    return path


def check_output(output: Path, *inputs: str | Path | None) -> None:
    """Refuse an output that cannot be written. Call it first, so that no hour of training ends in a mistyped folder."""
    if output.exists() and not output.is_file():
        raise CommandError(f"{output} is a folder or a stream. Give --output the name of a file.")
    if not output.parent.is_dir():
        raise CommandError(f"There is no folder {output.parent} to write {output.name} in.")
    if not os.access(output.resolve().parent, os.W_OK):
        raise CommandError(f"Cannot write {output}: its folder is not writable. Choose another with --output.")
    if output.exists() and any(name and Path(name).exists() and output.samefile(name) for name in inputs):
        raise CommandError(f"{output} is an input of this command. Choose another file with --output.")


def model_format(output: Path, format: str | None) -> str:
    """The format in which to save a model at `output`. An extension that would mislead is refused."""
    try:
        return format_for(output, format)
    except ValueError as error:
        raise CommandError(str(error)) from None


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """A path to write at. It becomes `output` only if the block succeeds, so a failure spoils no earlier file."""
    destination = output.resolve()  # A link stays a link.
    with TemporaryDirectory(prefix=".boostyard-", dir=destination.parent) as folder:
        draft = Path(folder, output.name)
        yield draft
        draft.replace(destination)
