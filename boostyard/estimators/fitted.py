"""What every estimator does once it has a model: predict, evaluate, describe and save."""

import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from boostyard.estimators.evaluation import Curves, best_scores, measured_curves, measured_iterations, recorded_curves
from boostyard.estimators.importance import EFstrType, feature_importance, prettify
from boostyard.estimators.inputs import as_table, column_order, is_numbered, is_unlabelled, single_row
from boostyard.estimators.pool import Pool, as_pool, refuse_nested_pool
from boostyard.estimators.refusals import RefusedMethods
from boostyard.estimators.scoring import Floats, NewRows, classes_of, predictions, tree_counts
from gpu_core import DataWarning, Model, load_model
from gpu_core.api.scoring import PROBABILITY_LINKS


class FittedModel(RefusedMethods, BaseEstimator):  # type: ignore[misc]
    """The methods and attributes that need a model, which `fit` or `load_model` gives."""

    model_: Model
    _strings: list[Any]  # the columns of an array that hold categories or text, by index or by name
    _vectors: list[Any]  # likewise, those that hold embeddings
    _default_prediction_type: ClassVar[str | None] = None
    _takes_flat_arrays: ClassVar[bool] = False  # scikit-learn requires that a 1-D array be refused.

    def predict(self, X: Any, prediction_type: str | None = None, ntree_start: int = 0, ntree_end: int = 0) -> Any:
        """Each row's class, value or ranking score, by the trees from `ntree_start` up to `ntree_end`, or to the last.

        `prediction_type` is one of CatBoost's, such as RawFormulaVal. One flat row gives one prediction.
        """
        rows = self._rows(X)
        raw = rows.raw(ntree_start, ntree_end)
        return rows.shaped(predictions(self.model_, raw, prediction_type or self._default_prediction_type))

    def staged_predict(
        self, X: Any, prediction_type: str | None = None, ntree_start: int = 0, ntree_end: int = 0, eval_period: int = 1
    ) -> Iterator[Any]:
        """What `predict` gives after every `eval_period` trees of the range, and after its last."""
        rows, kind = self._rows(X), prediction_type or self._default_prediction_type
        stages = rows.staged_raw(ntree_start, tree_counts(self.model_, ntree_start, ntree_end, eval_period))
        return (rows.shaped(predictions(rows.model, raw, kind)) for raw in stages)

    def eval_metrics(
        self,
        data: Pool,
        metrics: str | Sequence[str],
        ntree_start: int = 0,
        ntree_end: int = 0,
        eval_period: int = 1,
        *,
        plot: bool = False,
    ) -> Curves:
        """The metrics of a labelled pool after the range's first tree, every `eval_period` more, and its last."""
        pool = as_pool(data, None, {})
        rows, ends = self._rows(pool), tree_counts(self.model_, ntree_start, ntree_end, 1)
        if plot:
            warnings.warn("plot has no effect here. Plot the curves that are returned.", DataWarning, stacklevel=2)
        ends = [ends[iteration] for iteration in measured_iterations(len(ends), eval_period)]
        return measured_curves(rows, pool, [metrics] if isinstance(metrics, str) else metrics, ntree_start, ends)

    def get_feature_importance(
        self, data: Any = None, type: str = EFstrType.FeatureImportance, prettified: bool = False
    ) -> Any:
        """An importance for each of X's columns, or with `prettified` a pandas frame of them, largest first."""
        check_is_fitted(self)
        pool = None if data is None else as_pool(data, None, {})
        importance = feature_importance(self.model_, None if pool is None else self._rows(pool), pool, type)
        return prettify(self.model_, importance) if prettified else importance

    @property
    def feature_importances_(self) -> Floats:
        """By prediction change, in the order of X's columns. They add up to 100."""
        return np.asarray(self.get_feature_importance())

    @property
    def feature_names_(self) -> list[str]:
        check_is_fitted(self)
        return list(column_order(self.model_))

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        """The best value of each curve in `evals_result_`."""
        return {part: best_scores(curves) for part, curves in self.get_evals_result().items()}

    @property
    def learning_rate_(self) -> float | None:
        return self.get_all_params().get("learning_rate")

    @property
    def random_seed_(self) -> int | None:
        return self.get_all_params().get("random_seed")

    def get_all_params(self) -> dict[str, Any]:
        """The options that the model was trained with, with their defaults filled in."""
        check_is_fitted(self)
        return deepcopy(self.model_.params)

    def get_best_iteration(self) -> int | None:
        check_is_fitted(self)
        return self.best_iteration_

    def get_best_score(self) -> dict[str, dict[str, float]]:
        return self.best_score_

    def get_evals_result(self) -> dict[str, Curves]:
        check_is_fitted(self)
        return self.evals_result_

    def get_cat_feature_indices(self) -> list[int]:
        names = self.feature_names_
        return sorted(names.index(column.name) for column in self.model_.columns if column.kind == "categorical")

    def is_fitted(self) -> bool:
        return hasattr(self, "model_")

    def save_model(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Save the model as `Model.save` does, in the format that the extension names. `json` means `catboost`."""
        check_is_fitted(self)
        chosen: Any = "catboost" if format == "json" else format
        self.model_.save(path, chosen, in_table_order=True)

    def load_model(self, path: str | PathLike[str], format: str | None = None) -> Self:
        """Take the place of `fit` with a native file or one of CatBoost's. Its content tells which it is."""
        if format not in (None, "native", "catboost", "json", "cbm"):
            raise ValueError(f"A model in the format {format!r} cannot be loaded. Load a native file, .json or .cbm.")
        self._adopt(load_model(path))
        self._strings = [column.name for column in self.model_.columns if column.kind in ("categorical", "text")]
        self._vectors = [column.name for column in self.model_.columns if column.kind == "embedding"]
        return self

    def _adopt(self, model: Model) -> None:
        self.model_, order = model, column_order(model)
        self.n_features_in_ = len(order)
        if is_numbered(order):
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(order, object)
        if model.output in PROBABILITY_LINKS:
            self.classes_ = np.sort(np.array(classes_of(model)))
        self.tree_count_ = model.tree_count
        self.best_iteration_: int | None = model.history.get("best_iteration")
        self.evals_result_ = recorded_curves(model)

    def _rows(self, X: Any) -> NewRows:
        check_is_fitted(self)
        order, baseline, row = column_order(self.model_), None, None
        if isinstance(X, Pool):
            X, baseline = X.data, None if X.baseline is None else X.get_baseline()
        elif row := single_row(X, order, of_array=self._takes_flat_arrays):
            X = row
        refuse_nested_pool(X)
        if is_unlabelled(X) and not (self.model_.column_order or is_numbered(order)):
            raise ValueError("The model's file does not hold the order of its columns, so X must name them.")
        table = as_table(X, order, self._strings + self._vectors, type(self).__name__)
        return NewRows(self.model_, table, baseline, is_single=row is not None)
