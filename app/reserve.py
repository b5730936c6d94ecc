"""Disk space held back beside a SQLite database, which cannot even record a deletion once its disk is full."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from app.storage import FULL_BELOW_BYTES, StorageError

_BYTES = 16 << 20  # Several times the size at which SQLite starts its log again.


class Reserve:
    """A file that only takes up room. With no path, as for Postgres, there is nothing to hold back."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def release(self) -> None:
        """Give half of it back to a disk that is nearly full. The rest is kept in case something else takes that."""
        if self._path:
            with suppress(FileNotFoundError):
                half = self._path.stat().st_size // 2
                if shutil.disk_usage(self._path).free < half:
                    os.truncate(self._path, half)

    def refill(self) -> None:
        """Make it whole. StorageError if that would leave the disk full."""
        if not self._path:
            return
        disk = shutil.disk_usage(self._path.parent)
        held = self._path.stat().st_size if self._path.exists() else 0
        missing = max(min(_BYTES, disk.total // 8) - held, 0)
        if disk.free - missing < FULL_BELOW_BYTES:
            raise StorageError(errno.ENOSPC, "The database's disk is full.")
        if missing:
            self._path.touch()
            with self._path.open("r+b") as file:  # Not appended to, since another process may be refilling it too.
                file.seek(held)
                file.write(os.urandom(missing))  # A file system that compresses would store zeros in no room.
