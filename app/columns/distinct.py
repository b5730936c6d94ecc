"""Counting a column's different values in bounded memory: exactly up to a limit, and by a sketch above it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

EXACT_LIMIT = 100_000
_KEPT_HASHES = 1 << 14  # The standard error is one over its root, 0.8%.
_HASHED_WORDS = 32  # Of a text's start, beside its last word and its length.

Hashes = NDArray[np.uint64]


class DistinctCount:
    """The sketch keeps the smallest hashes: the more values there are, the closer those lie to 0."""

    def __init__(self) -> None:
        self._seen: pa.Array | None = None
        self._smallest: Hashes | None = None
        self._total = 0

    @property
    def is_estimate(self) -> bool:
        return self._smallest is not None

    @property
    def count(self) -> int:
        if self._smallest is None:
            return 0 if self._seen is None else len(self._seen)
        full = len(self._smallest) == _KEPT_HASHES
        estimate = round((_KEPT_HASHES - 1) * 2.0**64 / float(self._smallest[-1])) if full else 0
        return min(max(estimate, EXACT_LIMIT + 1), self._total)

    def add(self, values: pa.Array) -> None:
        """`values` has no nulls."""
        self._total += len(values)
        if pa.types.is_floating(values.type):
            values = pc.add(values.cast(pa.float64()), 0.0)  # Or -0.0 would count apart from 0.0.
        if self._smallest is None:
            self._seen = _unique(values if self._seen is None else pa.concat_arrays([self._seen, values]))
            if len(self._seen) <= EXACT_LIMIT:
                return
            values, self._seen, self._smallest = self._seen, None, np.empty(0, np.uint64)
        hashes = _hash_texts(values) if pa.types.is_string(values.type) else _mix(_bits(values))
        if len(self._smallest) == _KEPT_HASHES:
            hashes = hashes[hashes < self._smallest[-1]]
        self._smallest = _sorted_unique(np.concatenate([self._smallest, hashes]))[:_KEPT_HASHES]


def _unique(values: pa.Array) -> pa.Array:
    # Floats are mostly distinct, and then sorting is several times faster than hashing.
    return pa.array(_sorted_unique(values.to_numpy())) if pa.types.is_floating(values.type) else pc.unique(values)


def _sorted_unique(values: NDArray[np.generic]) -> NDArray[np.uint64]:
    ordered = np.sort(values)
    is_new = np.ones(len(ordered), np.bool_)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return np.asarray(ordered[is_new])


def _bits(values: pa.Array) -> Hashes:
    return np.asarray(values.view(pa.uint64() if values.type.bit_width == 64 else pa.uint32()), np.uint64)


def _mix(bits: Hashes) -> Hashes:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> 31
    return bits


def _hash_texts(texts: pa.Array) -> Hashes:
    """Eight bytes of every text at a time."""
    if not len(texts):
        return np.empty(0, np.uint64)
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset : texts.offset + len(texts) + 1].astype(np.int64)
    data = np.concatenate([np.frombuffer(texts.buffers()[2], np.uint8), np.zeros(8, np.uint8)])
    words: Hashes = np.ndarray((len(data) - 7,), np.uint64, data, strides=(1,))
    starts, ends = offsets[:-1], offsets[1:]
    hashes = _mix((ends - starts).astype(np.uint64))
    rows = np.flatnonzero(ends > starts)
    for word in range(_HASHED_WORDS + 1):
        places = starts[rows] + 8 * word if word < _HASHED_WORDS else ends[rows] - 8
        left = ends[rows] - places
        beyond = (8 * np.maximum(8 - left, 0)).astype(np.uint64)
        hashes[rows] = _mix(hashes[rows] ^ (words[places] << beyond))
        rows = rows[left > 8]
    return hashes
