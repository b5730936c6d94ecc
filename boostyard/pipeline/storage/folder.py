"""A store in a folder, which the API and every worker can reach."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from boostyard.pipeline.storage.store import FULL_BELOW_BYTES, ScratchFolder, StorageError, StoredFile, disk_failures

_SHORT_BELOW_BYTES = 1 << 30


class Folder:
    def __init__(self, root: Path, scratch: ScratchFolder) -> None:
        self._root = root
        self._scratch = scratch

    def put(self, key: str, scratch: Path) -> None:
        destination = self._root / key
        with disk_failures():
            _sync(scratch)
            destination.parent.mkdir(parents=True, exist_ok=True)
            scratch.replace(destination)
            # A row is about to name this file, so its name must outlast a power cut too.
            for folder in Path(key).parents:
                _sync(self._root / folder)

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        yield self._root / key

    def open_for_arrow(self, key: str) -> pa.NativeFile:
        return pa.OSFile(str(self._root / key))

    def files(self, prefix: str) -> Iterator[StoredFile]:
        for folder, _, names in os.walk(self._root / prefix):
            for path in (Path(folder, name) for name in names):
                with disk_failures(), suppress(FileNotFoundError):
                    status = path.stat()
                    yield StoredFile(path.relative_to(self._root).as_posix(), status.st_mtime, status.st_size)

    def delete(self, key: str) -> None:
        path = self._root / key
        with disk_failures(), suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def is_short_of_space(self) -> bool:
        return self._root.exists() and shutil.disk_usage(self._root).free < _SHORT_BELOW_BYTES

    def check(self) -> None:
        with self._scratch.path() as path, disk_failures():
            path.touch()
        if shutil.disk_usage(self._root).free < FULL_BELOW_BYTES:  # An empty file fits on a full disk.
            raise StorageError(errno.ENOSPC, "The storage's disk is full.")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
