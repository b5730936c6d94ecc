"""`Pool`: a table with its labels, weights, groups and baseline."""

from collections.abc import Mapping, Sequence
from copy import copy
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boostyard.estimators.inputs import KIND_OPTIONS, as_table, is_unlabelled, named_columns, take_rows
from boostyard.estimators.refusals import refused
from gpu_core.api.tables import arrow_table, read_table

_PER_ROW = ("label", "weight", "group_id", "group_weight", "baseline")

_FILE_ADVICE = (
    "Read the file into a frame, and give Pool its features and its label. Or train on the file itself, with "
    "gpu_core.train(path, target, read_options=...), whose read options take a column_description."
)
_ADVICE = dict.fromkeys(("column_description", "delimiter", "has_header", "ignore_csv_quoting"), _FILE_ADVICE) | {
    "timestamp": "Sort the rows by time, and give the option has_time.",
    "embedding_features_data": "Put the vectors in a column of data, and name it in embedding_features.",
    "thread_count": "Give it to the estimator.",
}


class Pool:
    """Stands in for `catboost.Pool`. It holds its arguments as they are given, and each `fit` reads them anew."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        cat_features: Any = None,
        text_features: Any = None,
        embedding_features: Any = None,
        *,
        weight: Any = None,
        group_id: Any = None,
        group_weight: Any = None,
        pairs: Any = None,
        pairs_weight: Any = None,
        baseline: Any = None,
        feature_names: Sequence[str] | None = None,
        **others: Any,
    ) -> None:
        for name in [name for name, value in others.items() if value is not None]:
            advice = _ADVICE.get(name, "It takes weight, group_id, group_weight, pairs, baseline and feature_names.")
            raise ValueError(f"Pool does not take {name}. {advice}")
        if isinstance(data, str | PathLike) and label is None:
            raise ValueError(f"Pool does not take a label from a file. {_FILE_ADVICE}")
        refuse_nested_pool(data)
        if pairs_weight is not None and pairs is None:
            raise ValueError("pairs_weight needs pairs.")
        self.data, self.label, self.weight, self.baseline = data, label, weight, baseline
        self.group_id, self.group_weight, self.pairs, self.pairs_weight = group_id, group_weight, pairs, pairs_weight
        self.kinds = dict(zip(KIND_OPTIONS, (cat_features, text_features, embedding_features), strict=True))
        if feature_names is not None:
            self.set_feature_names(feature_names)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = getattr(self.data, "shape", None) or self._table().shape
        return rows, columns

    def num_row(self) -> int:
        return self.shape[0]

    def num_col(self) -> int:
        return self.shape[1]

    def get_label(self) -> NDArray[Any] | None:
        return None if self.label is None else np.asarray(self.label)

    def get_weight(self) -> NDArray[np.float64]:
        return np.ones(self.num_row()) if self.weight is None else np.asarray(self.weight, float)

    def get_baseline(self) -> NDArray[np.float64]:
        """The starting raw scores, [rows, outputs]. With none it has no columns."""
        if self.baseline is None:
            return np.empty((self.num_row(), 0))
        baseline = np.asarray(self.baseline, float)
        if baseline.shape[:1] != (self.num_row(),):
            raise ValueError(f"X has {self.num_row()} rows, but baseline has the shape {baseline.shape}.")
        if not np.isfinite(baseline).all():
            raise ValueError("baseline needs a finite number in every row.")
        return baseline.reshape(len(baseline), -1)

    def get_feature_names(self) -> list[str]:
        if is_unlabelled(self.data):
            return [str(index) for index in range(self.num_col())]
        return list(self._table().column_names)

    def get_cat_feature_indices(self) -> list[int]:
        names, columns = self.get_feature_names(), named_columns(self.kinds, ["cat_features"])
        return sorted(names.index(column) if isinstance(column, str) else int(column) for column in columns)

    def set_baseline(self, baseline: Any) -> Self:
        self.baseline = baseline
        return self

    def set_weight(self, weight: Any) -> Self:
        self.weight = weight
        return self

    def set_group_id(self, group_id: Any) -> Self:
        self.group_id = group_id
        return self

    def set_feature_names(self, feature_names: Sequence[str]) -> Self:
        names = list(map(str, feature_names))
        if len(names) != self.num_col():
            raise ValueError(f"There are {len(names)} feature_names for {self.num_col()} columns.")
        if is_unlabelled(self.data):
            self.data = arrow_table(as_table(self.data, names, named_columns(self.kinds), "Pool"))
        else:
            self.data = self._table().rename_columns(names)
        return self

    def slice(self, rindex: Any) -> Self:
        """A pool of the rows with these numbers, and of the pairs that lie among them."""
        rows, part = np.asarray(rindex, np.intp), copy(self)
        part.data = take_rows(self.data, rows)
        for name in _PER_ROW:
            if (values := getattr(self, name)) is not None:
                setattr(part, name, np.asarray(values)[rows])
        if self.pairs is not None:
            numbers = np.full(self.num_row(), -1)
            numbers[rows] = np.arange(len(rows))
            pairs = numbers[np.asarray(self.pairs, np.intp)]
            is_kept = (pairs >= 0).all(axis=1)
            part.pairs = pairs[is_kept]
            part.pairs_weight = None if self.pairs_weight is None else np.asarray(self.pairs_weight)[is_kept]
        return part

    quantize = refused("quantize", "fit quantizes the rows. Give border_count to the estimator.")
    save = refused("save", "Save the table itself, as Parquet.")
    train_eval_split = refused("train_eval_split", "Give the option eval_fraction, or use slice.")

    def _table(self) -> Any:
        return read_table(self.data).table if isinstance(self.data, str | PathLike) else arrow_table(self.data)


def refuse_nested_pool(data: object) -> None:
    if type(data).__name__ == "Pool":
        raise ValueError("Got a Pool for a table. If it is CatBoost's, import Pool from boostyard.estimators instead.")


def as_pool(X: Any, y: Any, others: Mapping[str, Any]) -> Pool:
    """X if it is a pool, or else a pool of these arguments of `fit`."""
    if not isinstance(X, Pool):
        return Pool(X, y, **others)
    for name in [name for name, value in {"label": y, **others}.items() if value is not None]:
        raise ValueError(f"X is a Pool, so give its {name} to Pool itself.")
    return X


def eval_pools(eval_set: Any) -> list[Pool]:
    """`eval_set` as pools. It is a Pool, (X, y) or (X, y, group_id), or a list of those."""
    if eval_set is None:
        return []
    is_several = isinstance(eval_set, list) or (
        isinstance(eval_set, tuple) and all(isinstance(each, Pool) for each in eval_set)
    )
    return [_eval_pool(each) for each in (eval_set if is_several else [eval_set])]


def _eval_pool(given: Any) -> Pool:
    if isinstance(given, tuple | list) and len(given) in (2, 3):
        X, y, *groups = given
        given = Pool(X, y, group_id=groups[0] if groups else None)
    if not isinstance(given, Pool) or given.label is None:
        raise ValueError("eval_set must be a Pool with a label, (X, y) or (X, y, group_id), or a list of those.")
    if given.pairs is not None:
        raise ValueError("An eval set takes no pairs. Give it labels, or hold out some pairs with eval_fraction.")
    return given
