"""The split search: building histograms, scoring splits, and dividing the sample by the best.

A *column* holds a one-byte bin for each row. A node's histogram has a *cell* for each bin of each column, with the
fixed-point sums of its rows' statistics (see `sampling`). Cell k of a column also stands for its split candidate k.
K is the number of outputs.

An oblivious tree's *splits* are int32 [levels, 4] on the device: the number of a column among all, the bin, and the
`low` and `high` of the test (see `DeviceMemory.address`). A level without a split has column -1, which no row passes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.sampling import Sample, Sampling


@dataclass(frozen=True)
class ColumnGroups:
    """One-byte columns whose histograms are built together. A group's bins for one row are adjacent.

    Column c is lane `c % width` of group `c // width`. A lane that only pads a group holds zeros and has one cell.
    A group of slot -1 is not in use, and its histograms and scores mean nothing.
    """

    bins: Array  # uint8 [slots, rows, width]; width is a multiple of 4, at most 32
    slots: NDArray[np.int32]  # [groups]: where in `bins` each group lies
    offsets: NDArray[np.int32]  # [columns + 1]: each column's first cell in a histogram; a cell per bin
    one_hot: NDArray[np.bool_]  # [columns]: split k is `bin == k`, not `bin > k`. The last bin never has a split.
    names: NDArray[np.uint64]  # [columns]: identifies a column to the random numbers, wherever it is stored
    directions: NDArray[np.int32] | None = None  # [columns]: 1 or -1 under a monotone constraint, which needs K = 1
    fresh: NDArray[np.bool_] | None = None  # [groups]: those that the level above did not have


class ScoreRule(NamedTuple):
    """The score function, which turns histograms into the scores of splits."""

    dimensions: int  # K
    cosine: bool  # Cosine divides the numerator by the denominator; L2 takes the numerator alone
    # Ordered boosting: node 2i is a fold's body, which gives leaf values, and node 2i + 1 the tail that scores them.
    paired: bool
    l2: NDArray[np.float64]  # [folds]: node (or pair) i takes l2[i % folds]
    sampling: Sampling  # for the scales of the sums, and the noise


class SelectionRule(NamedTuple):
    """How a level chooses among all the columns. The arrays are [columns].

    A column's gain is its score times its penalty, less the score of not splitting. It is multiplied by the weight, or
    if it is negative divided, since a low weight must not favour a column.
    """

    one_hot: NDArray[np.bool_]
    penalties: NDArray[np.float64]
    weights: NDArray[np.float64]  # 0 for a column that is no candidate
    rsm_names: NDArray[np.uint64]  # a column takes part if random_uniform(the level's key, this) < rsm
    rsm: float


class ObliviousSearchKernels(Protocol):
    """Searches oblivious (symmetric) trees, in which all nodes of a level share one split."""

    def build_histograms(
        self, sample: Sample, columns: ColumnGroups, histograms: Array, first_node: int, from_parents: bool
    ) -> None:
        """Fill int64 `histograms` [nodes, cells, statistics] with the sums of the nodes from `first_node` on.

        With `from_parents`, these are all the nodes, and the first half of `histograms` holds the sums from before
        the last split, except for fresh groups. Only the smaller of two siblings is then read, and the other is found
        by subtraction.
        """

    def score_splits(
        self, histograms: Array, columns: ColumnGroups, rule: ScoreRule, first_node: int, terms: Array
    ) -> None:
        """Add these nodes, in order, to float64 `terms` [2, cells]: each split's numerator and squared denominator.

        With W a side's weight, P the sum of its outputs' gradients times the tail's, and Q that of their squares, the
        side adds P / (W + l2) and Q / (W + l2)^2 times the tail's weight. Without pairs, a node is its own tail.
        Outputs that have curvatures of their own are added one by one.

        The sums start from zero when `first_node` is 0. A node counts as unsplit in a column's last cell, and where its
        halves go against the column's direction.
        """

    def choose_splits(self, terms: Array, columns: ColumnGroups, rule: ScoreRule, level: int, winners: Array) -> None:
        """Write the best split of as many columns as float64 `winners` has rows. The first wins a tie.

        A row has the score or -inf, the split, and the score of not splitting. With c = random_bits(random_bits(the
        noise's key, level), the column's name), split k is compared with `noise * random_normal(c, k + 1)` added, and
        the winner is written with `noise * random_normal(c, 0)` in its place.
        """

    def select_split(self, winners: Array, rule: SelectionRule, sampling: Sampling, splits: Array, level: int) -> None:
        """Write the winner with the largest gain to `splits[level]`. The first wins a tie.

        The level's key is random_bits(the key of `rsm`, level). Below a level without a split, there is none.
        """

    def split_sample(self, sample: Sample, node_count: int, split: Array, locations: NDArray[np.uint64]) -> None:
        """Double the sample's N nodes: the rows of node j that pass a row of the splits move to node j + N.

        `locations` [columns, 2] are as in `DeviceMemory.address`.
        """


class NonSymmetricSearchKernels(Protocol):
    """Searches Depthwise and Lossguide trees, in which each node has a split of its own."""

    def divide_nodes(
        self, sample: Sample, node_count: int, tests: NDArray[np.uint64], nodes: NDArray[np.int64]
    ) -> None:
        """Split some of the sample's N nodes: the rows of `nodes[i]` that pass `tests[i]` move to node N + i.

        `tests` [count, 4] are as in `DeviceMemory.address`.
        """

    def count_node_rows(self, sample: Sample, node_count: int) -> NDArray[np.int64]:
        """The size of each of the sample's nodes. This cannot be recorded."""

    def build_node_histograms(
        self, sample: Sample, columns: ColumnGroups, nodes: NDArray[np.int64], histograms: Array
    ) -> None:
        """Fill int64 `histograms` [nodes, cells, statistics] with the sums of these nodes."""

    def keep_histograms(self, built: Array, parents: NDArray[np.int64], kept: Array, first: int) -> None:
        """Put `built[i]` in `kept[first + i]`, where it may be already, and subtract it from `kept[parents[i]]`.

        A parent of -1 is none.
        """

    def choose_node_splits(
        self, histograms: Array, nodes: NDArray[np.int64], columns: ColumnGroups, rule: ScoreRule
    ) -> NDArray[np.float64]:
        """`choose_splits` for each node alone, of `nodes` [count, 2]: its place in `histograms`, and its name.

        A node's name stands in for the level. A split needs weight on both sides, and must follow the column's
        direction. Returns the winners as [count, columns, 3].
        """
