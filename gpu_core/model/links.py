"""How raw scores become probabilities."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from gpu_core.model.scoring_kernels import softmax

Link = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def _multiclass(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    probabilities = np.array(raw, np.float64, order="C")
    softmax(probabilities)
    return probabilities


def _binary(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    return _multiclass(np.column_stack((np.zeros(len(raw)), raw)))


# None: the score is itself the prediction.
LINKS: Mapping[str, Link | None] = {
    "RMSE": None,
    "Logloss": _binary,
    "CrossEntropy": _binary,
    "MultiClass": _multiclass,
}
