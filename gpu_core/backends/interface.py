"""The steps of training that touch every row, which each back end implements with the same results, bit for bit.

Everything else (boosting, search, leaf and CTR logic) exists once, on the host, and calls these. A value typed
`Array` stays on the device; a NumPy array is small and lives on the host. Every sum over rows is a sum of integers,
so neither its order nor its division among threads, blocks and shards can change it.

A shard's rows are its learn rows, then its eval rows. K is the number of outputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.backends.constants import BootstrapKind
from gpu_core.backends.groups import ColumnRun, DeviceGroups, GroupLossSpec, PairDraw, PairRule
from gpu_core.backends.loss_kinds import LossKind
from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.backends.walks import LeafState, StepRule

# A C-contiguous device array. Shared code may read its `shape`, and index or slice its first axis; nothing else.
Array: TypeAlias = Any
# Objects whose layout is a back end's own affair.
Sample: TypeAlias = Any
CategoryCodes: TypeAlias = Any
Keys: TypeAlias = Any


class RowLoss(NamedTuple):
    """A loss as the kernels see it."""

    kind: LossKind
    parameters: NDArray[np.float64]  # [K, 2]: each output's, which its row function names


class Span(NamedTuple):
    """One score set, or a part of one: where it starts in each array of `RawScores`, and its size."""

    score_start: int
    row_start: int  # in targets and weights
    leaf_start: int
    fitted: int  # leaves are estimated on this many leading rows ...
    length: int  # ... and added to this many


@dataclass(frozen=True)
class RawScores:
    """The raw scores of all score sets, end to end, and what their rows are judged by."""

    scores: Array  # float64 [K, entries]
    targets: Array  # float64 [T, rows]; a class is its number. With T = 1, all outputs share the target.
    weight: Array  # float64 [rows]
    metric_weight: Array  # float64 [rows]
    leaves: Array  # uint16 [permutations * rows]: each row's leaf in the current tree


class Bootstrap(NamedTuple):
    """How row i is weighted, from u = random_uniform(key, first_counter + i).

    | kind      | weight                                    | first              | second              |
    |-----------|-------------------------------------------|--------------------|---------------------|
    | BERNOULLI | 1 if u < first                            | share of rows      |                     |
    | BAYESIAN  | min(-ln u, second) ^ first                | temperature        | cap                 |
    | POISSON   | the count at which the CDF passes u       | mean               | e^-mean             |
    | MVS       | 1/p if u < p = sqrt(|g|^2 + second) first | 1 / threshold      | regulariser         |
    """

    kind: BootstrapKind
    key: np.uint64
    first_counter: int = 0
    first: float = 0.0
    second: float = 0.0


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
    """How histograms become scores."""

    dimensions: int
    gradient_unit: float  # the value of 1 in a fixed-point sum
    weight_unit: float
    cosine: bool
    # Ordered boosting: node 2i is a fold's body, which proposes leaf values, and node 2i + 1 the tail that judges them.
    paired: bool
    l2: NDArray[np.float64]  # [folds]: node (or pair) i takes l2[i % folds]


class SelectionRule(NamedTuple):
    """How the columns compete at each level of one tree. A level's keys are random_bits(key, level)."""

    noise: float
    noise_key: np.uint64
    features: NDArray[np.uint64]  # [columns]: a column takes part if random_uniform(key, its feature) < share
    weights: NDArray[np.float64]  # [columns], by which gains count; or empty
    share: float
    share_key: np.uint64


@dataclass(frozen=True)
class BestSplits:
    """An oblivious tree's splits where the device can apply them, before the host has seen them."""

    columns: Sequence[Array]  # uint8 [rows, 1] each
    addresses: Array  # uint64 [columns]: where they start
    splits: Array  # int32 [levels, 4]: the column, its split or -1 if the level has none, and the test's low and high


class LeafScales(NamedTuple):
    """Each weighted term is multiplied by its scale, clamped to [-limit, limit] and rounded."""

    loss: float
    gradient: float
    hessian: float
    limit: float


class MeasureSum(NamedTuple):
    measure: MeasureKind
    loss: RowLoss
    scale: float


class Digit(NamedTuple):
    """`bits` bits of a 32-bit key, `shift` from its low end, and what a row weighs."""

    shift: int
    bits: int
    scale: float
    by_residual: bool = False  # the weight is divided by max(1, |residual|)
    by_target: bool = False  # or by max(1, |target|)


@dataclass(frozen=True)
class CtrInputs:
    """What ordered target statistics are computed from."""

    codes: CategoryCodes
    orders: Array  # uint32 [permutations, learn rows]: the row at each position
    classes: Array  # int32 [learn rows]
    values: Array  # int64 [learn rows]: the target in fixed point
    unit: float  # the value of 1 there


@dataclass(frozen=True)
class CtrGrid:
    """The CTR columns of one key. A bin is the floor of `model.structure.Ctr`'s value, clamped to [0, top]."""

    kinds: NDArray[np.int32]  # [columns, 3]: CtrKind, target class, top
    numbers: NDArray[np.float32]  # [columns, 4]: prior, prior weight, shift, scale


