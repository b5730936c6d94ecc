"""The estimators under CatBoost's names. They also take a 1-D array as one row, which scikit-learn's rules forbid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostyard.estimators.base import SIGNATURE, Estimator
from boostyard.estimators.classifier import BoostyardClassifier
from boostyard.estimators.pool import Pool
from boostyard.estimators.ranker import BoostyardRanker
from boostyard.estimators.regressor import BoostyardRegressor
from boostyard.estimators.tasks import Task, classification, output_of, regression
from gpu_core.api.scoring import PROBABILITY_LINKS

CatBoostError = ValueError  # what every refusal is, `InvalidInput` included


class CatBoostClassifier(BoostyardClassifier):
    """`BoostyardClassifier` for a CatBoost script."""

    _takes_flat_arrays = True


class CatBoostRegressor(BoostyardRegressor):
    """`BoostyardRegressor` for a CatBoost script."""

    _takes_flat_arrays = True


class CatBoostRanker(BoostyardRanker):
    """`BoostyardRanker` for a CatBoost script."""

    _takes_flat_arrays = True


class CatBoost(Estimator):
    """A model of any loss, which predicts raw scores by default. With no loss, two labels are two classes."""

    _default_prediction_type = "RawFormulaVal"
    _label_type = None
    _takes_flat_arrays = True

    def __init__(self, params: Mapping[str, Any] | None = None, **options: Any) -> None:
        super().__init__(**{**(params or {}), **options})

    __init__.__signature__ = SIGNATURE  # type: ignore[attr-defined]

    def _task(self, target: NDArray[Any], loss: Any) -> Task:
        classifies = output_of(loss) in PROBABILITY_LINKS if loss else target.ndim == 1 and len(np.unique(target)) == 2
        return (classification if classifies else regression)(target, loss)


def train(pool: Pool | None = None, params: Mapping[str, Any] | None = None, **arguments: Any) -> CatBoost:
    """`CatBoost(params).fit(pool, ...)`. `dtrain` is another name for `pool`, and `evals` for `eval_set`."""
    if "evals" in arguments:
        arguments["eval_set"] = arguments.pop("evals")
    return CatBoost(params).fit(arguments.pop("dtrain", pool), **arguments)
