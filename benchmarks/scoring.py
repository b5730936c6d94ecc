"""Test error, computed by the same code for every contender."""

import numpy as np

from benchmarks.columns import read_column
from benchmarks.trials import Case, Outcome

_SMALLEST_PROBABILITY = 1e-15


def error_of(case: Case, outcome: Outcome) -> float:
    """RMSE, or for classes the mean of -ln(probability given to the true class)."""
    truth = read_column(case.test, case.target)
    if case.loss == "RMSE":
        return float(np.sqrt(np.mean((outcome.predictions - truth.to_numpy()) ** 2)))
    position = {label: index for index, label in enumerate(outcome.classes)}
    given = outcome.predictions[np.arange(len(truth)), [position[label] for label in truth.to_pylist()]]
    return float(-np.mean(np.log(np.maximum(given, _SMALLEST_PROBABILITY))))
