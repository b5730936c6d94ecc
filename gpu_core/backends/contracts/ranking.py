"""Ranking: the derivatives of the losses of groups, and pairwise split scores.

A *group* is the rows of one query, which lie together. A *pair* is two rows of a group, of which the winner should be
ranked above the loser. Nodes, columns and cells are as in `search`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import GroupKind
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.raw_scores import RawScores


@dataclass(frozen=True)
class DeviceGroups:
    """The groups and pairs of the rows of `RawScores.weight`. Without pairs, the three arrays of pairs are empty."""

    starts: Any  # int64 [groups + 1]: each group's first row
    ranges: Any  # int64 [rows, 4]: where a row's losers start and end in `partners`, then where its winners do
    partners: Any  # int32: a row's position in its group
    pair_weight: Any  # float64: of the pair with each of `partners`
    largest: int  # the most rows in a group
    first_row: int  # the global number of row 0, which keys random draws


class GroupLossSpec(NamedTuple):
    """A ranking loss as the kernels see it."""

    kind: GroupKind
    parameters: NDArray[np.float64]
    key: np.uint64  # of its random draws
    curvature: bool  # whether a row's third term is its curvature, or its weight


class GroupRun(NamedTuple):
    """The groups of a span, and what to add to a row's number to find its score and its leaf."""

    first_group: int
    end_group: int
    score_shift: int = 0
    leaf_shift: int = 0


class PairColumns(NamedTuple):
    """The one-byte columns that are scored together: column c of a row is `bins.flat[bases[c] + row * width]`."""

    bins: Any  # uint8 [..., width]
    bases: NDArray[np.int64]
    offsets: NDArray[np.int32]  # [columns + 1]: each column's first cell, from 0


class PairDraw(NamedTuple):
    """The random sample of pairs.

    A pair counts if random_uniform(key, winner's global row << POSITION_BITS | loser's position) < share.
    """

    key: np.uint64
    share: float


class PairRule(NamedTuple):
    """The regularisation of pairwise leaf values.

    With A the matrix of pair weights, leaf values d solve (A + spread (I - 11'/L) + l2 I) d = G, the last at 0.
    """

    unit: float  # the value of 1 in a fixed-point sum
    l2: float
    spread: float


class RankingKernels(Protocol):
    """Computes each row's terms under a ranking loss, and scores splits by the pairs that they part."""

    def compute_group_terms(
        self,
        loss: GroupLossSpec,
        groups: DeviceGroups,
        raw_scores: RawScores,
        runs: NDArray[np.int64],
        values: NDArray[np.float64],
        terms: Array,
    ) -> None:
        """Write the weighted cost, gradient and third term of the runs' rows to float64 `terms` [3, entries].

        `runs` is int64 [runs, 4], a `GroupRun` to a row. The loss is evaluated at the scores plus their leaf's `values`
        [runs, leaves], unless there are 0 leaves.
        """

    def bucket_pairs(
        self,
        groups: DeviceGroups,
        group_count: int,
        draw: PairDraw,
        nodes: Array,
        gradient: Array,
        columns: PairColumns,
        scale: float,
        buckets: Array,
    ) -> None:
        """Fill int64 `buckets` [N, N + 1, cells, 2] from the first groups, whose rows are in uint16 `nodes`.

        In each column, a drawn pair with bins low <= high (the winner first if they are equal), in nodes a and b, adds
        to_fixed(its weight * scale) to [a, b, low, 0] and [a, b, high, 1]. A gradient goes to [node, N, bin, 0].
        """

    def score_pair_splits(self, buckets: Array, offsets: NDArray[np.int32], rule: PairRule, scores: Array) -> None:
        """Fill float64 `scores` [cells] with d'G - d'Ad / 2 for the 2N leaves of each split `bin > k`."""
