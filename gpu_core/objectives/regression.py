"""Losses for a numeric target: squared errors, quantiles, robust errors, and counts and amounts.

Each formula is beside its row function, in `backends/cpu/losses.py`.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from gpu_core.arrays import Floats
from gpu_core.backends.constants import LossKind
from gpu_core.backends.fixed_point import scale_for, term_limit, weighted_mean
from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.loss import Bootstrap, Bounds, LeafMethod, Loss, Output, StartingRows, Unit

Share = Annotated[float, Field(gt=0, lt=1)]
Shares = Annotated[
    tuple[Share, ...],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(min_length=2, max_length=100),
]
# A quantile's weight counts as reached at this share of it, so that 0.9 of 10 rows is 9 however that is rounded.
QUANTILE_SLACK = 1 - 1e-12

_HALF_LOG_TWO_PI = 0.9189385332046727
# Reweighting takes no residual to be smaller than this share of the typical one, lest a single row pin its leaf.
_RESIDUAL_FLOOR = 0.02

_LEAST_MEAN = 1e-30


class RMSE(Loss):
    """Squared error, reported as the root of its mean."""

    kind = LossKind.SQUARED_ERROR
    unit: ClassVar[Unit | None] = "target"
    output: ClassVar[Output] = "value"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}
    can_overshoot = False

    def bounds(self, start: StartingRows) -> Bounds:
        # A row at one extreme may share its leaves with rows at the other.
        return Bounds((1024 * start.spread) ** 2, 4 * start.spread, step=4 * start.spread)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [weighted_mean(target, weight) for target in targets]

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return math.sqrt(2 * mean_cost)


class MultiRMSE(RMSE):
    """The squared errors of several targets, added up."""

    output = "values"
    bootstrap: ClassVar[Bootstrap] = "Bayesian"


class Expectile(RMSE):
    """Squared error that counts alpha times above the score and 1 - alpha times below."""

    alpha: float = Field(default=0.5, gt=0, lt=1, examples=[0.9])

    kind = LossKind.EXPECTILE
    unit = "target_squared"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 5, "Gradient": 10}
    can_overshoot = True

    def bounds(self, start: StartingRows) -> Bounds:
        return Bounds((16 * start.spread) ** 2, 8 * start.spread, 2.0, step=4 * start.spread)

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.alpha]

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost


def weighted_quantile(values: Floats, weight: Floats, alpha: float, delta: float = 0.0) -> float:
    """The least value at which the weight so far reaches alpha of the whole, moved by delta to the heavier side."""
    order = np.argsort(values)
    fixed = np.rint(weight[order] * scale_for(float(weight.max()), term_limit(len(weight)))).astype(np.int64)
    ordered, reached = values[order], np.append(0, np.cumsum(fixed))
    wanted = alpha * float(reached[-1]) * QUANTILE_SLACK
    value = ordered[np.searchsorted(reached, wanted) - 1]
    below, through = (float(reached[np.searchsorted(ordered, value, side)]) for side in ("left", "right"))
    return float(value - delta if below + alpha * (through - below) >= wanted else value + delta)


class QuantileLoss(Loss):
    """The base of the losses that a quantile minimises. They have no second derivative."""

    kind = LossKind.QUANTILE
    unit: ClassVar[Unit | None] = "target"
    output: ClassVar[Output] = "value"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Exact": 1, "Gradient": 1}

    @abstractmethod
    def parameters(self, dimensions: int) -> Sequence[float]:
        """Each output's alpha."""

    def finds_quantiles(self, method: LeafMethod) -> bool:
        return method != "Gradient"

    def bounds(self, start: StartingRows) -> Bounds:
        return Bounds(1024 * max(start.spread, 1e-30), 1.0, step=4 * start.spread)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        middle = np.array([[weighted_quantile(targets[0], weight, 0.5)]])
        delta = self.tuning(StartingRows(targets, weight, middle), reweighted=False)
        return [weighted_quantile(targets[0], weight, alpha, delta) for alpha in self.parameters(1)]

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        """Delta: a residual smaller than this counts as none."""
        return min(1e-6, 1e-4 * start.typical_distance)


class _QuantileLossWithDelta(QuantileLoss):
    delta: float | None = Field(default=None, ge=0, le=0.01)

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        return super().tuning(start, reweighted) if self.delta is None else self.delta


class Quantile(_QuantileLossWithDelta):
    """The pinball loss, which the alpha quantile minimises."""

    alpha: Share = Field(default=0.5, examples=[0.9])

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.alpha]


class MultiQuantile(_QuantileLossWithDelta):
    """The mean pinball loss of several quantiles of one target, with a raw score for each."""

    alpha: Shares = Field(examples=["0.1,0.5,0.9"])

    output = "quantiles"

    def dimensions(self, target_count: int, class_count: int) -> int:
        return len(self.alpha)

    def parameters(self, dimensions: int) -> Sequence[float]:
        return self.alpha

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost / dimensions


class MAE(QuantileLoss):
    """Absolute error, which is twice the pinball loss of the median."""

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
    unit = "share"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Reweighted": 1, "Exact": 1, "Gradient": 1}

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [0.5]

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [weighted_quantile(targets[0], weight / np.maximum(1, np.abs(targets[0])), 0.5)]

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        return 0.0


