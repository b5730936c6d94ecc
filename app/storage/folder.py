"""A store in a folder, which the API and every worker can reach."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from app.storage.errors import disk_failures
from app.storage.scratch import Scratch
from app.storage.store import StoredFile


class Folder:
    def __init__(self, root: Path, scratch: Scratch) -> None:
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
                    yield StoredFile(path.relative_to(self._root).as_posix(), path.stat().st_mtime)

    def delete(self, key: str) -> None:
        with disk_failures():
            (self._root / key).unlink(missing_ok=True)

    def delete_folder(self, prefix: str) -> None:
        with disk_failures(), suppress(FileNotFoundError):
            shutil.rmtree(self._root / prefix)

    def check(self) -> None:
        with self._scratch.path() as path, disk_failures():
            path.touch()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
