"""A temporary store, in which the service's own code works with no server."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from app.core.storage import Storage
from boostyard.cli.errors import CommandError
from gpu_core.errors import DeviceUnavailable, InvalidInput
from workers.errors import ClusterError
from workers.hiding import hidden_packages


@contextmanager
def workspace() -> Iterator[Storage]:
    try:
        # Where these are installed, PyArrow and Numba would load them just to look.
        with TemporaryDirectory(prefix="boostyard-") as folder, hidden_packages("pandas", "scipy"):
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
