"""An objective and a metric of one's own. Once this package is installed, a job names them:

{"loss_function": "Focal:gamma=1.5", "eval_metric": "Profit:gain=40;cost=3"}
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gpu_core import CustomMetric, CustomObjective

Floats = NDArray[np.float64]


class Focal(CustomObjective):
    """Focal loss (Lin et al., 2017): -(1 - p)^gamma ln p, with p the probability given to the row's own class."""

    gamma: float = Field(default=2.0, ge=0)

    output = "binary"

    def evaluate(self, target: Floats, raw: Floats) -> tuple[Floats, Floats, Floats]:
        sign, gamma = 2 * target - 1, self.gamma
        log_p = -np.logaddexp(0, -sign * raw)
        p, rest = np.exp(log_p), -np.expm1(log_p)
        focus = rest**gamma
        slope = gamma * p * log_p - rest
        hessian = focus * p * (rest * (gamma * log_p + gamma + 1) - gamma * slope)
        return -focus * log_p, sign * focus * slope, hessian


class Profit(CustomMetric):
    """The mean profit of a row, if each one called positive costs `cost`, and earns `gain` when it really is."""

    gain: float = Field(default=10.0, gt=0)
    cost: float = Field(default=1.0, ge=0)

    outputs = ("binary",)
    larger_is_better = True

    def evaluate(self, target: Floats, raw: Floats, weight: Floats) -> float:
        return float(np.average((raw > 0) * (self.gain * target - self.cost), weights=weight))
