"""Where datasets, models and job results are kept, by key. For now that is a folder.

Callers get a local path only inside a `with` block, so a store on another machine can copy in and out around it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from urllib.parse import unquote


class Storage:
    def __init__(self, url: str) -> None:
        self._root = Path(unquote(url.removeprefix("file://")) if url.startswith("file://") else url)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A path to write at, whose file is removed as the block ends unless it was `put`."""
        parent = self._root / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=parent) as folder:
            yield Path(folder) / "file"

    def put(self, key: str, scratch: Path) -> None:
        """Move a scratch file into the store. It appears whole or not at all, even if the power fails."""
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        destination = self._root / key
        destination.parent.mkdir(parents=True, exist_ok=True)
        scratch.replace(destination)

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with self.scratch() as path:
            yield path
            self.put(key, path)

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        yield self._root / key

    def open(self, key: str) -> BinaryIO:
        return (self._root / key).open("rb")

    def delete_folder(self, prefix: str) -> None:
        if (self._root / prefix).exists():
            shutil.rmtree(self._root / prefix)

    def check(self) -> None:
        """Raise OSError unless files can be written."""
        with self.scratch() as path:
            path.touch()
