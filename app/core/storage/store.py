"""What a folder and a bucket both do."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa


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
