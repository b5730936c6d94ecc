"""Losses whose best constant is a quantile. They have no curvature, so their leaves are Exact."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from gpu_core.backends.fixed_point import scale_for, term_limit
from gpu_core.backends.loss_kinds import LossKind
from gpu_core.objectives.loss import Bounds, Floats, LeafMethod, Loss, Output, Start

Share = Annotated[float, Field(gt=0, lt=1)]
Shares = Annotated[
    tuple[Share, ...],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(min_length=2, max_length=100),
]
# So that 0.9 of 10 rows is 9, however the product is rounded.
REACHED = 1 - 1e-12


def weighted_quantile(values: Floats, weight: Floats, alpha: float, delta: float = 0.0) -> float:
    """The least value at which the weight so far reaches alpha of the whole, moved by delta to the heavier side."""
    order = np.argsort(values)
    fixed = np.rint(weight[order] * scale_for(float(weight.max()), term_limit(len(weight)))).astype(np.int64)
    ordered, reached = values[order], np.append(0, np.cumsum(fixed))
    wanted = alpha * float(reached[-1]) * REACHED
    value = ordered[np.searchsorted(reached, wanted) - 1]
    below, through = (float(reached[np.searchsorted(ordered, value, side)]) for side in ("left", "right"))
    return float(value - delta if below + alpha * (through - below) >= wanted else value + delta)


class QuantileLoss(Loss):
    kind = LossKind.QUANTILE
    output: ClassVar[Output] = "value"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Exact": 1, "Gradient": 1}

    @abstractmethod
    def parameters(self, dimensions: int) -> Sequence[float]:
        """Each output's alpha."""

    def finds_quantiles(self, method: LeafMethod) -> bool:
        return method != "Gradient"

    def bounds(self, start: Start) -> Bounds:
        return Bounds(1024 * max(start.spread, 1e-30), 1.0, step=4 * start.spread)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        middle = np.array([[weighted_quantile(targets[0], weight, 0.5)]])
        delta = self.tuning(Start(targets, weight, middle), reweighted=False)
        return [weighted_quantile(targets[0], weight, alpha, delta) for alpha in self.parameters(1)]

    def tuning(self, start: Start, reweighted: bool) -> float:
        """Delta: a residual smaller than this counts as none."""
        return min(1e-6, 1e-4 * start.typical_distance)


class _WithDelta(QuantileLoss):
    delta: float | None = Field(default=None, ge=0, le=0.01)

    def tuning(self, start: Start, reweighted: bool) -> float:
        return super().tuning(start, reweighted) if self.delta is None else self.delta


class Quantile(_WithDelta):
    alpha: Share = Field(default=0.5, examples=[0.9])

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.alpha]


class MultiQuantile(_WithDelta):
    alpha: Shares = Field(examples=["0.1,0.5,0.9"])

    output = "quantiles"

    def dimensions(self, target_count: int, class_count: int) -> int:
        return len(self.alpha)

    def parameters(self, dimensions: int) -> Sequence[float]:
        return self.alpha

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost / dimensions


class MAE(QuantileLoss):
    def parameters(self, dimensions: int) -> Sequence[float]:
        return [0.5]

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return 2 * mean_cost


class MAPE(QuantileLoss):
    """The absolute error over max(1, |target|).

    Reweighted leaves are medians under those weights, which minimises it. Exact ones are CatBoost's, which divide by
    the residual instead, and so creep on large targets.
    """

    kind = LossKind.RELATIVE_ERROR
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Reweighted": 1, "Exact": 1, "Gradient": 1}

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [0.5]

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [weighted_quantile(targets[0], weight / np.maximum(1, np.abs(targets[0])), 0.5)]

    def tuning(self, start: Start, reweighted: bool) -> float:
        return 0.0
