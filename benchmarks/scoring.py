"""Test error, computed by the same code for every contender."""

import numpy as np
from numpy.typing import NDArray

from benchmarks.columns import read_column
from benchmarks.trials import Case, Loss, Outcome

ERROR_NAMES: dict[Loss, str] = {
    "RMSE": "RMSE",
    "Logloss": "log loss",
    "MultiClass": "log loss",
    "YetiRank": "1 - NDCG@10",
}

_SMALLEST_PROBABILITY = 1e-15
_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def error_of(case: Case, outcome: Outcome) -> float:
    """RMSE, 1 - NDCG@10, or for classes the mean of -ln(probability given to the true class)."""
    truth = read_column(case.test, case.target)
    if case.group_id:
        return 1 - _ndcg(truth.to_numpy(), outcome.predictions, read_column(case.test, case.group_id).to_numpy())
    if case.loss == "RMSE":
        return float(np.sqrt(np.mean((outcome.predictions - truth.to_numpy()) ** 2)))
    position = {label: index for index, label in enumerate(outcome.classes)}
    given = outcome.predictions[np.arange(len(truth)), [position[label] for label in truth.to_pylist()]]
    return float(-np.mean(np.log(np.maximum(given, _SMALLEST_PROBABILITY))))


def _ndcg(relevance: NDArray[np.int64], scores: NDArray[np.float64], queries: NDArray[np.int64]) -> float:
    """The mean over queries that have a relevant row. Of rows that tie, the least relevant comes first."""
    shares = []
    for query in np.unique(queries[relevance > 0]):
        gains = relevance[queries == query]
        ranked, ideal = gains[np.lexsort((gains, -scores[queries == query]))], np.sort(gains)[::-1]
        top = min(len(gains), len(_DISCOUNTS))
        shares.append((ranked[:top] @ _DISCOUNTS[:top]) / (ideal[:top] @ _DISCOUNTS[:top]))
    return float(np.mean(shares))