class _RobustLoss(Loss):
    """The base of the losses whose leaves are fitted by reweighted least squares by default.

    Far from the score such a loss is flat or steep, and a Newton step has the wrong size for the target's scale.
    """

    output: ClassVar[Output] = "value"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Reweighted": 2, "Newton": 1, "Gradient": 1}

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [weighted_quantile(targets[0], weight, 0.5)]

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        """The floor on a residual's size in reweighting, or 0 to ask for the true Hessian."""
        return _RESIDUAL_FLOOR * start.typical_distance if reweighted else 0.0


class Huber(_RobustLoss):
    """Squared error up to a distance of delta, and absolute error beyond."""

    delta: float = Field(gt=0, le=1e38, examples=[1])

    kind = LossKind.HUBER

    def bounds(self, start: StartingRows) -> Bounds:
        gradient = min(self.delta, 4 * start.spread)
        return Bounds(1024 * start.spread * gradient, gradient, step=4 * start.spread)

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.delta]


class LogCosh(_RobustLoss):
    """ln cosh of the residual: like squared error near the score, and like absolute error far from it."""

    kind = LossKind.LOG_COSH

    def bounds(self, start: StartingRows) -> Bounds:
        gradient = min(1.0, 4 * start.spread)
        return Bounds(1024 * start.spread * gradient, gradient, step=4 * start.spread)


class Lq(_RobustLoss):
    """The distance to the power q."""

    # Above 6, one far row's gradient would leave too few bits for the others'.
    q: float = Field(ge=1, le=6, examples=[1.5])

    kind = LossKind.POWER

    def leaf_methods(self) -> Mapping[LeafMethod, int]:
        return self.leaf_steps if self.q >= 2 else {"Reweighted": 2, "Gradient": 1}

    def bounds(self, start: StartingRows) -> Bounds:
        far, q = 2 * start.spread, self.q
        hessian = q * max(1, q - 1) * self.tuning(start, reweighted=True)
        return Bounds(_power(far, q), q * _power(far, q - 1), hessian, step=4 * start.spread)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return super().average_scores(targets, weight) if self.q < 1.5 else [weighted_mean(targets[0], weight)]

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.q]

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        return _power(_RESIDUAL_FLOOR * start.typical_distance if self.q < 2 else 2 * start.spread, self.q - 2)


def _power(base: float, exponent: float) -> float:
    return exact_exp(exponent * exact_log(max(base, 1e-100)))


class RMSEWithUncertainty(Loss):
    """The negative log likelihood of a normal distribution."""

    kind = LossKind.NORMAL
    unit = "nats"
    output: ClassVar[Output] = "normal"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}

    def dimensions(self, target_count: int, class_count: int) -> int:
        return 2

    def bounds(self, start: StartingRows) -> Bounds:
        # A row a thousand deviations out.
        gradient = max(1e6, 4 * start.distance(0) * self.tuning(start, reweighted=False))
        return Bounds(1e6, gradient, 2e6, step=4 * start.distance(0))

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        mean = weighted_mean(targets[0], weight)
        return [mean, exact_log(max(weighted_mean(np.square(targets[0] - mean), weight), 1e-60)) / 2]

    def tuning(self, start: StartingRows, reweighted: bool) -> float:
        """The factor on the mean's gradient.

        Splits are scored on both gradients together, and only the mean's has the target's units.
        """
        typical = start.typical_distance
        return 1.0 if 1 / 8 <= typical <= 8 else math.ldexp(1.0, -math.frexp(typical)[1] + 2)

    def gradient_gains(self, start: StartingRows) -> Floats:
        return np.array([self.tuning(start, reweighted=False), 1.0])

    def reported(self, mean_cost: float, dimensions: int) -> float:
        return mean_cost + _HALF_LOG_TWO_PI


class Poisson(Loss):
    """The negative log likelihood of counts whose mean is exp(raw score)."""

    kind = LossKind.POISSON
    output: ClassVar[Output] = "log_value"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 10, "Gradient": 1}
    domain = (0.0, math.inf)

    def parameters(self, dimensions: int) -> Sequence[float]:
        """The variance power: the variance grows as the mean to this power."""
        return [1.0]

    def bounds(self, start: StartingRows) -> Bounds:
        [rho], largest = self.parameters(1), max(float(start.targets.max()), _LEAST_MEAN)
        # The largest target may meet a mean far below the starting one, and any row a mean far above the largest.
        seen = largest * exact_exp((1 - rho) * (float(start.scores.min()) - 6))
        expected = exact_exp((2 - rho) * (max(float(start.scores.max()), exact_log(largest)) + 6))
        return Bounds(1024 * (seen + expected), seen + expected, seen + expected)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [exact_log(max(weighted_mean(targets[0], weight), _LEAST_MEAN))]

    def curvature_unit(self, start: StartingRows) -> float:
        [rho], largest = self.parameters(1), max(float(start.targets.max()), _LEAST_MEAN)
        return 1.0 if largest >= 1 else exact_exp((2 - rho) * exact_log(largest))


class Tweedie(Poisson):
    """The Tweedie loss, for amounts of 0 or more whose mean is exp(raw score)."""

    variance_power: float = Field(gt=1, lt=2, examples=[1.5])

    kind = LossKind.TWEEDIE
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.variance_power]
