"""Link functions: how raw scores, shaped as `predict_raw` gives them, become values and probabilities."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.exact import exact_exp
from gpu_core.jit import kernel
from gpu_core.objectives.loss import Output


def _exp(raw: Floats) -> Floats:
    values = np.array(raw, np.float64, order="C")
    exponentiate(values)
    return values


def _multiclass(raw: Floats) -> Floats:
    probabilities = np.array(raw, np.float64, order="C")
    softmax(probabilities)
    return probabilities


def _binary(raw: Floats) -> Floats:
    probabilities = np.zeros((len(raw), 2))
    probabilities[:, 1] = raw
    softmax(probabilities)
    return probabilities


def _each_binary(raw: Floats) -> Floats:
    return _binary(raw.ravel())[:, 1].reshape(raw.shape)


PROBABILITY_LINKS: Mapping[Output, Callable[[Floats], Floats]] = {
    "binary": _binary,
    "probability": _binary,
    "multiclass": _multiclass,
    "one_vs_all": _each_binary,
    "multilabel": _each_binary,
}


def predicted_values(output: Output, raw: Floats, quantiles: Sequence[float]) -> Floats:
    """For an output that has no probabilities, the predictions on the target's scale."""
    match output:
        case "log_value":
            return _exp(raw)
        case "normal":
            return np.column_stack((raw[:, 0], _exp(raw[:, 1])))
        case "quantiles":
            # Fitted apart, they may cross. Sorting them never raises their summed loss.
            return np.sort(raw, axis=1)[:, ranks_of(quantiles)]
    return raw


def ranks_of(quantiles: Sequence[float]) -> NDArray[np.intp]:
    """Each quantile's position in ascending order. A loss may list them in any order."""
    return np.argsort(np.argsort(quantiles, kind="stable"))


@kernel
def exponentiate(scores: NDArray[np.float64]) -> None:
    """Replace each of `scores` [rows] with its exponential."""
    for row in range(len(scores)):
        scores[row] = exact_exp(scores[row])


@kernel
def softmax(scores: NDArray[np.float64]) -> None:
    """Turn each row of `scores` [rows, classes] into probabilities, with the same bits alone or in any batch."""
    for row in range(len(scores)):
        largest, total = scores[row, 0], 0.0
        for index in range(scores.shape[1]):
            largest = max(largest, scores[row, index])
        for index in range(scores.shape[1]):
            scores[row, index] = exact_exp(scores[row, index] - largest)
            total += scores[row, index]
        for index in range(scores.shape[1]):
            scores[row, index] /= total
