"""The split search: building histograms, scoring splits, and dividing the sample by the best.

A *column* holds a one-byte bin for each row. A node's histogram has a *cell* for each bin of each column, with the
fixed-point sums of its rows' statistics (see `sampling`). Cell k of a column also stands for its split candidate k.
K is the number of outputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.sampling import Sample


@dataclass(frozen=True)
class ColumnGroups:
    """One-byte columns whose histograms are built together. A group's bins for one row are adjacent.

    Column c is lane `c % width` of group `c // width`. A lane that only pads a group holds zeros and has one cell.
    """

    bins: Array  # uint8 [slots, rows, width]; width is a multiple of 4, at most 32
    slots: NDArray[np.int32]  # [groups]: where in `bins` each group lies
    offsets: NDArray[np.int32]  # [columns + 1]: each column's first cell in a histogram; a cell per bin
    one_hot: NDArray[np.bool_]  # [columns]: split k is `bin == k`, not `bin > k`. The last bin never has a split.
    names: NDArray[np.uint64]  # [columns]: identifies a column to the random numbers, wherever it is stored
    directions: NDArray[np.int32] | None = None  # [columns]: 1 or -1 under a monotone constraint, which needs K = 1


class BinTest(NamedTuple):
    """A split as the kernels see it: true where `low <= bins[row, lane] <= high`. The range is never empty."""

    bins: Array  # uint8 [rows, width]
    lane: int
    low: int
    high: int


class ScoreRule(NamedTuple):
    """The score function, which turns histograms into the scores of splits."""

    dimensions: int  # K
    gradient_unit: float  # the value of 1 in a fixed-point sum
    weight_unit: float
    cosine: bool  # Cosine divides the numerator by the denominator; L2 takes the numerator alone
    # Ordered boosting: node 2i is a fold's body, which gives leaf values, and node 2i + 1 the tail that scores them.
    paired: bool
    l2: NDArray[np.float64]  # [folds]: node (or pair) i takes l2[i % folds]


class SelectionRule(NamedTuple):
    """How each level of one tree chooses among the columns. A level's random keys are random_bits(key, level)."""

    noise: float  # the standard deviation of what `random_strength` adds to scores
    noise_key: np.uint64
    features: NDArray[np.uint64]  # [columns]: a column takes part if random_uniform(key, its feature) < share
    weights: NDArray[np.float64]  # [columns], by which gains count; or empty
    share: float  # `rsm`
    share_key: np.uint64


@dataclass(frozen=True)
class BestSplits:
    """An oblivious tree's splits where the device can apply them, before the host has seen them."""

    columns: Sequence[Array]  # uint8 [rows, 1] each
    addresses: Array  # uint64 [columns]: where they start
    splits: Array  # int32 [levels, 4]: the column, its split or -1 if the level has none, and the test's low and high


class ObliviousSearchKernels(Protocol):
    """Searches oblivious (symmetric) trees, in which all nodes of a level share one split."""

    def build_histograms(
        self, sample: Sample, columns: ColumnGroups, histograms: Array, first_node: int, from_parents: bool
    ) -> None:
        """Fill int64 `histograms` [nodes, cells, statistics] with the sums of the nodes from `first_node` on.

        With `from_parents`, these are all the nodes, and the first half of `histograms` holds the sums from before
        the last split: only the smaller of two siblings is read, and the other is found by subtraction.
        """

    def score_splits(
        self, histograms: Array, columns: ColumnGroups, rule: ScoreRule, first_node: int, terms: Array
    ) -> None:
        """Add these nodes, in order, to float64 `terms` [2, cells]: each split's numerator and squared denominator.

        The sums start from zero when `first_node` is 0. A node counts as unsplit where its halves go against the
        column's direction.
        """

    def choose_splits(
        self, terms: Array, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Each column's best split and its score, -inf where it has none. The first wins a tie.

        With c = random_bits(key, the column's name), split k is compared with `noise * random_normal(c, k + 1)`
        added, and the winner is returned with `noise * random_normal(c, 0)` in its place.
        """

    def split_sample(self, sample: Sample, test: BinTest) -> None:
        """Double the sample's N nodes: the rows of node j that pass the test move to node j + N."""

    def select_split(
        self,
        terms: Array,
        columns: ColumnGroups,
        rule: ScoreRule,
        selection: SelectionRule,
        best_splits: BestSplits,
        level: int,
    ) -> bool:
        """Write the best of the columns' `choose_splits` to `best_splits.splits[level]`. The first wins a tie.

        Some column must not be one-hot.
        Returns False if the level has no split and the back end knows that without waiting.
        """

    def split_sample_by_best(self, sample: Sample, best_splits: BestSplits, level: int) -> None:
        """`split_sample` with the split that `select_split` wrote for this level."""


class NonSymmetricSearchKernels(Protocol):
    """Searches Depthwise and Lossguide trees, in which each node has a split of its own."""

    def divide_nodes(self, sample: Sample, tests: NDArray[np.uint64], nodes: NDArray[np.int64]) -> None:
        """Split some of the sample's N nodes: the rows of `nodes[i]` that pass `tests[i]` move to node N + i.

        `tests` is a table as in `DeviceMemory.address`.
        """

    def count_node_rows(self, sample: Sample) -> NDArray[np.int64]:
        """The size of each of the sample's nodes."""

    def build_node_histograms(
        self, sample: Sample, columns: ColumnGroups, nodes: NDArray[np.int64], histograms: Array
    ) -> None:
        """Fill int64 `histograms` [nodes, cells, statistics] with the sums of these nodes."""

    def keep_histograms(self, built: Array, parents: NDArray[np.int64], kept: Array, first: int) -> None:
        """Put `built[i]` in `kept[first + i]`, where it may be already, and subtract it from `kept[parents[i]]`.

        A parent of -1 is none.
        """

    def choose_node_splits(
        self,
        histograms: Array,
        nodes: NDArray[np.int64],
        columns: ColumnGroups,
        rule: ScoreRule,
        noise: float,
        key: np.uint64,
    ) -> NDArray[np.float64]:
        """`choose_splits` for each node alone, of `nodes` [count, 2]: its place in `histograms`, and its name.

        A node's key is random_bits(key, its name). A split needs weight on both sides, and must follow the column's
        direction. Returns [count, columns, 3]: the score or -inf, the split, and the score of the node unsplit.
        """
