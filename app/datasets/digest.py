"""Sums of a table's row hashes. Being sums, they follow an append without the earlier rows."""

from threading import Lock

import numpy as np

from app.datasets.hashes import Hashes, mix, with_places

_ROWS_AT_ONCE = 1 << 18


class RowHashes:
    """The hashes of the rows from `start` to `stop`, which threads build up a run of one column at a time."""

    def __init__(self, start: int, stop: int, columns: int) -> None:
        self._start = start
        self._hashes = np.zeros(stop - start, np.uint64)
        self._factors = mix(np.arange(columns, dtype=np.uint64)) | np.uint64(1)
        self._lock = Lock()

    def add(self, column: int, start: int, cells: Hashes) -> None:
        terms = cells * self._factors[column]
        with self._lock:
            self._hashes[start - self._start :][: len(cells)] += terms

    def sums(self, start: int, stop: int) -> tuple[int, int]:
        """Of those rows, modulo 2^64: a sum that depends on where each row stands, and one that does not."""
        ordered = unordered = 0
        for first in range(start, stop, _ROWS_AT_ONCE):
            places = np.arange(first, min(first + _ROWS_AT_ONCE, stop))
            hashes = self._hashes[first - self._start :][: len(places)]
            ordered += int(with_places(hashes, places).sum())
            unordered += int(mix(hashes).sum())
        return ordered % 2**64, unordered % 2**64
