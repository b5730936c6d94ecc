"""Losses for counts and amounts, whose score is the logarithm of the mean."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import Field

from gpu_core.backends.fixed_point import weighted_mean
from gpu_core.backends.loss_kinds import LossKind
from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.loss import Bounds, Floats, LeafMethod, Loss, Output, Start

_LEAST_MEAN = 1e-30


class Poisson(Loss):
    kind = LossKind.POISSON
    output: ClassVar[Output] = "log_value"
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 10, "Gradient": 1}
    domain = (0.0, math.inf)

    def parameters(self, dimensions: int) -> Sequence[float]:
        """The variance grows as the mean to this power."""
        return [1.0]

    def bounds(self, start: Start) -> Bounds:
        [rho], largest = self.parameters(1), max(float(start.targets.max()), _LEAST_MEAN)
        # The largest target may meet a mean far below the starting one, and any row a mean far above the largest.
        seen = largest * exact_exp((1 - rho) * (float(start.scores.min()) - 6))
        expected = exact_exp((2 - rho) * (max(float(start.scores.max()), exact_log(largest)) + 6))
        return Bounds(1024 * (seen + expected), seen + expected, seen + expected)

    def average_scores(self, targets: Floats, weight: Floats) -> Sequence[float]:
        return [exact_log(max(weighted_mean(targets[0], weight), _LEAST_MEAN))]

    def curvature_unit(self, start: Start) -> float:
        [rho], largest = self.parameters(1), max(float(start.targets.max()), _LEAST_MEAN)
        return 1.0 if largest >= 1 else exact_exp((2 - rho) * exact_log(largest))


class Tweedie(Poisson):
    variance_power: float = Field(gt=1, lt=2, examples=[1.5])

    kind = LossKind.TWEEDIE
    leaf_steps: ClassVar[Mapping[LeafMethod, int]] = {"Newton": 1, "Gradient": 1}

    def parameters(self, dimensions: int) -> Sequence[float]:
        return [self.variance_power]
