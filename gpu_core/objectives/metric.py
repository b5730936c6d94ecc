"""The base class of metrics. A metric is a function of scored rows, and is None where it is undefined.

Every metric can be computed on the host from downloaded raw scores (`Metric.compute`). Many can also be computed from a
few sums that a back end takes where the rows are (`Metric.summed`), which spares the download. A `SortedMetric` is
made of sums too, over the rows in the order of their scores.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.backends.constants import MeasureKind
from gpu_core.backends.contracts.sorted_sums import SortedSum
from gpu_core.backends.cpu.sorted_sums import sum_sorted
from gpu_core.exact import exps
from gpu_core.objectives.descriptions import Parameterized
from gpu_core.objectives.groups import Groups, Pairs
from gpu_core.objectives.loss import Loss, Output, Unit

# The outputs that predict one number for a row, and those that predict its classes.
ONE_VALUE: frozenset[Output] = frozenset({"value", "log_value", "normal"})
TWO_CLASSES: frozenset[Output] = frozenset({"binary", "probability"})
MANY_CLASSES: frozenset[Output] = frozenset({"multiclass", "one_vs_all"})


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Rows with their targets and raw scores: the input of a metric.

    A group's rows are adjacent. Weights are the rows' own, never multiplied by class weights.
    """

    output: Output
    targets: Floats  # [T, rows]; a class is its number
    raw: Floats  # [K, rows]
    weight: Floats
    group_starts: NDArray[np.int64] | None = None  # [groups + 1]
    group_weight: Floats | None = None  # [groups]; None if they weigh alike
    pairs: Pairs | None = None  # by their positions among these rows

    @property
    def target(self) -> Floats:
        first: Floats = self.targets[0]
        return first

    @property
    def score(self) -> Floats:
        first: Floats = self.raw[0]
        return first

    @property
    def value(self) -> Floats:
        """A regression's prediction, on the target's scale."""
        return exps(self.score) if self.output == "log_value" else self.score

    def mean(self, values: Floats) -> float:
        # Rows come in one order however they are sharded, and NumPy adds in one order, so the bits are fixed.
        return float((values * self.weight).sum() / self.weight.sum())

    def in_groups(self, groups: Groups | None) -> "ScoredRows":
        if groups is None:
            return self
        return replace(self, group_starts=groups.starts, group_weight=groups.weight, pairs=groups.pairs)

    def unweighted(self) -> "ScoredRows":
        pairs = self.pairs and self.pairs._replace(weight=np.ones(len(self.pairs.weight)))
        return replace(self, weight=np.ones(len(self.weight)), group_weight=None, pairs=pairs)


class HostEvaluated(ABC):
    """A loss with no row function in the back ends, which computes its own value as a metric on the host."""

    @abstractmethod
    def evaluate(self, scored: ScoredRows) -> float | None:
        """The loss as a metric."""


class Measure(NamedTuple):
    """A quantity of each row whose weighted mean a back end can take on its device."""

    kind: MeasureKind
    loss: Loss | None = None  # for the kind LOSS: whose cost is averaged
    parameters: tuple[float, float] = (0.0, 0.0)  # for the other kinds
    bound: float = 1.0  # for the other kinds: the most that a row's value can be


class SummedMetric(NamedTuple):
    """A metric as a function, `finish`, of the means of some measures."""

    measures: Sequence[Measure]
    finish: Callable[[Sequence[float]], float | None] = lambda means: means[0]


class Metric(Parameterized):
    """A metric. The class's name is the one that users write, and its Pydantic fields are its parameters.

    A subclass sets `outputs`, defines `evaluate`, and is listed in `metrics.py`.
    """

    use_weights: bool = True
    hints: Literal["skip_train~true", "skip_train~false"] | None = None

    # The kinds of model that it can evaluate.
    outputs: ClassVar[frozenset[Output]] = frozenset()
    maximised: ClassVar[bool] = False
    # The unit of its value, or None if it has none.
    measured_in: ClassVar[Unit | None] = None
    # Whether it sorts the rows. On all the learn rows that would cost more than the tree.
    sorts: ClassVar[bool] = False
    # The targets on which it is defined, if not all of those that the loss takes.
    domain: ClassVar[tuple[float, float] | None] = None

    @property
    def larger_is_better(self) -> bool:
        return self.maximised

    @property
    def unit(self) -> Unit | None:
        return self.measured_in

    @property
    def needs_groups(self) -> bool:
        return False

    def fits(self, output: Output) -> bool:
        """Whether it can evaluate a model with this kind of output."""
        return output in self.outputs

    def parameter_problem(self, output: Output, dimensions: int) -> str | None:
        """A sentence on why its parameters do not suit a model whose output it fits, or None."""
        return None

    def is_per_class(self, output: Output) -> bool:
        """Whether it has a value for each class, and none was chosen with `class=`."""
        return False

    def summed(self, rows: ScoredRows) -> SummedMetric | None:
        """How to compute it from sums on the device, or None if it needs the raw scores. `rows.raw` is [K, 0]."""
        return None

    def counted(self, scored: ScoredRows) -> ScoredRows | None:
        """The rows as it weighs them, or None if they have no weight or a target is outside its domain."""
        scored = scored if self.use_weights else scored.unweighted()
        if not scored.weight.any():
            return None
        if self.domain and (scored.target.min() < self.domain[0] or scored.target.max() > self.domain[1]):
            return None
        return scored

    def compute(self, scored: ScoredRows) -> float | None:
        """The metric's value on these rows, or None if it is undefined there."""
        counted = self.counted(scored)
        value = None if counted is None else self.evaluate(counted)
        return float(value) if value is not None and math.isfinite(value) else None

    @abstractmethod
    def evaluate(self, scored: ScoredRows) -> float | None:
        """The formula behind `compute`, which has applied `use_weights` and checked that some row has weight."""


class SortedMetric(Metric):
    """A metric from 0 to 1 of the rows' order by score, which a back end can compute on its device."""

    maximised = True
    sorts = True

    @abstractmethod
    def sorted_sums(self, rows: ScoredRows) -> Iterator[SortedSum]:
        """The sums whose `mean_share` it is, or none where it is undefined. They do not depend on the raw scores."""

    def evaluate(self, scored: ScoredRows) -> float | None:
        return mean_share((sum_sorted(each, scored.raw), each.whole) for each in self.sorted_sums(scored))


def mean_share(sums: Iterable[tuple[int, float]]) -> float | None:
    """The mean of some sums, each as a share of its whole, or None of none. Rounding cannot take it above 1."""
    shares = [min(1.0, total / whole) for total, whole in sums]
    return math.fsum(shares) / len(shares) if shares else None
