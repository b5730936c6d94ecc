"""What training and scoring with no server share: a temporary storage, and the options for reading a file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from boostyard.cli.terminal import CommandError
from boostyard.client.files import TableFile, read_fields
from boostyard.pipeline.datasets.read_fields import parse_read_fields
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.errors import ClusterError
from gpu_core.api.tables import ReadOptions
from gpu_core.errors import DeviceUnavailable, InvalidInput


@contextmanager
def workspace() -> Iterator[Storage]:
    """A temporary storage, in which the engine's errors become a command's."""
    try:
        with TemporaryDirectory(prefix="boostyard-") as folder:
            yield Storage(folder)
    except (InvalidInput, DeviceUnavailable, MemoryError) as error:
        raise CommandError(str(error) or "This machine ran out of memory.") from None
    except ClusterError as error:
        raise CommandError(error.sentence) from None


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Say which of a command's files a problem is in."""
    try:
        yield
    except InvalidInput as error:
        raise CommandError(f"{file}: {error}") from None


def read_here(reading: Mapping[str, Any]) -> ReadOptions:
    """Parse `--read` by way of the text that a client would send, so that the same values are taken and refused."""
    try:
        return parse_read_fields(read_fields(TableFile("", **reading)))
    except InvalidInput as error:
        raise CommandError(str(error)) from None
