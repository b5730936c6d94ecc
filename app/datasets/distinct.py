"""Counting a column's different values in bounded memory: exactly up to a limit, and by a sketch above it."""

from dataclasses import dataclass, field

import numpy as np

from app.datasets.hashes import Hashes

EXACT_LIMIT = 100_000
_KEPT_HASHES = 1 << 14  # The standard error is one over its root, 0.8%.


@dataclass
class DistinctCount:
    """The sketch keeps the smallest hashes: the more values there are, the closer those lie to 0."""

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
        """`hashes` are those of values that are not missing."""
        self.total += len(hashes)
        ordered = np.concatenate([self.hashes, hashes[hashes < self.hashes[-1]] if self.is_estimate else hashes])
        ordered.sort()
        is_new = np.ones(len(ordered), np.bool_)
        is_new[1:] = ordered[1:] != ordered[:-1]
        different = ordered[is_new]
        self.is_estimate |= len(different) > EXACT_LIMIT
        self.hashes = different[:_KEPT_HASHES] if self.is_estimate else different
