"""What the host knows about each loss. Its row function is in each back end, under its `LossKind`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import weighted_mean
from gpu_core.backends.interface import LossKind
from gpu_core.exact import exact_log


class Loss(ABC):
    """Bounds are for a row of weight 1, and `spread` is the largest distance from a target to its starting score."""

    kind: LossKind
    # Whether a full step on the leaves can make the loss worse, so that backtracking has anything to do.
    can_overshoot = True

    @abstractmethod
    def gradient_bound(self, spread: float) -> float: ...

    @abstractmethod
    def cost_bound(self, spread: float) -> float: ...

    @abstractmethod
    def average_score(self, target: NDArray[np.float64], weight: NDArray[np.float64]) -> float:
        """The constant raw score with the least loss."""


class SquaredError(Loss):
    kind = LossKind.SQUARED_ERROR
    can_overshoot = False

    def gradient_bound(self, spread: float) -> float:
        # A row at one extreme may share its leaves with rows at the other.
        return 4 * spread

    def cost_bound(self, spread: float) -> float:
        return (1024 * spread) ** 2

    def average_score(self, target: NDArray[np.float64], weight: NDArray[np.float64]) -> float:
        return weighted_mean(target, weight)


class Logistic(Loss):
    kind = LossKind.LOGISTIC

    def gradient_bound(self, spread: float) -> float:
        return 1.0

    def cost_bound(self, spread: float) -> float:
        # The cost grows like the score, and a probability is 0 or 1 to the last bit long before this.
        return 2 * spread + 1000

    def average_score(self, target: NDArray[np.float64], weight: NDArray[np.float64]) -> float:
        share = min(max(weighted_mean(target, weight), 1e-15), 1 - 1e-15)
        return exact_log(share / (1 - share))


class Softmax(Logistic):
    kind = LossKind.SOFTMAX

    def average_score(self, target: NDArray[np.float64], weight: NDArray[np.float64]) -> float:
        # A score that all classes share changes no probability.
        return 0.0


LOSSES: Mapping[str, Loss] = {
    "RMSE": SquaredError(),
    "Logloss": Logistic(),
    "CrossEntropy": Logistic(),
    "MultiClass": Softmax(),
}
