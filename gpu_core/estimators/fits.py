"""An estimator with its borders and bins, and where those are kept for a run that is resumed.

Fitting to embeddings uses LAPACK, whose last bits differ between machines, so fitting again might give other bins.
"""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.table import InputColumn
from gpu_core.estimators.interface import Estimator

_FIT_VERSION = 1  # It is part of every key.


class FitStore(Protocol):
    """Files by key. A key is a digest of all that its fit was made from."""

    def reading(self, key: str) -> AbstractContextManager[Path]:
        """Raises FileNotFoundError if there is none, or gives a path at which there is none."""

    def write(self, key: str, fill: Callable[[Path], None]) -> None:
        """The file counts only once `fill` has written it."""


class Fit(NamedTuple):
    estimator: Estimator[Any]
    borders: list[NDArray[np.float32]]  # for each output
    bins: NDArray[np.uint8]  # [outputs, permutations, learn and eval rows]; one permutation unless it sees the target

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {f"borders{output}": borders for output, borders in enumerate(self.borders)}
        arrays |= self.estimator.arrays()
        with path.open("wb") as file:
            np.savez(file, bins=self.bins, **arrays)

    @classmethod
    def load(cls, store: FitStore, key: str, kind: type[Estimator[Any]], column: InputColumn) -> "Fit | None":
        """None if it is absent or damaged. Should a new fit then differ, the snapshot's digest tells."""
        try:
            with store.reading(key) as path, path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                estimator = kind.restored(column, {name: stored[name] for name in kind.layout})
                return cls(estimator, [stored[f"borders{output}"] for output in range(estimator.width)], stored["bins"])
        except (FileNotFoundError, BadZipFile, KeyError, ValueError, EOFError, zlib.error):
            return None
