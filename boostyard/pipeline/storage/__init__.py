"""Where datasets, models and job results are kept, by key: in a folder or an S3 bucket.

Callers get a local path only inside a `with` block, so a store on another machine can copy in and out around it.
A store that fails raises `StorageError`, and a key that is missing `FileNotFoundError`.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from boostyard.pipeline.storage.folder import Folder
from boostyard.pipeline.storage.store import (
    FULL_BELOW_BYTES,
    ScratchFolder,
    StorageError,
    Store,
    StoredFile,
    is_disk_full,
    spool,
)

__all__ = ["FULL_BELOW_BYTES", "Storage", "StorageError", "StoredFile", "is_disk_full", "spool"]

_SHORT_SECONDS = 3600  # Time for someone who met a full disk to choose what to delete.


class Storage:
    def __init__(self, url: str) -> None:
        self.url = url
        self._short_until = 0.0
        self._store: Store
        if url.startswith("s3://"):
            from boostyard.pipeline.storage.bucket import (
                Bucket,  # A training process that uses a folder is spared its memory.
            )

            self._scratch = ScratchFolder(Path(gettempdir()))
            self._store = Bucket(url, self._scratch)
        else:
            root = Path(unquote(url.removeprefix("file://")) if url.startswith("file://") else url)
            self._scratch = ScratchFolder(root / "scratch")  # On the same file system, so that `put` only renames.
            self._store = Folder(root, self._scratch)

    def scratch(self) -> AbstractContextManager[Path]:
        """A path to write at, whose file is removed as the block ends unless it was `put`."""
        return self._scratch.path()

    def clear_scratch(self, before: float) -> None:
        self._scratch.clear(before)

    def put(self, key: str, scratch: Path) -> None:
        """Move a scratch file into the store. It appears whole or not at all, even if the power fails."""
        self._store.put(key, scratch)

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with self.scratch() as path:
            yield path
            self.put(key, path)

    def reading(self, key: str) -> AbstractContextManager[Path]:
        """The whole file's path, which does not exist if the key does not."""
        return self._store.reading(key)

    def open(self, key: str) -> BinaryIO:
        with self.reading(key) as path:
            return path.open("rb")  # An open file outlives its name.

    def open_for_arrow(self, key: str) -> pa.NativeFile:
        """Open a file for random access. Of a remote file, only the parts that are read are fetched."""
        return self._store.open_for_arrow(key)

    def files(self, prefix: str) -> Iterator[StoredFile]:
        """Every file under the folder, at any depth and in no order."""
        return self._store.files(prefix)

    def delete(self, key: str) -> None:
        """Remove a file, or a folder with all that it holds. A missing one is no error."""
        self._store.delete(key)

    def note_full(self) -> None:
        """Record that a write found no room, so that the store counts as short of space for an hour."""
        self._short_until = time.monotonic() + _SHORT_SECONDS

    def is_short_of_space(self) -> bool:
        return time.monotonic() < self._short_until or self._store.is_short_of_space()

    def check(self) -> None:
        """Raise StorageError unless files can be written."""
        self._store.check()
