"""The sums behind the metrics that sort rows by score: AUC, PRAUC and the ranking metrics.

Each term is rounded to an integer, so a sum does not depend on the order of its terms. A score that is NaN counts as
minus infinity.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias

from gpu_core.arrays import Floats, Longs, Words
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.recording import Recorder

# Fixed-point weights add up to less than this, so that twice their sum fits an int64.
WEIGHT_LIMIT = 2.0**61


class Curve(NamedTuple):
    """The area under a ROC or a precision-recall curve, by trapezoids.

    The threshold falls past tied scores in one step. That takes the weights above it from T0 to T1 for the positive
    rows, and from F0 to F1 for the negative ones. The step's term is (F1 - F0) (T0 + T1) / WEIGHT_LIMIT, or for
    precision (T1 - T0) (P0 + P1), where P is the precision, and 1 with no weight above the threshold.
    """

    rows: Words
    coefficients: Floats  # [K]: a row's score is its raw scores times those that are not 0, added in order
    weights: Longs  # [2, rows]: as a positive and as a negative
    units: tuple[float, float]  # the value of 1 in each of those
    of_precision: bool
    whole: float  # the sum that stands for an area of 1


class GainKind(IntEnum):
    """How a row's gain depends on those of the rows ranked above it."""

    OWN = 0  # NDCG: it does not
    COUNTED = 1  # MAP: it is 0 or 1, and multiplied by the sum of the gains down to its own
    CASCADE = 2  # MRR and PFound: it is multiplied by (1 - gain) * decay of each row above


class RankedGains(NamedTuple):
    """The sum over all places of the gain there times the place's weight, with each group ranked by its first score.

    Of rows that tie, the one with the least gain comes first.
    """

    gains: Floats  # [rows]
    starts: Longs  # [groups + 1]
    place_weights: Floats  # [rows]: of each group's places, the first place first
    kind: GainKind
    decay: float
    whole: float  # the sum that stands for a metric of 1


SortedSum: TypeAlias = Curve | RankedGains
# A `SortedSum` on a device, in the back end's own form.
StoredSum: TypeAlias = Any


class SortedSumKernels(Protocol):
    """Sorts rows by score and takes sums over them, where the scores are."""

    def store_sorted_sum(self, described: SortedSum) -> StoredSum:
        """Put on the device all that a sum needs besides the scores."""

    def sum_sorted(self, sums: Sequence[StoredSum], scores: Array, start: int, recorder: Recorder) -> Longs:
        """Take these sums on float64 `scores` [K, entries], whose entry `start` is row 0.

        The CPU sorts with NumPy, so the call cannot be recorded. CUDA runs its launches through `recorder`.
        """
