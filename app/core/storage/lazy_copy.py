"""A remote file that is fetched only where it is read, and no part of it twice."""

import io
import os
from collections.abc import Callable
from tempfile import TemporaryFile

from app.core.storage.errors import disk_failures

BLOCK_BYTES = 8 << 20


class LazyCopy(io.RawIOBase):
    """The blocks are kept in a sparse file with no name, so even a process that is killed leaves nothing behind."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._fetched: set[int] = set()
        with disk_failures():
            self._copy = TemporaryFile()  # noqa: SIM115 (`close` closes it)
            self._copy.truncate(size)

    def read(self, size: int = -1, /) -> bytes:
        start = self.tell()
        end = self._size if size < 0 else min(start + size, self._size)
        for block in range(start - start % BLOCK_BYTES, end, BLOCK_BYTES):
            if block not in self._fetched:
                content = self._fetch(block, min(block + BLOCK_BYTES, self._size))
                with disk_failures():
                    self._copy.seek(block)
                    self._copy.write(content)
                    self._copy.seek(start)
                self._fetched.add(block)
        return self._copy.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._copy.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._copy.close()
        super().close()
