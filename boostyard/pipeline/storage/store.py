"""What a folder and a bucket share: their interface, errors that a client may read, and local scratch files."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO, NamedTuple, Protocol

import pyarrow as pa

FULL_BELOW_BYTES = 1 << 20  # With less room than this, a disk counts as full.

_PREFIX = "boostyard-scratch-"

_IN_MEMORY_BYTES = 1 << 20


class StorageError(OSError):
    """The store cannot be used for now. The message names no path, host or secret."""

    def __str__(self) -> str:
        return str(self.strerror)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def disk_failures() -> Iterator[None]:
    """Turn an OSError into a StorageError with the system's reason and number, but without the path."""
    try:
        yield
    except OSError as error:
        number = error.errno or errno.EIO
        raise StorageError(number, f"The storage's disk failed: {os.strerror(number)}.") from None


class StoredFile(NamedTuple):
    key: str
    modified: float  # seconds since the epoch
    size: int


class Store(Protocol):
    def put(self, key: str, scratch: Path) -> None: ...

    def reading(self, key: str) -> AbstractContextManager[Path]: ...

    def open_for_arrow(self, key: str) -> pa.NativeFile: ...

    def files(self, prefix: str) -> Iterator[StoredFile]: ...

    def delete(self, key: str) -> None: ...

    def is_short_of_space(self) -> bool: ...

    def check(self) -> None: ...


class ScratchFolder:
    """Hands out temporary paths under one parent folder."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent

    @contextmanager
    def path(self) -> Iterator[Path]:
        with disk_failures():
            self._parent.mkdir(parents=True, exist_ok=True)
            folder = TemporaryDirectory(prefix=_PREFIX, dir=self._parent, ignore_cleanup_errors=True)
        with folder:
            yield Path(folder.name) / "file"

    def clear(self, before: float) -> None:
        """Remove what killed processes left: this user's folders in which nothing was written since that time."""
        for folder in self._parent.glob(f"{_PREFIX}*"):
            with suppress(FileNotFoundError):  # Its writer has just finished, or another process has cleared it.
                if folder.lstat().st_uid == os.getuid() and _last_written(folder) < before:
                    shutil.rmtree(folder)


def _last_written(folder: Path) -> float:
    return max(path.lstat().st_mtime for path in (folder, *folder.iterdir()))


def spool() -> IO[bytes]:
    """A temporary file that stays in memory while it is short."""
    return SpooledTemporaryFile(_IN_MEMORY_BYTES)