class Backend(Protocol):
    name: Literal["cpu", "gpu"]

    def upload(self, values: NDArray[Any]) -> Array:
        """Put values on the device. The caller gives the array up: the CPU does not copy it."""

    def download(self, array: Array) -> NDArray[Any]:
        """Fetch values, for reading only and at once: the CPU does not copy them."""

    def download_together(self, *arrays: Array) -> list[NDArray[Any]]:
        """The same for several small arrays, with one wait."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array: ...

    def synchronize(self) -> None:
        """Wait until the device has done all that was asked of it."""

    def free_bytes(self) -> int | None:
        """What is left of the device's own memory, or None if it has none."""

    def peak_bytes(self) -> int | None:
        """The most of it that this back end has held at once."""

    def ctr_work_bytes(self, rows: int, keys: int) -> int:
        """A bound on the memory of so many `Keys`, and of what computing CTRs needs besides its inputs and packs."""

    def new_magnitudes(self, tallies: int, rows: int) -> Array:
        """Empty tallies along the first axis, for about so many rows. They are good until the next call."""

    def read_magnitudes(self, magnitudes: Array) -> NDArray[np.int64]:
        """The tallies as [tallies, MAGNITUDE_BUCKETS]. They can be read once."""

    def compute_derivatives(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        span: Span,
        newton: float,
        derivatives: Array,
        start: int,
        magnitudes: Array,
    ) -> None:
        """Write the span's `length` rows to float64 `derivatives[:, start:]`, and count them in a tally of magnitudes.

        The first K rows of `derivatives` get weight x -dloss/dscore. The rest get the weight (one row), or with
        `newton` above 0, weight x the Hessian's diagonal, capped at `newton` (K rows).
        """

    def new_sample(self, capacity: int, statistics: int, nodes: int) -> Sample:
        """Room for the rows that one tree is searched on, grouped by node, each with its fixed-point derivatives."""

    def draw_sample(
        self,
        sample: Sample,
        root: int,
        derivatives: Array,
        start: int,
        rows: Array,
        dimensions: int,
        bootstrap: Bootstrap,
        scales: tuple[float, float],
    ) -> None:
        """Make node `root` the sample's last node, holding those of uint32 `rows` whose bootstrap weight b is not 0.

        Row `rows[i]` carries to_fixed(derivatives[s, start + i] * b * scale), with the first scale for the
        `dimensions` gradients and the second for the rest. Roots are drawn in order from 0, on disjoint ranges of
        `derivatives`; a tree has one, but for Ordered boosting.
        """

    def split_sample(self, sample: Sample, test: BinTest) -> None:
        """Double the sample's N nodes: the rows of node j that pass the test move to node j + N."""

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

    def select_split(
        self,
        terms: Array,
        columns: ColumnGroups,
        rule: ScoreRule,
        selection: SelectionRule,
        best_splits: BestSplits,
        level: int,
    ) -> bool:
        """Write the first best of `choose_splits` to the level's pick. Some column must not be one-hot.

        Returns False if the level has no split and the back end knows that without waiting.
        """

    def split_sample_by_best(self, sample: Sample, best_splits: BestSplits, level: int) -> None:
        """`split_sample` with the level's test."""

    def mark_best_splits(self, best_splits: BestSplits, leaves: Array) -> None:
        """`mark_split` for every level."""

    def address(self, array: Array) -> int:
        """Where an array starts on the device, for a table of tests that read different arrays.

        Such a table is uint64 [tests, 4]: the address of the first row's bin, the bytes a row (1 or 4), low and high.
        """

    def divide_nodes(self, sample: Sample, tests: NDArray[np.uint64], nodes: NDArray[np.int64]) -> None:
        """Add to the sample's N nodes: the rows of `nodes[i]` that pass `tests[i]` move to node N + i."""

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

    def mark_nodes(self, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: Array) -> None:
        """Write each row's leaf in a non-symmetric tree of one split or more. See `model.branches` for `children`."""

    def mark_split(self, test: BinTest, level: int, leaves: Array) -> None:
        """Set bit `level` of uint16 `leaves` [rows] to the test's result. Level 0 also clears the other bits."""

    def gather_leaves(self, leaves: Array, rows: Array, gathered: Array) -> None:
        """`gathered[i] = leaves[rows[i]]`, for uint32 `rows`."""

    def weigh_leaves(self, raw_scores: RawScores, spans: NDArray[np.int64], leaf_count: int, scale: float) -> Array:
        """The sum of to_fixed(weight * scale) over each leaf's fitted rows: int64 [spans, leaves], until the next call.

        Here and below `spans` is int64 [spans, 5], a `Span` to a row.
        """

    def sum_leaves(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        spans: NDArray[np.int64],
        values: NDArray[np.float64],
        active: NDArray[np.bool_],
        scales: LeafScales,
    ) -> NDArray[np.int64]:
        """Sums over the fitted rows of each active leaf, at the scores plus `values` [spans, leaves, K].

        Returns [spans, leaves, `leaf_terms`]. A triangle is the lower one, by rows.
        Leaves that are not active get zeros. A scale of 0 says that the term is not wanted, so need not be computed.
        """

    def start_leaf_state(
        self, shape: tuple[int, int, int], terms: int, weights: Array | None, scale: float
    ) -> LeafState:
        """A walk of values [spans, leaves, K], good until the next call, with all leaves active and a trial of zeros.

        Its weights are those of `weigh_leaves`, divided by `scale`.
        """

    def sum_trial(
        self, loss: RowLoss, raw_scores: RawScores, spans: NDArray[np.int64], state: LeafState, scales: LeafScales
    ) -> None:
        """Set the walk's `trial_sums` to `sum_leaves` at its trial. Once before each step."""

    def step_leaves(self, state: LeafState, rule: StepRule, judges: bool, proposes: bool) -> bool:
        """Move to the trial, then set it to the next one, or without `proposes` to the values reached.

        With `judges`, a score set whose loss would not fall by enough stays, and halves its step.
        Returns False if further steps would change nothing, though a back end may take some steps to find that out.
        """

    def count_residuals(
        self, raw_scores: RawScores, spans: NDArray[np.int64], prefixes: NDArray[np.uint32], digit: Digit
    ) -> NDArray[np.int64]:
        """The fixed-point weight of each leaf's fitted rows, by a digit of their residual's key.

        A key is the bits of float32(target - score), turned so that keys sort as residuals do. A row counts if the
        bits above the digit equal its leaf's in `prefixes` [spans, leaves, K]. Returns [spans, leaves, K, 2^bits].
        """

    def add_leaves(self, raw_scores: RawScores, spans: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        """Add its leaf's `values` [spans, leaves, K] to each of the `length` rows of each span."""

    def shrink_scores(self, raw_scores: RawScores, origins: NDArray[np.float64], factor: float) -> None:
        """Set every score of output k to `origins[k] + (score - origins[k]) * factor`."""

    def sum_measures(
        self, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float
    ) -> NDArray[np.int64]:
        """Sum x = measure * metric_weight * scale, clamped to [-limit, limit], over the span's `length` rows.

        Returns two limbs each, [sums, 2]: the sums of high = to_fixed(x) and of to_fixed((x - high) * limit).
        """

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

        `runs` is int64 [runs, 4], a `GroupRun` to a row. Scores are judged with their leaf's `values` [runs, leaves]
        added, unless there are 0 leaves.
        """

    def bucket_pairs(
        self,
        groups: DeviceGroups,
        group_count: int,
        draw: PairDraw,
        nodes: Array,
        gradient: Array,
        columns: ColumnRun,
        scale: float,
        buckets: Array,
    ) -> None:
        """Fill int64 `buckets` [N, N + 1, cells, 2] from the first groups, whose rows are in uint16 `nodes`.

        In each column, a drawn pair with bins low <= high (the winner first if they are equal), in nodes a and b, adds
        to_fixed(its weight * scale) to [a, b, low, 0] and [a, b, high, 1]. A gradient goes to [node, N, bin, 0].
        """

    def score_pair_splits(self, buckets: Array, offsets: NDArray[np.int32], rule: PairRule, scores: Array) -> None:
        """Fill float64 `scores` [cells] with d'G - d'Ad / 2 for the 2N leaves of each split `bin > k`."""

    def store_codes(self, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CategoryCodes:
        """Keep each feature's codes [rows] at their own width, on the device or (`pinned`) in host memory it can read.

        Feature f's codes are below `code_counts[f]`.
        """

    def extend_keys(self, keys: Keys | None, codes: CategoryCodes, feature: int) -> Keys:
        """Tell rows apart by their key and a feature's code. None is the key that all rows share."""

    def split_keys(self, keys: Keys | None, test: BinTest) -> Keys:
        """Tell rows apart by their key and a test's result."""

    def build_ctrs(
        self, base: Keys | None, inputs: CtrInputs, grid: CtrGrid, tasks: NDArray[np.int32], packs: Array
    ) -> NDArray[np.int64]:
        """Compute the grid's columns for the key (base, feature), once for each row of `tasks`.

        A task is (feature, permutation, a slot for every four columns). Column c goes to lane c % 4 of its slot
        in uint8 `packs` [slots, rows, 4], and spare lanes get 0. A learn row sees the learn rows before it in the
        permutation (for COUNTER, all of them), an eval row all learn rows. Returns each task's distinct learn keys.
        """

    def compute_ctr_values(
        self, keys: Keys, inputs: CtrInputs, permutation: int, mean: bool, prior: tuple[float, float], values: Array
    ) -> int:
        """Fill float32 `values` [rows] with (good + prior[0]) / (total + prior[1]), every step in float32.

        With `mean`, good is float32(float64(the sum of the history's `values`) * unit) and total its number of rows,
        the history being as in `build_ctrs`. Otherwise good is the key's learn rows and total all learn rows.
        Returns the number of distinct learn keys.
        """

    def bin_ctr_values(self, values: Array, borders: NDArray[np.float32], pack: Array, lane: int) -> None:
        """Write the number of ascending `borders` below each value to a lane of uint8 `pack` [rows, 4].

        Lane 0 also clears the other lanes.
        """
