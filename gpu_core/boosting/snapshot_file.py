"""Snapshots for the library: one file, which a later call with the same arguments carries on from."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from gpu_core.boosting.callbacks import Callback
from gpu_core.boosting.history import IterationRecord
from gpu_core.boosting.snapshots import Snapshot


class _FitFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def reading(self, key: str) -> AbstractContextManager[Path]:
        return nullcontext(self._folder / key)

    def write(self, key: str, fill: Callable[[Path], None]) -> None:
        self._folder.mkdir(exist_ok=True)
        fill(partial := self._folder / f"{key}.partial")
        partial.replace(self._folder / key)


class SnapshotFile(Callback):
    def __init__(self, path: Path, interval: float) -> None:
        self.snapshot = Snapshot.load(path) if path.exists() else Snapshot()
        self.fits = _FitFolder(path.with_name(f"{path.name}.embeddings"))
        self._path = path
        self._interval = interval
        self._saved_at = time.monotonic()

    def after_iteration(self, record: IterationRecord) -> None:
        if time.monotonic() - self._saved_at >= self._interval:
            self.save()

    def save(self) -> None:
        partial = self._path.with_name(f"{self._path.name}.partial")
        self.snapshot.save(partial)
        partial.replace(self._path)
        self._saved_at = time.monotonic()
