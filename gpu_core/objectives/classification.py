"""Losses for classification, whose raw scores are log odds."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpu_core.arrays import Floats
from gpu_core.backends.constants import LossKind
from gpu_core.backends.fixed_point import weighted_mean
from gpu_core.exact import exact_log
from gpu_core.objectives.loss import Bootstrap, Bounds, LeafMethod, Loss, Output, StartingRows, Unit


class Logloss(Loss):
    """The negative log likelihood of two classes."""

    kind = LossKind.LOGISTIC
    unit: ClassVar[Unit | None] = "nats"
    output: ClassVar[Output] = "binary"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 10, "Gradient": 40}
    from_average: ClassVar[bool | None] = False

    def bounds(self, start: StartingRows) -> Bounds:
        # The cost grows like the score, and a probability is 0 or 1 to the last bit long before this.
        return Bounds(2 * start.spread + 1000, 1.0)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        shares = (min(max(weighted_mean(target, weight), 1e-15), 1 - 1e-15) for target in targets)
        return [exact_log(share / (1 - share)) for share in shares]

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost / dimensions


class CrossEntropy(Logloss):
    """Logloss for a target that is a probability."""

    output = "probability"
    domain = (0.0, 1.0)


class MultiLogloss(Logloss):
    """The mean Logloss of several targets."""

    output = "multilabel"
    domain = (0.0, 1.0)


class MultiClassOneVsAll(Logloss):
    """The mean Logloss of each class against the rest."""

    kind = LossKind.ONE_VS_ALL
    output: ClassVar[Output] = "one_vs_all"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 10}
    bootstrap: ClassVar[Bootstrap] = "Bayesian"
    from_average = None

    def dimensions(self, target_count: int, class_count: int) -> int:
        return class_count

    def parameters(self, dimensions: int) -> Sequence[float]:
        return range(dimensions)


class MultiClass(MultiClassOneVsAll):
    """The negative log likelihood of several classes, under softmax."""

    kind = LossKind.SOFTMAX
    output = "multiclass"

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost
