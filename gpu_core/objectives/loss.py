"""The base class of losses. `losses.py` says how to add one.

A loss has two halves. Its row function, in each back end under its `LossKind`, gives a row's *terms*: the cost, the
negative gradient and the Hessian. Its `Loss` holds all else that training needs to know.

In shapes, T is the number of targets and K the number of raw scores in a row.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.backends.constants import LossKind
from gpu_core.backends.contracts.raw_scores import RowLoss
from gpu_core.backends.fixed_point import weighted_mean
from gpu_core.objectives.descriptions import Parameterized
from gpu_core.objectives.groups import Groups

LeafMethod = Literal["Newton", "Gradient", "Exact", "Reweighted"]
Bootstrap = Literal["MVS", "Bayesian", "Bernoulli", "Poisson", "No"]

# What raw scores stand for, which decides the predictions and the metrics that fit.
Output = Literal[
    "value",  # the target itself
    "log_value",  # the logarithm of its mean
    "values",  # each of several targets
    "quantiles",  # several quantiles of one target
    "normal",  # a mean, and the logarithm of a standard deviation
    "binary",  # the log odds of the second of two classes
    "probability",  # the log odds of a target that is itself a probability
    "multiclass",  # a score for each class, under softmax
    "one_vs_all",  # each class's log odds against the rest
    "multilabel",  # the log odds of each of several targets
    "rank",  # an order within a group
]
CLASSIFYING: frozenset[Output] = frozenset({"binary", "multiclass", "one_vs_all"})
SEVERAL_TARGETS: frozenset[Output] = frozenset({"values", "multilabel"})

# What a metric's value is measured in.
Unit = Literal[
    "target",  # the target's own units
    "target_squared",
    "share",  # 1 is 100%
    "percent",  # 100 is 100%
    "nats",  # of a negative log likelihood
]


@dataclass(frozen=True)
class StartingRows:
    """Some rows' targets, weights and raw scores before the first tree, from which fixed-point scales are chosen."""

    targets: Floats  # [T, rows]
    weight: Floats
    scores: Floats  # [K, rows], or [K, 1] if all rows start alike
    groups: Groups | None = None

    @cached_property
    def spread(self) -> float:
        """The largest distance from a target to its starting score."""
        return max(self.distance(output) for output in range(len(self.scores)))

    def distance(self, output: int) -> float:
        """The largest distance from a target to its starting score, in one output."""
        return float(np.abs(self.targets[min(output, len(self.targets) - 1)] - self.scores[output]).max())

    @cached_property
    def typical_distance(self) -> float:
        """The weighted mean distance from a target to its starting score, in the first output. Never 0."""
        return max(weighted_mean(np.abs(self.targets[0] - self.scores[0]), self.weight), 1e-30)


class Bounds(NamedTuple):
    """Upper bounds on the terms of a row of weight 1, which set the scales of the fixed-point sums.

    Larger terms are clamped, and each doubling of a bound costs a bit of precision. So bounds are generous: `Huber`
    allows residuals four times the largest at the start, and a far larger cost, since a trial step may overshoot.
    """

    cost: float
    gradient: float
    hessian: float = 1.0
    step: float = 1.0  # the size of a leaf value; below 1, it scales down the tolerance at which a leaf stops stepping


class Loss(Parameterized):
    """A training loss. The class's name is the one that users write, and its Pydantic fields are its parameters.

    A subclass sets `kind`, `output` and `leaf_steps`, and defines `bounds` and `average_scores`. If it has a parameter,
    `parameters` passes that to the row function. The other defaults suit most losses.
    """

    # Which row function the back ends run.
    kind: ClassVar[LossKind]
    output: ClassVar[Output]
    # The methods that can fit its leaves, the default first, each with its default number of steps. Leave out Newton
    # if the Hessian can be negative, which also refuses the Newton score functions.
    leaf_steps: ClassVar[Mapping[LeafMethod, int]]
    # The default of bootstrap_type.
    bootstrap: ClassVar[Bootstrap] = "MVS"
    # The default of boost_from_average, or None where there is no best constant to start from.
    from_average: ClassVar[bool | None] = True
    # Whether a full step on the leaves can make the loss worse, so that backtracking has anything to do.
    can_overshoot: ClassVar[bool] = True
    # The least and the largest target, if they are not just any numbers or labels.
    domain: ClassVar[tuple[float, float] | None] = None
    # Whether it can be reported as a metric.
    has_value: ClassVar[bool] = True
    # The unit of that value, or None if it has none.
    unit: ClassVar[Unit | None] = None
    # Whether CatBoost has it too. If not, an export names a loss with the same link.
    in_catboost: ClassVar[bool] = True
    # Options that it gives other defaults than the schema does.
    option_defaults: ClassVar[Mapping[str, object]] = {}

    @abstractmethod
    def bounds(self, start: StartingRows) -> Bounds:
        """How large a row's terms may grow in a training that starts from these rows."""

    @abstractmethod
    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        """The constant raw scores to start from: those with the least loss, or near them."""

    def leaf_methods(self) -> Mapping[LeafMethod, int]:
        """`leaf_steps`, or the part of it that this loss's parameters allow."""
        return self.leaf_steps

    def finds_quantiles(self, method: LeafMethod) -> bool:
        """Whether this method makes each leaf a weighted quantile of its residuals, and so takes no steps."""
        return False

    def dimensions(self, target_count: int, class_count: int) -> int:
        """The number of raw scores that a row has."""
        return target_count

    def parameters(self, dimensions: int) -> Sequence[float]:
        """The row function's first parameter, for each output."""
        return [0.0] * dimensions

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        """The row function's second parameter, which suits the derivatives to the target's scale.

        It never changes the cost.
        """
        return 0.0

    def gradient_gains(self, start: StartingRows) -> Floats:
        """The factor by which the row function has multiplied each output's gradient."""
        return np.ones(len(start.scores))

    def curvature_unit(self, start: StartingRows) -> float:
        """The factor on l2_leaf_reg in Newton steps, so that it does not drown the Hessian of a tiny target."""
        return 1.0

    def reported(self, mean_cost: float, dimensions: int) -> float:
        """The loss's value as a metric, from the weighted mean of the rows' costs."""
        return mean_cost

    def row_loss(self, dimensions: int, tuning: float = 0.0) -> RowLoss:
        """The loss as the kernels take it: its kind, and two parameters for each output."""
        return RowLoss(self.kind, np.array([(first, tuning) for first in self.parameters(dimensions)], np.float64))
