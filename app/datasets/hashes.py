"""64-bit hashes of cells, and what is computed from them: a table's digest, and counts of distinct values.

A cell's hash follows its value and not its Arrow type, so widening a column changes none.
"""

from dataclasses import dataclass, field
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.api.planning import Hashes

MISSING = np.uint64(0x7FF8000000000000)  # The hash of a null or a NaN.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "day": 86_400 * 10**9}

_ROWS_AT_ONCE = 1 << 18

EXACT_LIMIT = 100_000
_KEPT_HASHES = 1 << 14  # The standard error is one over its root, 0.8%.


def cell_hashes(values: pa.Array) -> Hashes:
    if pa.types.is_string(values.type):
        hashes = _text_hashes(values)
    elif pa.types.is_nested(values.type):
        lengths = np.asarray(pc.list_value_length(values).fill_null(0), np.int64)
        hashes = _sequence_hashes(cell_hashes(pc.list_flatten(values)), _places(lengths), lengths)
    elif pa.types.is_temporal(values.type):
        ticks = values.view(pa.int64() if pa.types.is_timestamp(values.type) else pa.int32()).fill_null(0)
        hashes = mix((np.asarray(ticks, np.int64) * _NANOSECONDS[getattr(values.type, "unit", "day")]).view(np.uint64))
    else:
        hashes = _number_hashes(values)
    if (missing := values.is_null(nan_is_null=True)).true_count:
        hashes[np.asarray(missing)] = MISSING
    return hashes


def mix(bits: Hashes) -> Hashes:
    """A step of SplitMix64."""
    bits = bits + _GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    bits ^= bits >> 31
    return bits


def with_places(hashes: Hashes, places: NDArray[np.int64]) -> Hashes:
    """Mix each hash with its position, so that their sum depends on the order."""
    return mix(hashes ^ mix(places.view(np.uint64)))


def _number_hashes(values: pa.Array) -> Hashes:
    floats = np.asarray(pc.add(values.cast(pa.float64(), safe=False), 0.0))  # The sum turns -0.0 into 0.0.
    bits = floats.view(np.uint64)
    if pa.types.is_integer(values.type) and (long := np.abs(floats) > 2.0**53 - 1).any():
        # Floats would merge neighbouring integers here. Past 2^53 itself, no such column is widened to floats.
        integers = np.asarray(values.fill_null(0))
        long &= (integers != 2**53) & (integers != -(2**53))
        bits = np.where(long, mix(integers.astype(np.uint64)), bits)
    return mix(bits)


def _text_hashes(texts: pa.Array) -> Hashes:
    """Hash each text as its length and a sequence of eight-byte words."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1].astype(np.int64)
    padded = np.concatenate([np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], np.zeros(8, np.uint8)])
    word_at: Hashes = np.ndarray((len(padded) - 7,), np.uint64, padded, strides=(1,))
    sizes = np.diff(bounds)
    counts = (sizes + 7) >> 3
    places = _places(counts)
    words = word_at[np.repeat(bounds[:-1] - bounds[0], counts) + 8 * places]
    filled = counts > 0
    words[np.cumsum(counts)[filled] - 1] <<= (8 * (-sizes[filled] & 7)).astype(np.uint64)  # Drop the next text's bytes.
    return _sequence_hashes(words, places, counts) + sizes.view(np.uint64) * _GOLDEN


def _places(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each item's place in its sequence: [2, 0, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _sequence_hashes(items: Hashes, places: NDArray[np.int64], lengths: NDArray[np.int64]) -> Hashes:
    totals = np.cumulative_sum(with_places(items, places), include_initial=True)
    ends = np.cumsum(lengths)
    return mix(totals[ends] - totals[ends - lengths])


class RowHashSums:
    """Sums of row hashes, from which a digest is made. Being sums, they follow an append without the earlier rows.

    Threads build up the hashes of the rows from `start` to `stop`, a run of one column at a time.
    """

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
        """Two sums of those rows' hashes, modulo 2^64: one that depends on their order, and one that does not."""
        ordered = unordered = 0
        for first in range(start, stop, _ROWS_AT_ONCE):
            places = np.arange(first, min(first + _ROWS_AT_ONCE, stop))
            hashes = self._hashes[first - self._start :][: len(places)]
            ordered += int(with_places(hashes, places).sum())
            unordered += int(mix(hashes).sum())
        return ordered % 2**64, unordered % 2**64


@dataclass
class DistinctCount:
    """Counts different values in bounded memory: exactly up to a limit, and by a sketch above it.

    The sketch keeps the smallest hashes: the more values there are, the closer those lie to 0.
    """

    hashes: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))  # In order. All of them, up to the limit.
    is_estimate: bool = False
    total: int = 0  # The values that were added, repeats included.

    @property
    def count(self) -> int:
        if not self.is_estimate:
            return len(self.hashes)
        estimate = round((_KEPT_HASHES - 1) * 2.0**64 / float(self.hashes[-1]))
        return min(max(estimate, EXACT_LIMIT + 1), self.total)

    def add(self, hashes: Hashes) -> None:
        """Count more values, given the hashes of those that are not missing."""
        self.total += len(hashes)
        ordered = np.concatenate([self.hashes, hashes[hashes < self.hashes[-1]] if self.is_estimate else hashes])
        ordered.sort()
        is_new = np.ones(len(ordered), np.bool_)
        is_new[1:] = ordered[1:] != ordered[:-1]
        different = ordered[is_new]
        self.is_estimate |= len(different) > EXACT_LIMIT
        self.hashes = different[:_KEPT_HASHES] if self.is_estimate else different
