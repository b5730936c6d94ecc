"""scikit-learn estimators that train in this process and take CatBoost's options. They need the `sklearn` extra."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from gpu_core import Callback, CustomObjective, IterationRecord, Model, load_model, train
from gpu_core.api.options import (
    CLASSIFYING,
    FIXED_OPTIONS,
    LOGGING_OPTIONS,
    SYNONYMS,
    UNBUILT_OPTIONS,
    Options,
    Output,
    read_loss,
)
from gpu_core.api.planning import Plan
from gpu_core.api.scoring import PROBABILITY_LINKS
from gpu_core.api.tables import SettledTypes, TypedTable, arrow_table, is_records, plain_cells, read_table
from gpu_core.suggestions import suggest

__all__ = ["BoostyardClassifier", "BoostyardRanker", "BoostyardRegressor"]

# `preset`, and every name that CatBoost's constructors take. `fit` refuses one that is not built, with the reason.
_NAMES = sorted({*Options.model_fields, *SYNONYMS, *LOGGING_OPTIONS, *FIXED_OPTIONS, *UNBUILT_OPTIONS, "preset"})


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - _NAMES:
            raise TypeError(f"There is no option {name!r}.{suggest(name, _NAMES)}")
        for name in _NAMES:
            setattr(self, name, options.get(name))

    # scikit-learn finds an estimator's parameters in this signature. Building it keeps the schema the only list.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in _NAMES),
        ]
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        cat_features: Any = None,
        sample_weight: Any = None,
        *,
        text_features: Any = None,
        embedding_features: Any = None,
        eval_set: Any = None,
        init_model: "_Estimator | Model | None" = None,
        early_stopping_rounds: int | None = None,
        use_best_model: bool | None = None,
        verbose: bool | int | None = None,
    ) -> Self:
        """`eval_set` is one pair (X, y). An option given here replaces the constructor's."""
        here = {
            "cat_features": cat_features,
            "text_features": text_features,
            "embedding_features": embedding_features,
            "early_stopping_rounds": early_stopping_rounds,
            "use_best_model": use_best_model,
            "verbose": verbose,
        }
        return self._fit(X, y, here, {"weight": sample_weight}, eval_set, init_model)

    def _fit(
        self,
        X: Any,
        y: Any,
        here: Mapping[str, Any],
        roles: Mapping[str, Any],
        eval_set: Any,
        init_model: "_Estimator | Model | None",
        pairs: pa.Table | None = None,
    ) -> Self:
        """`here` holds options, and `roles` the values of columns such as the weight. None stands for not given."""
        params = {
            name: value for given in (self.get_params(), here) for name, value in given.items() if value is not None
        }
        continued = init_model.model_ if isinstance(init_model, _Estimator) else init_model
        period = int(params.pop("verbose", 0)) * (not params.pop("silent", False))
        eval_fraction = params.pop("eval_fraction", 0.0)
        preset = params.pop("preset", "default")
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        self._strings = _named(params, "cat_features") + _named(params, "text_features")
        self._vectors = _named(params, "embedding_features")
        earlier = SettledTypes(spellings=continued.spellings) if continued else None
        read = read_table(self._features(X, None), earlier=earlier)
        features, labels = read.table, self._target(y)
        check_consistent_length(features, labels)
        added = _AddedColumns(features, labels, roles)
        table = replace(read, table=added.appended(features, labels, roles))
        held_out = None if eval_set is None else self._eval_table(eval_set, added, read)
        loss, positive_label = self._task(labels, params.get("loss_function") or params.get("objective"))
        result = train(
            table,
            added.targets,
            params | {"loss_function": loss},
            eval_set=held_out,
            eval_fraction=eval_fraction,
            **added.roles,
            pairs=pairs,
            positive_label=None if init_model else positive_label,
            init_model=continued,
            preset=preset,
            callbacks=[_Printer(period)] if period else [],
        )
        self._adopt(result.model)
        return self

    def _eval_table(self, eval_set: Any, added: "_AddedColumns", learn: TypedTable) -> TypedTable:
        [(X, y, *groups)] = eval_set if isinstance(eval_set, list) else [eval_set]
        read = read_table(self._features(X, learn.table.column_names), earlier=learn.settled)
        features, is_grouped = read.table, "group_id" in added.roles
        if len(groups) != is_grouped:
            raise ValueError(f"eval_set must be (X, y{', group_id' * is_grouped}).")
        roles = {role: groups[0] if role == "group_id" else np.ones(len(features)) for role in added.roles}
        return replace(read, table=added.appended(features, self._target(y), roles))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """By prediction change, in the order of X's columns. They add up to 100."""
        check_is_fitted(self)
        importance = self.model_.importance()
        return np.array([importance.get(name, 0.0) for name in _column_order(self.model_)])

    def get_feature_importance(self) -> NDArray[np.float64]:
        return self.feature_importances_

    def save_model(self, path: str | PathLike[str], format: str = "native") -> None:
        """The formats are `native`, which `load_model` and the service read, `catboost` and `onnx`."""
        check_is_fitted(self)
        self.model_.save(path, format=format)  # type: ignore[arg-type]

    def load_model(self, path: str | PathLike[str]) -> Self:
        """Take the place of `fit` with a native file."""
        self._adopt(load_model(path))
        self._strings = [column.name for column in self.model_.columns if column.kind in ("categorical", "text")]
        self._vectors = [column.name for column in self.model_.columns if column.kind == "embedding"]
        return self

    def _adopt(self, model: Model) -> None:
        self.model_, order = model, _column_order(model)
        self.n_features_in_ = len(order)
        if all(map(str.isdecimal, order)):
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(order, object)
        self.tree_count_ = model.tree_count
        self.best_iteration_ = model.history.get("best_iteration")
        self.evals_result_ = {
            shown: {name: [record.get(name) for record in records] for name in records[0] or records[-1]}
            for shown, records in (("learn", model.history["learn"]), ("validation", model.history["eval"]))
            if records[0] or records[-1]
        }

    def _inputs(self, X: Any) -> object:
        check_is_fitted(self)
        order = _column_order(self.model_)
        if _is_unlabelled(X) and not (self.model_.column_order or all(map(str.isdecimal, order))):
            raise ValueError("The model's file does not hold the order of its columns, so X must name them.")
        return self._features(X, order)

    def _features(self, X: Any, order: Sequence[str] | None) -> object:
        """X as the engine takes it. `order` names the columns that were fitted, which an array has in that order."""
        if not _is_unlabelled(X):
            if order and all(map(str.isdecimal, order)) and getattr(X, "shape", ())[1:] == (len(order),):
                table = arrow_table(X)  # After an array, a frame with other labels is taken by position.
                return table.rename_columns(list(order)) if set(order).isdisjoint(table.column_names) else table
            return X
        # An array holds numbers, but for the columns that an option names.
        holds_objects = self._strings or self._vectors or getattr(X, "dtype", None) == np.dtype(object)
        array = check_array(X, dtype=object if holds_objects else np.float64, ensure_all_finite=False, estimator=self)
        if order is not None and array.shape[1] != len(order):
            expecting = f"{type(self).__name__} is expecting {len(order)} features as input"
            raise ValueError(f"X has {array.shape[1]} features, but {expecting}.")
        columns = {}
        for index, name in enumerate(order or map(str, range(array.shape[1]))):
            is_named = any(key in named for key in (index, name) for named in (self._strings, self._vectors))
            cells = array[:, index]
            columns[name] = cells if is_named or cells.dtype != object else _as_floats(cells)
        return columns

    def _target(self, y: Any) -> NDArray[Any]:
        return _checked_target(y, float)

    def _task(self, target: NDArray[Any], loss: str | None) -> tuple[str, Any]:
        """The loss, and the positive label if there is one."""
        raise NotImplementedError


class BoostyardRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Stands in for `CatBoostRegressor`. After `fit`, `model_` is the `gpu_core.Model`."""

    def predict(self, X: Any) -> NDArray[np.float64]:
        table = self._inputs(X)
        return self.model_.predict(table)

    def predict_interval(self, X: Any, level: float = 0.9) -> NDArray[np.float64]:
        """Low and high ends that hold the share `level` of new rows' targets. They come from validation rows."""
        table = self._inputs(X)
        return self.model_.predict_interval(table, level)

    def _task(self, target: NDArray[Any], loss: str | None) -> tuple[str, Any]:
        _refuse_classifying(loss)
        return loss or ("RMSE" if target.ndim == 1 else "MultiRMSE"), None


class BoostyardRanker(_Estimator):
    """Stands in for `CatBoostRanker`. After `fit`, `model_` is the `gpu_core.Model`."""

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        group_id: Any = None,
        cat_features: Any = None,
        *,
        text_features: Any = None,
        embedding_features: Any = None,
        pairs: Any = None,
        sample_weight: Any = None,
        group_weight: Any = None,
        pairs_weight: Any = None,
        eval_set: Any = None,
        init_model: "_Estimator | Model | None" = None,
        early_stopping_rounds: int | None = None,
        use_best_model: bool | None = None,
        verbose: bool | int | None = None,
    ) -> Self:
        """`pairs` has a row of two row numbers for each winner and its loser. `eval_set` is (X, y, group_id)."""
        here = {
            "cat_features": cat_features,
            "text_features": text_features,
            "embedding_features": embedding_features,
            "early_stopping_rounds": early_stopping_rounds,
            "use_best_model": use_best_model,
            "verbose": verbose,
        }
        if pairs is not None:
            winners, losers = check_array(pairs, dtype=np.int64, input_name="pairs").T
            weight = {} if pairs_weight is None else {"weight": column_or_1d(pairs_weight, dtype=float)}
            pairs, y = pa.table({"winner": winners, "loser": losers, **weight}), np.zeros(len(X)) if y is None else y
            here["loss_function"] = self.get_params()["loss_function"] or self.get_params()["objective"] or "PairLogit"
        elif pairs_weight is not None:
            raise ValueError("pairs_weight needs pairs.")
        roles = {"weight": sample_weight, "group_id": group_id, "group_weight": group_weight}
        return self._fit(X, y, here, roles, eval_set, init_model, pairs)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Within a group, a higher score ranks first."""
        table = self._inputs(X)
        return self.model_.predict(table)

    def _task(self, target: NDArray[Any], loss: str | None) -> tuple[str, Any]:
        _refuse_classifying(loss)
        return loss or "YetiRank", None


class BoostyardClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Stands in for `CatBoostClassifier`. After `fit`, `model_` is the `gpu_core.Model`."""

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class, or with a `threshold` the positive one if its probability is above that."""
        table = self._inputs(X)
        if self.model_.output == "multilabel":
            return self.model_.predict(table)
        return np.array(_classes(self.model_))[self.model_.predicted_classes(self.model_.predict_raw(table))]

    def predict_proba(self, X: Any, *, corrected: bool = False) -> NDArray[np.float64]:
        """A column for each of `classes_`, which are sorted. With several targets, those are the columns of y.

        `corrected` undoes any class weights.
        """
        table = self._inputs(X)
        return self.model_.predict_proba(table, corrected=corrected)[:, np.argsort(_classes(self.model_))]

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.classes_ = np.sort(np.array(_classes(model)))

    def _target(self, y: Any) -> NDArray[Any]:
        return _checked_target(y, None)

    def _task(self, target: NDArray[Any], loss: str | None) -> tuple[str, Any]:
        if _output_of(loss) not in (None, *PROBABILITY_LINKS):
            raise ValueError(f"{loss} predicts a quantity: use BoostyardRegressor.")
        if target.ndim == 2:
            return loss or "MultiLogloss", None
        if loss and _output_of(loss) == "probability":
            return loss, None
        check_classification_targets(target)
        classes = np.unique(target).tolist()
        return loss or ("MultiClass" if len(classes) > 2 else "Logloss"), classes[1] if len(classes) == 2 else None


class _AddedColumns:
    """The targets, weights and groups, under names that none of X's columns has."""

    def __init__(self, features: pa.Table, labels: NDArray[Any], roles: Mapping[str, Any]) -> None:
        names = ["target"] if labels.ndim == 1 else [f"target_{index}" for index in range(labels.shape[1])]
        self.targets = [_unused(name, features.column_names) for name in names]
        self.roles: dict[str, Any] = {
            role: _unused(role, features.column_names) for role, values in roles.items() if values is not None
        }

    def appended(self, table: pa.Table, labels: NDArray[Any], roles: Mapping[str, Any]) -> pa.Table:
        targets = np.atleast_2d(labels.T)
        if len(targets) != len(self.targets):
            raise ValueError(f"y has {len(self.targets)} columns, but that of eval_set has {len(targets)}.")
        for name, column in zip(self.targets, targets, strict=True):
            table = table.append_column(name, pa.array(column))
        for role, name in self.roles.items():
            dtype, shown = None if role == "group_id" else float, "sample_weight" if role == "weight" else role
            column = column_or_1d(check_array(roles[role], ensure_2d=False, dtype=dtype, input_name=shown))
            check_consistent_length(table, column)
            table = table.append_column(name, pa.array(column))
        return table


