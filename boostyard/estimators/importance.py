"""Feature importance in the types and shapes of CatBoost's `get_feature_importance`."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import numpy as np

from boostyard.estimators.evaluation import labelled_table
from boostyard.estimators.frames import data_frame
from boostyard.estimators.inputs import column_order
from boostyard.estimators.pool import Pool
from boostyard.estimators.scoring import Floats, NewRows, output_order
from gpu_core import Model
from gpu_core.api.scoring import loss_change


class EFstrType(StrEnum):
    """The types of importance. `FeatureImportance` is `LossFunctionChange` for a ranker with data, else the other."""

    FeatureImportance = "FeatureImportance"
    PredictionValuesChange = "PredictionValuesChange"
    LossFunctionChange = "LossFunctionChange"
    ShapValues = "ShapValues"


def feature_importance(model: Model, rows: NewRows | None, pool: Pool | None, kind: str) -> Floats:
    """A number for each of X's columns, or for ShapValues those of each row."""
    if kind not in list(EFstrType):
        raise ValueError(f"The importance type {kind!r} is not supported. Choose from {', '.join(EFstrType)}.")
    if kind == EFstrType.FeatureImportance:
        by_loss = model.output == "rank" and pool is not None
        kind = EFstrType.LossFunctionChange if by_loss else EFstrType.PredictionValuesChange
    if rows is None or pool is None:
        if kind != EFstrType.PredictionValuesChange:
            raise ValueError(f"{kind} is computed on rows. Give data, a Pool.")
        return _in_column_order(model, model.importance())
    if kind == EFstrType.PredictionValuesChange:
        return _in_column_order(model, model.importance(rows.table, None if pool.weight is None else pool.get_weight()))
    if kind == EFstrType.ShapValues:
        return _shap_values(rows)
    if pool.baseline is not None:
        raise ValueError(f"{kind} does not take a baseline. Use ShapValues or PredictionValuesChange.")
    return _in_column_order(model, loss_change(*labelled_table(rows, pool)))


def prettify(model: Model, importance: Floats) -> Any:
    """A frame of the columns' names and importances, largest first. SHAP values keep their rows."""
    if importance.ndim == 3:
        raise ValueError("The SHAP values of several outputs do not fit a frame. Leave prettified out.")
    if importance.ndim == 2:
        return data_frame(dict(enumerate(importance.T)), "prettified=False")
    order = np.argsort(-importance, kind="stable")
    names = np.array(column_order(model))[order].tolist()
    return data_frame({"Feature Id": names, "Importances": importance[order]}, "prettified=False")


def _in_column_order(model: Model, importance: Mapping[str, float]) -> Floats:
    return np.array([importance.get(name, 0.0) for name in column_order(model)])


def _shap_values(rows: NewRows) -> Floats:
    """[rows, columns + 1], or with several outputs [rows, outputs, columns + 1]. The last is the expected score."""
    explanation, order = rows.model.explain(rows.table), list(column_order(rows.model))
    values = np.zeros((len(explanation.contributions), rows.model.dimensions, len(order) + 1))
    values[:, :, [order.index(name) for name in explanation.columns]] = explanation.contributions.transpose(0, 2, 1)
    values[:, :, -1] = explanation.base_value
    return values[:, 0] if rows.model.dimensions == 1 else values[:, output_order(rows.model)]
