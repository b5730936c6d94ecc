"""`BoostyardRegressor`."""

import warnings
from typing import Any

from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from boostyard.estimators.base import Estimator
from boostyard.estimators.pool import as_pool
from boostyard.estimators.tasks import Task, regression
from gpu_core import DataWarning


class BoostyardRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Stands in for `CatBoostRegressor`. After `fit`, `model_` is the `gpu_core.Model`."""

    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Low and high ends that hold the share `level` of new rows' targets. They come from validation rows."""
        rows = self._rows(X)
        for message in self.model_.check_interval(level):
            warnings.warn(message, DataWarning, stacklevel=2)
        return rows.shaped(self.model_.intervals(self.model_.outputs(rows.raw())[0], level))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R² on X and y, or on a pool."""
        pool = as_pool(X, y, {"weight": sample_weight})
        return float(super().score(pool, pool.label, pool.weight))

    def _task(self, target: NDArray[Any], loss: Any) -> Task:
        return regression(target, loss)
