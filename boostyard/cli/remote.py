"""Speaking to a service from a command."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boostyard.cli.files import existing
from boostyard.cli.terminal import CommandError, Interrupted

if TYPE_CHECKING:
    from boostyard.client import Client, Dataset, TableFile


@contextmanager
def connect(url: str | None) -> Iterator["Client"]:
    from boostyard.client import BoostyardError, BoostyardWarning, Client

    try:
        # Commands print a reply's warnings themselves, without Python's file names and line numbers.
        with warnings.catch_warnings(action="ignore", category=BoostyardWarning), Client(url) as client:
            yield client
    except BoostyardError as error:
        raise CommandError(_with_notes(str(error), error)) from None
    except KeyboardInterrupt as interrupt:
        raise Interrupted(_with_notes("Interrupted.", interrupt)) from None


def file_or_dataset(client: "Client", name: str, reading: Mapping[str, Any]) -> "TableFile | Dataset":
    """The file of that name, or else the service's dataset."""
    from boostyard.client import BoostyardError, TableFile

    if Path(name).is_file() or "/" in name:
        return TableFile(existing(name), **reading)
    try:
        dataset = client.dataset(name)
    except BoostyardError as error:
        if error.status != 404:
            raise
        raise CommandError(f"There is no file {name}. {error}") from None
    if reading:
        raise CommandError(f"--read is for files, and {dataset.name} is a stored dataset that has been read already.")
    return dataset


def _with_notes(message: str, error: BaseException) -> str:
    return " ".join([message, *getattr(error, "__notes__", ())])
