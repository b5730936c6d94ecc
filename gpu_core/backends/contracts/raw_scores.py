"""The rows' raw scores: adding a tree to them, and summing metrics over them.

Training keeps several *score sets*: the raw scores of one permutation, or of one fold of Ordered boosting. K is the
number of outputs, and `to_fixed` rounds a double to an int64, so that sums over rows are exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import LossKind, MeasureKind
from gpu_core.backends.contracts.memory import Array


class RowLoss(NamedTuple):
    """A loss of single rows, as the kernels see it: its kind and its parameters."""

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
    """The raw scores of all score sets, end to end, with their rows' targets, weights and leaves."""

    scores: Array  # float64 [K, entries]
    targets: Array  # float64 [T, rows]; a class is its number. With T = 1, all outputs share the target.
    weight: Array  # float64 [rows]
    metric_weight: Array  # float64 [rows]
    leaves: Array  # uint16 [permutations * rows]: each row's leaf in the current tree


class MeasureSum(NamedTuple):
    """One sum that a metric needs: what to measure in each row, with which parameters, and its fixed-point scale."""

    measure: MeasureKind
    loss: RowLoss
    scale: float


class RawScoreKernels(Protocol):
    """Updates the raw scores after each tree, and sums metrics over them."""

    def add_leaves(self, raw_scores: RawScores, spans: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        """Add its leaf's `values` [spans, leaves, K] to each of the `length` rows of each span."""

    def add_fitted_leaves(
        self, raw_scores: RawScores, spans: NDArray[np.int64], fitted: Array, rate: float
    ) -> NDArray[np.float64]:
        """`add_leaves` of `rate` times `fitted` [score sets, leaves, K], which is on the device. Returns those values.

        If there is one span more than score sets, it gets the others' mean, added up in order.
        """

    def shrink_scores(self, raw_scores: RawScores, origins: NDArray[np.float64], factor: float) -> None:
        """Set every score of output k to `origins[k] + (score - origins[k]) * factor`."""

    def sum_measures(
        self, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float
    ) -> NDArray[np.int64]:
        """Sum x = measure * metric_weight * scale, clamped to [-limit, limit], over the span's `length` rows.

        Returns two limbs each, [sums, 2]: the sums of high = to_fixed(x) and of to_fixed((x - high) * limit).
        """
