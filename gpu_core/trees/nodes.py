"""One shard's part in a non-symmetric tree: the sample's nodes, each with a split of its own, and each row's leaf."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Array, Backend, Sample
from gpu_core.trees.candidates import Candidate
from gpu_core.trees.columns import CandidateColumns


class Nodes:
    def __init__(self, backend: Backend, sample: Sample, columns: CandidateColumns, leaves: Sequence[Array]) -> None:
        """`leaves` has each permutation's, in row order."""
        self._backend = backend
        self._sample = sample
        self._columns = columns
        self._leaves = leaves
        # On each permutation. Without combinations, no column ever moves.
        self._tests: dict[Candidate, list[tuple[int, int, int, int]]] = {}

    def divide(self, nodes: NDArray[np.int64], candidates: Sequence[Candidate], permutation: int) -> None:
        self._backend.divide_nodes(self._sample, self._table(candidates, permutation), nodes)

    def mark_leaves(self, candidates: Sequence[Candidate], children: NDArray[np.uint32]) -> None:
        for permutation, leaves in enumerate(self._leaves):
            self._backend.mark_nodes(self._table(candidates, permutation), children, leaves)

    def _table(self, candidates: Sequence[Candidate], permutation: int) -> NDArray[np.uint64]:
        known = self._tests
        return np.array(
            [(known.get(candidate) or self._learn(candidate))[permutation] for candidate in candidates], np.uint64
        )

    def _learn(self, candidate: Candidate) -> list[tuple[int, int, int, int]]:
        self._tests[candidate] = [
            (self._backend.address(test.bins) + test.lane, test.bins.shape[1], test.low, test.high)
            for test in self._columns.tests(candidate, range(len(self._leaves)))
        ]
        return self._tests[candidate]
