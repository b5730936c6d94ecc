"""`BoostyardClassifier`."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from boostyard.estimators.base import Estimator
from boostyard.estimators.pool import as_pool
from boostyard.estimators.scoring import probabilities
from boostyard.estimators.tasks import Task, classification


class BoostyardClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Stands in for `CatBoostClassifier`. After `fit`, `model_` is the `gpu_core.Model`.

    It predicts each row's likeliest class, or with a `threshold` the positive one if its probability is above that.
    """

    _default_prediction_type = "Class"
    _label_type = None

    def predict_proba(self, X: Any, ntree_start: int = 0, ntree_end: int = 0, *, corrected: bool = False) -> Any:
        """A column for each of `classes_`, which are sorted. With several targets, those are the columns of y.

        `corrected` undoes any class weights.
        """
        rows = self._rows(X)
        return rows.shaped(probabilities(self.model_, rows.raw(ntree_start, ntree_end), corrected=corrected))

    def predict_log_proba(self, X: Any, ntree_start: int = 0, ntree_end: int = 0) -> Any:
        return self.predict(X, "LogProbability", ntree_start, ntree_end)

    def staged_predict_proba(
        self, X: Any, ntree_start: int = 0, ntree_end: int = 0, eval_period: int = 1
    ) -> Iterator[Any]:
        return self.staged_predict(X, "Probability", ntree_start, ntree_end, eval_period)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy on X and y, or on a pool."""
        pool = as_pool(X, y, {"weight": sample_weight})
        return float(super().score(pool, pool.label, pool.weight))

    def _task(self, target: NDArray[Any], loss: Any) -> Task:
        return classification(target, loss)
