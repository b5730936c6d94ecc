"""From an estimator's X to the table that the engine takes."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from gpu_core import Model
from gpu_core.api.tables import arrow_table, is_records, is_single_value, plain_cells, read_table

KIND_OPTIONS = ("cat_features", "text_features", "embedding_features")


def as_table(X: Any, order: Sequence[str] | None, named: Collection[Any], owner: str) -> object:
    """X as the engine takes it. `owner` is the class that errors name.

    `order` names the columns that were fitted, which an array has in that order. An array holds numbers, but for the
    columns that are `named`, by index or by name.
    """
    if not is_unlabelled(X):
        if order and is_numbered(order) and getattr(X, "shape", ())[1:] == (len(order),):
            table = arrow_table(X)  # After an array, a frame with other labels is taken by position.
            return table.rename_columns(list(order)) if set(order).isdisjoint(table.column_names) else table
        return X
    if _is_sparse(X):
        X = X.toarray()  # The engine keeps a byte for every cell, zero or not.
    holds_objects = named or getattr(X, "dtype", None) == np.dtype(object)
    try:
        array = check_array(X, dtype=object if holds_objects else np.float64, ensure_all_finite=False, estimator=owner)
    except ValueError as error:
        raise _with_advice(error) from None
    if order is not None and array.shape[1] != len(order):
        raise ValueError(f"X has {array.shape[1]} features, but {owner} is expecting {len(order)} features as input.")
    columns = {}
    for index, name in enumerate(order or map(str, range(array.shape[1]))):
        cells = array[:, index]
        columns[name] = cells if index in named or name in named or cells.dtype != object else _as_floats(cells)
    return columns


def single_row(X: Any, order: Sequence[str], *, of_array: bool) -> list[Any] | None:
    """X as a table of one row, if it is a flat list, a tuple or a Series. With `of_array`, a 1-D array too."""
    if isinstance(X, list | tuple):
        return [X] if any(map(is_single_value, X)) else None
    if hasattr(X, "iloc") and X.ndim == 1:
        is_named = all(isinstance(label, str) for label in X.index) and not is_numbered(order)
        return [X.to_dict() if is_named else X.tolist()]
    return [X.tolist()] if of_array and isinstance(X, np.ndarray) and X.ndim == 1 and not X.dtype.names else None


def take_rows(X: Any, rows: NDArray[np.intp]) -> object:
    if _is_sparse(X):
        return X.tocsr()[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if is_unlabelled(X):
        return np.asarray(X)[rows]
    return (read_table(X).table if isinstance(X, str | PathLike) else arrow_table(X)).take(rows)


def named_columns(options: Mapping[str, Any], kinds: Sequence[str] = KIND_OPTIONS) -> list[Any]:
    """The indices and names in the options that give columns a kind."""
    given = (options[kind] for kind in kinds if options.get(kind) is not None)
    return [column for columns in given for column in np.atleast_1d(np.array(columns, object))]


def is_unlabelled(X: Any) -> bool:
    """Whether X is an array, or anything else that scikit-learn takes for one."""
    is_frame = hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", "..")) == 2
    is_frame = is_frame or (hasattr(X, "iloc") and hasattr(X, "columns"))  # pandas before 2.2 has no Arrow stream
    return _is_sparse(X) or not (is_frame or isinstance(X, str | PathLike | dict) or (is_records(X) and len(X)))


def is_numbered(names: Sequence[str]) -> bool:
    """Whether these are the names that an array's columns get."""
    return all(map(str.isdecimal, names))


def column_order(model: Model) -> Sequence[str]:
    """The order of X's columns. A file of 0.1.0 does not hold it, but an array's columns are named by their index."""
    if not model.column_order and is_numbered(model.features):
        return [str(index) for index in range(max(map(int, model.features)) + 1)]
    return model.column_order or model.features


def _is_sparse(X: Any) -> bool:
    return hasattr(type(X), "toarray")  # of the class, since a frame's columns are attributes too


def _as_floats(cells: NDArray[Any]) -> NDArray[np.float64]:
    try:
        return np.array(plain_cells(cells), np.float64)
    except ValueError as error:
        raise _with_advice(error) from None


def _with_advice(error: ValueError) -> ValueError:
    if "could not convert string" not in str(error):
        return error
    return ValueError(f"X {error}. An array holds numbers, so name that column in cat_features or text_features.")
