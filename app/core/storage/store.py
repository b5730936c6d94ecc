"""What a folder and a bucket have in common: their interface, and errors in words that a client may read."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa

FULL_BELOW_BYTES = 1 << 20  # With less room than this, a disk counts as full.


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
