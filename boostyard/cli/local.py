"""Working with no server, through the service's own readers and writers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from app.core.storage import Storage
from app.http.read_fields import parse_read_fields
from app.models.scoring import ReplyOptions, write_scores
from boostyard.cli.terminal import CommandError
from boostyard.client.files import TableFile, read_fields
from gpu_core import load_model
from gpu_core.api.tables import ReadOptions, open_table
from gpu_core.errors import DeviceUnavailable, InvalidInput
from workers.errors import ClusterError


@contextmanager
def workspace() -> Iterator[Storage]:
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
    """By way of the text that a client would send, so that the same values are taken and refused."""
    try:
        return parse_read_fields(read_fields(TableFile("", **reading)))
    except InvalidInput as error:
        raise CommandError(str(error)) from None


def score_here(
    model_file: Path,
    data: Path,
    output: Path,
    media_type: str,
    keep: Sequence[str],
    *,
    raw: bool,
    explain: bool,
    reading: ReadOptions | None = None,
) -> list[str]:
    """Write the predictions or their explanations, and give the warnings."""
    with workspace(), output.open("wb") as file:
        with naming(model_file):
            model = load_model(model_file)
        with (
            naming(data),
            open_table(data, reading or ReadOptions(), expected=model.reader.types, to_score=True) as rows,
        ):
            return write_scores(model, str(model_file), rows, ReplyOptions(media_type, keep, explain, raw), file)
