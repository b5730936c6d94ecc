"""A store in an S3-compatible bucket, so that the API and the workers share no disk.

The endpoint and the keys come from the usual `AWS_*` variables, so the URL holds no secret.
"""

import errno
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from boostyard.pipeline.storage.store import ScratchFolder, StorageError, StoredFile, disk_failures

# With none of these obstore would ask a cloud's metadata service unbidden, and a forgotten key would look like a hang.
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)

BLOCK_BYTES = 8 << 20


class Bucket:
    def __init__(self, url: str, scratch: ScratchFolder) -> None:
        if not any(all(map(os.environ.get, names)) for names in _CREDENTIALS):
            raise StorageError(errno.EACCES, "S3 storage needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a role.")
        self._scratch = scratch
        with _failures():
            self._store = S3Store.from_url(
                url,
                # Plain HTTP is used only if the endpoint asks for it. A large file may take long, while it moves.
                client_options={"allow_http": True, "connect_timeout": "3s", "read_timeout": "30s", "timeout": "6h"},
                retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=10)},
            )

    def put(self, key: str, scratch: Path) -> None:
        with _failures():
            self._store.put(key, scratch, chunk_size=16 << 20, max_concurrency=4)
        scratch.unlink()

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        with self._scratch.path() as path:
            with suppress(FileNotFoundError):  # As in a folder, the path of a missing key does not exist.
                self._download(key, path)
            yield path

    def open_for_arrow(self, key: str) -> pa.NativeFile:
        def fetch(start: int, end: int) -> bytes:
            with _failures(may_be_missing=True):
                return bytes(self._store.get_range(key, start=start, end=end))

        with _failures(may_be_missing=True):
            size = self._store.head(key)["size"]
        return pa.PythonFile(LazyCopy(size, fetch), mode="r")

    def files(self, prefix: str) -> Iterator[StoredFile]:
        with _failures():
            for page in self._store.list(prefix, chunk_size=1000):
                yield from (StoredFile(item["path"], item["last_modified"].timestamp(), item["size"]) for item in page)

    def delete(self, key: str) -> None:
        keys = [file.key for file in self.files(key)]
        with _failures():
            self._store.delete(keys or key)

    def is_short_of_space(self) -> bool:
        return False  # A bucket says so only by refusing a file.

    def check(self) -> None:
        with self._scratch.path(), _failures():
            self._store.put("writable", b"")

    def _download(self, key: str, path: Path) -> None:
        with _failures(may_be_missing=True):
            chunks = self._store.get(key).stream()
        with _failures(), disk_failures(), path.open("wb") as file:
            file.writelines(chunks)


@contextmanager
def _failures(*, may_be_missing: bool = False) -> Iterator[None]:
    """Turn obstore's errors into StorageError.

    The library's messages quote the URL and the server's reply, which can hold a key. Only S3's code is kept.
    """
    try:
        yield
    except StorageError:
        raise
    except (BaseError, OSError) as error:
        reply = re.search(r"<Code>(\w+)</Code>", str(error))
        code = reply[1] if reply else None
        if isinstance(error, FileNotFoundError) and may_be_missing and code != "NoSuchBucket":
            raise FileNotFoundError(errno.ENOENT, "The file is not in the storage.") from None
        if "507 Insufficient Storage" in str(error):
            raise StorageError(errno.ENOSPC, "The S3 storage is full.") from None
        if isinstance(error, PermissionDeniedError | UnauthenticatedError):
            raise StorageError(errno.EACCES, f"The S3 storage refused the keys ({code or 'AccessDenied'}).") from None
        raise StorageError(errno.EIO, f"The S3 storage failed ({code or 'no usable answer'}).") from None


class LazyCopy(io.RawIOBase):
    """A remote file that is fetched only where it is read, and no part of it twice.

    The blocks are kept in a sparse file with no name, so even a process that is killed leaves nothing behind.
    """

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
