"""Local files that are still being written, or are needed only for a moment."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO

from app.core.storage.store import disk_failures

_PREFIX = "boostyard-scratch-"

_IN_MEMORY_BYTES = 1 << 20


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
