"""The leaves of a tree whose splits are known: finding each row's leaf, and estimating the leaf values.

Newton and gradient estimation call `start_leaf_state`, then `sum_trial` and `step_leaves` for each step. Exact
estimation finds a quantile with `count_residuals`. K is the number of outputs. `spans` is int64 [spans, 5], with a
`raw_scores.Span` in each row, and each span gets leaf values of its own.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.raw_scores import RawScores, RowLoss

# Leaves may be allowed far more steps than they need, so after so many a GPU's host checks whether all have settled.
MOST_UNSEEN_STEPS = 16


class StepMethod(IntEnum):
    """The formula of a step. G, H and W are a leaf's sums of gradients, curvatures and weights."""

    NEWTON = 0  # G / (H + l2)
    GRADIENT = 1  # G / (W + l2)
    REWEIGHTED = 2  # G / H * W / (W + l2), which does not depend on the target's scale


class StepRule(NamedTuple):
    """How a leaf's sums become a step of its value, when a step is accepted, and when to stop."""

    method: int  # a `StepMethod`
    gradient_units: NDArray[np.float64]  # [K]: the value of 1 in a fixed-point sum
    hessian_unit: float
    l2: NDArray[np.float64]  # [score sets]
    tolerance: float  # a leaf whose next step would be smaller has settled
    least_gain: float  # the share of the gain predicted by the slope that a step must reach, in the units of the sums


@dataclass
class LeafState:
    """The state of leaf estimation between steps, in device arrays.

    All score sets are estimated at once, each with a step size of its own. A *trial* is the values to be tried next.
    """

    weights: Any  # float64 [score sets, leaves], which NEWTON does without
    values: Any  # float64 [score sets, leaves, K]: the last trial that was accepted
    sums: Any  # int64 [score sets, leaves, terms], at those values
    direction: Any  # like `values`
    step: Any  # float64 [score sets]
    trial: Any  # values + step * direction; the result, after the last step
    trial_sums: Any  # like `sums`, at the trial
    active: Any  # a byte for each of [score sets, leaves]: 0 once the leaf has settled
    unseen_steps: int = 0  # since the host last looked at `active`
    order: Any = None  # the rows by leaf, if the back end has sorted them


class LeafScales(NamedTuple):
    """The fixed-point scales of a leaf's sums.

    Each weighted term is multiplied by its scale, clamped to [-limit, limit] and rounded.
    """

    loss: float
    gradient: float
    hessian: float
    limit: float


class RadixDigit(NamedTuple):
    """One pass of the radix search for a quantile: which bits of a key it counts by, and what a row weighs.

    The digit is `bits` bits of a 32-bit key, `shift` from its low end.
    """

    shift: int
    bits: int
    scale: float
    by_residual: bool = False  # the weight is divided by max(1, |residual|)
    by_target: bool = False  # or by max(1, |target|)


class LeafIndexKernels(Protocol):
    """Finds the leaf that each row falls in."""

    def mark_leaves(
        self, splits: Array, levels: NDArray[np.int32], first_bit: int, locations: NDArray[np.uint64], leaves: Array
    ) -> None:
        """Set bit `first_bit + i` of uint16 `leaves` [rows] to the result of `splits[levels[i]]`, and clear the higher.

        `contracts.search` describes the splits, and `DeviceMemory.address` the `locations` [columns, 2].
        """

    def mark_nodes(self, tests: NDArray[np.uint64], children: NDArray[np.uint32], leaves: Array) -> None:
        """Write each row's leaf in a non-symmetric tree of S >= 1 splits.

        `tests` [S, 4] are as in `DeviceMemory.address`. `children` [S, 2] has the node that follows each split when it
        is false, and when it is true. Node i is split i, and node S + l is leaf l. A parent comes before its children.
        """

    def gather_leaves(self, leaves: Array, rows: Array, gathered: Array) -> None:
        """`gathered[i] = leaves[rows[i]]`, for uint32 `rows`."""

    def drop_redundant_split(self, weights: Array, leaves: Array) -> NDArray[np.int32]:
        """End an oblivious tree at the first level that leaves a split dividing no node, and drop that split.

        `weights` [2^depth] are those of `weigh_leaves`. The bits of the levels that go are cleared in all `leaves`.
        Returns the number of levels up to that end and the dropped one's number, or else the depth and -1.
        """


class LeafEstimationKernels(Protocol):
    """Sums the loss and its derivatives by leaf, and steps the leaf values towards its minimum."""

    def weigh_leaves(self, raw_scores: RawScores, spans: NDArray[np.int64], leaf_count: int, scale: float) -> Array:
        """Sum to_fixed(weight * scale) over each leaf's fitted rows: int64 [spans, leaves], until the next call."""

    def sum_leaves(
        self,
        loss: RowLoss,
        raw_scores: RawScores,
        spans: NDArray[np.int64],
        values: NDArray[np.float64],
        active: NDArray[np.bool_],
        scales: LeafScales,
        state: LeafState | None = None,
    ) -> NDArray[np.int64]:
        """Sums over the fitted rows of each active leaf, at the scores plus `values` [spans, leaves, K].

        Returns [spans, leaves, `leaf_terms`]. A triangle is the lower one, by rows.
        Leaves that are not active get zeros. A scale of 0 says that the term is not wanted, so need not be computed.
        Calls on the same leaves and spans may share a `state` on the host, in which a back end keeps its `order`.
        """

    def start_leaf_state(
        self, shape: tuple[int, int, int], terms: int, weights: Array | None, scale: float
    ) -> LeafState:
        """Start estimating values [spans, leaves, K], with all leaves active and a trial of zeros.

        The state is good until the next call. Its weights are those of `weigh_leaves`, divided by `scale`.
        """

    def sum_trial(
        self, loss: RowLoss, raw_scores: RawScores, spans: NDArray[np.int64], state: LeafState, scales: LeafScales
    ) -> None:
        """Set the state's `trial_sums` to `sum_leaves` at its trial. Call it once before each step."""

    def step_leaves(self, state: LeafState, rule: StepRule, backtracks: bool, proposes: bool) -> bool:
        """Move to the trial, then set it to the next one, or without `proposes` to the values reached.

        With `backtracks`, a score set whose loss would not fall by enough stays, and halves its step.
        Returns False if further steps would change nothing, though a back end may take some steps to find that out.
        """

    def count_residuals(
        self, raw_scores: RawScores, spans: NDArray[np.int64], prefixes: NDArray[np.uint32], digit: RadixDigit
    ) -> NDArray[np.int64]:
        """The fixed-point weight of each leaf's fitted rows, by a digit of their residual's key.

        A key is the bits of float32(target - score), turned so that keys sort as residuals do. A row counts if the
        bits above the digit equal its leaf's in `prefixes` [spans, leaves, K]. Returns [spans, leaves, K, 2^bits].
        """
