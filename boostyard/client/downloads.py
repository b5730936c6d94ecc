"""Saving a reply as a file."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from boostyard.client.errors import BoostyardError

MEDIA_TYPES = {".csv": "text/csv", ".parquet": "application/vnd.apache.parquet", ".json": "application/json"}


def media_type(path: Path, endings: Collection[str] = MEDIA_TYPES) -> str:
    if path.suffix.lower() not in endings:
        raise BoostyardError(f"The name {path.name!r} must end in one of {', '.join(endings)}.")
    return MEDIA_TYPES[path.suffix.lower()]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once it is whole, so that a broken transfer spoils no file."""
    path = path.resolve()  # A link stays a link.
    if path.exists() and not path.is_file():
        raise BoostyardError(f"{path} is a folder or a device. Give the name of a file.")
    path.parent.stat()  # If the folder is missing, the error names it and not the draft.
    with TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder, "draft")
        Path(folder, "draft").replace(path)
