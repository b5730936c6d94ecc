"""Growing trees for PairLogitPairwise, whose split scores and leaves come from the pair weights between leaves.

The search is that of `oblivious`. Only a split's score and a step of leaf estimation differ: each solves a linear
system over all the leaves.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Flags, Floats, Longs
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.ranking import PairRule
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ScoreRule
from gpu_core.backends.cpu.ranking import factorise, substitute
from gpu_core.backends.fixed_point import scale_for
from gpu_core.candidates.batches import ColumnBatch
from gpu_core.dataset.dataset import Dataset
from gpu_core.shards.communicator import PairSums, Shards
from gpu_core.shards.ranking import PairShard
from gpu_core.trees.leaf_estimation import GroupLeafEstimator, Solver
from gpu_core.trees.level_scorer import LevelScorer
from gpu_core.trees.oblivious import ObliviousGrower

# Columns are bucketed this much at a time, or one by one if that is more.
_BUCKET_BYTES = 64 << 20


class PairScorer(LevelScorer):
    """Scores splits from buckets of pairs, in place of histograms of rows."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self._rule = _pair_rule(data)

    def _score_batch(self, batch: ColumnBatch, level: int, rule: ScoreRule) -> Array:
        backend, columns, nodes = self._backend, batch.columns, 1 << level
        own = self._sums.scored_part(batch)
        offsets, cells, skipped = own.columns.offsets, int(own.columns.offsets[-1]), own.first - batch.first
        if cells not in self._terms:
            self._terms[cells] = backend.upload(np.ones((2, cells)))  # a score is a numerator over 1
        in_use = np.repeat(columns.slots >= 0, len(columns.names) // len(columns.slots))
        for first, end in _column_runs(columns.offsets, in_use, _BUCKET_BYTES // (16 * nodes * (nodes + 1))):
            buckets = cast(PairSums, self._sums).bucket_pairs(batch, first, end, 1 / self._rule.unit)
            low, high = max(first - skipped, 0), min(end - skipped, len(offsets) - 1)
            if low < high:
                scores = self._terms[cells][0][offsets[low] : offsets[high]]
                backend.score_pair_splits(buckets, offsets[low : high + 1] - offsets[low], self._rule, scores)
        return self._terms[cells]


class PairwiseGrower(ObliviousGrower):
    """Grows oblivious trees whose leaves are solved for together."""

    _scorer_class = PairScorer

    def __init__(self, data: Dataset, shards: Shards, sampling: Sampling) -> None:
        super().__init__(data, shards, sampling)
        self._leaves = PairwiseLeafEstimator(data, shards)


class PairwiseLeafEstimator(GroupLeafEstimator):
    """Estimates leaves by steps that solve the system of `PairRule`."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        super().__init__(data, shards)
        self._rule = _pair_rule(data)

    def _solver(self, weights: Floats) -> Solver:
        """The matrix is the same at every step, so it is factorised once. The score sets are solved side by side."""
        score_sets, leaves = weights.shape
        factor = np.column_stack([self._pair_weights(permutation, leaves) for permutation in range(score_sets)])
        factorise(factor, leaves, score_sets, *self._rule)

        def solve(sums: Longs) -> Floats:
            step = np.array(sums[..., 1].T * self._units[0], order="C")
            substitute(factor, step, score_sets)
            return np.array((step - np.cumsum(step, axis=0)[-1] / leaves).T[..., None], order="C")

        return solve

    def _pair_weights(self, permutation: int, leaves: int) -> Floats:
        """The lower triangle of the matrix of pair weights between leaves, whichever of the two has the winner."""
        scale = 1 / self._rule.unit
        links = self._shards.reduce(PairShard.weigh_links, permutation, leaves, scale)
        return np.asarray((links + links.T)[np.tri(leaves, dtype=np.bool_)], np.float64)


def _pair_rule(data: Dataset) -> PairRule:
    """Choose the fixed-point unit so that any sum of pair weights or gradients is an integer that a double holds."""
    scale = scale_for(2 * data.pair_weight, 2.0**50)
    return PairRule(1 / scale, data.options.l2_leaf_reg, data.options.bayesian_matrix_reg)


def _column_runs(offsets: NDArray[np.int32], in_use: Flags, most_cells: int) -> Iterator[tuple[int, int]]:
    """Divide the columns that are in use into ranges of at most so many cells, or else of one column."""
    edges = np.flatnonzero(np.diff(in_use, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        while first < stop:
            fitting = int(offsets.searchsorted(int(offsets[first]) + most_cells, "right")) - 1
            end = min(stop, max(first + 1, fitting))
            yield first, end
            first = end
