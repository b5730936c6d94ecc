"""Hashed categories, as a model from CatBoost has them. It stores no text, only a 32-bit hash of each category.

A code is that signed hash plus `HASH_OFFSET`. Text is hashed as it comes, not in its canonical form.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

HASH_OFFSET = 2**31

_MISSING_SPELLINGS = ("", "nan", "None", "NaN", "<NA>")  # what pandas' `astype(str)` makes of a missing value


@dataclass(frozen=True, eq=False)
class HashedLevels:
    """The codes that a feature is known to have had in training. They only choose how a value is spelled."""

    known: NDArray[np.uint32]

    def encode(self, values: pa.ChunkedArray) -> NDArray[np.uint32]:
        """Each row's code."""
        encoded = values.dictionary_encode(null_encoding="encode").combine_chunks()
        return np.asarray(self.encode_cells(encoded.dictionary.to_pylist()).take(encoded.indices.to_numpy()))

    def encode_cells(self, cells: Iterable[object]) -> NDArray[np.uint32]:
        return np.array([self._spelled(cell) for cell in cells], np.uint32)

    def _spelled(self, cell: object) -> int:
        """The code of the value's first spelling that is known, or else of its first."""
        spellings = _spellings(cell)
        for code in map(_code, spellings):
            if code in self._known:
                return code
        return _code(spellings[0])

    @cached_property
    def _known(self) -> frozenset[int]:
        return frozenset(self.known.tolist())


def _spellings(cell: object) -> Sequence[str]:
    """How a value may have been written for CatBoost, which itself takes only text and integers."""
    if isinstance(cell, str):
        # Files of text and stored datasets have had their cells trimmed, and CatBoost's training rows had not.
        return (cell, f" {cell}", f"{cell} ") if cell == cell.strip() else (cell,)
    if cell is None or cell != cell:
        return _MISSING_SPELLINGS
    if isinstance(cell, bool):
        return str(int(cell)), str(cell), str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)), str(cell)
    return (str(cell),)


def _code(text: str) -> int:
    return (_city_hash()(text.encode()) + HASH_OFFSET) % 2**32


@cache
def _city_hash() -> Callable[[bytes], int]:
    """CatBoost's hash function, which is imported only once a model needs it."""
    from clickhouse_cityhash.cityhash import CityHash64

    return cast(Callable[[bytes], int], CityHash64)