class _Printer(Callback):
    def __init__(self, period: int) -> None:
        self._period = period
        self._remaining = "remaining"

    def on_start(self, plan: Plan) -> None:
        self._remaining = "remaining at most" if plan.options.remaining_is_upper_bound else "remaining"

    def after_iteration(self, record: IterationRecord) -> None:
        if record.iteration % self._period == 0:
            scores = f"learn {_listed(record.learn)}" + (f"  eval {_listed(record.eval)}" if record.eval else "")
            print(f"{record.iteration}: {scores}  {self._remaining} {record.remaining_seconds:.1f} s")


def _listed(metrics: Mapping[str, float | None]) -> str:
    return " ".join(
        f"{name}={'undefined' if value is None else format(value, '.6g')}" for name, value in metrics.items()
    )


def _output_of(loss: object) -> Output | None:
    """The output of a loss. None for what is no loss, which training will refuse."""
    if isinstance(loss, CustomObjective):
        return loss.output
    try:
        return read_loss(loss).output if isinstance(loss, str) else None
    except ValueError:
        return None


def _refuse_classifying(loss: str | None) -> None:
    if _output_of(loss) in (*CLASSIFYING, "multilabel"):
        raise ValueError(f"{loss} predicts classes: use BoostyardClassifier.")


def _classes(model: Model) -> Sequence[Any]:
    return model.classes or range(max(model.dimensions, 2))


def _checked_target(y: Any, dtype: type | None) -> NDArray[Any]:
    target: NDArray[Any] = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    return target if target.ndim == 2 and target.shape[1] > 1 else np.asarray(column_or_1d(target, warn=True))


def _is_unlabelled(X: Any) -> bool:
    """Whether X is an array, or anything else that scikit-learn takes for one."""
    is_frame = hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", "..")) == 2
    return not (is_frame or isinstance(X, str | PathLike | dict) or (is_records(X) and len(X))) or hasattr(X, "nnz")


def _column_order(model: Model) -> Sequence[str]:
    """The order of X's columns. A file of 0.1.0 does not hold it, but an array's columns are named by their index."""
    if not model.column_order and all(map(str.isdecimal, model.features)):
        return [str(index) for index in range(max(map(int, model.features)) + 1)]
    return model.column_order or model.features


def _as_floats(cells: NDArray[Any]) -> NDArray[np.float64]:
    return np.array(plain_cells(cells), np.float64)


def _named(params: Mapping[str, Any], option: str) -> list[Any]:
    return list(np.atleast_1d(np.array(params.get(option, []), object)))


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
