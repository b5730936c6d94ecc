"""Metrics by iteration: those that training recorded, and those of a pool after each tree."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from boostyard.estimators.pool import Pool
from boostyard.estimators.roles import checked_target, columns_of, role_values, unused_name, with_columns
from boostyard.estimators.scoring import NewRows
from gpu_core import DataWarning, Model
from gpu_core.api.options import read_metric
from gpu_core.api.scoring import UNNAMED_TARGET, metric_value, read_labelled
from gpu_core.api.tables import SettledTypes, read_table

Curves = dict[str, list[float | None]]  # by metric, with None where it was not measured or is undefined


def recorded_curves(model: Model) -> dict[str, Curves]:
    """The history of the model's last training, for the `learn` rows and any `validation` rows."""
    parts = (("learn", model.history.get("learn", [])), ("validation", model.history.get("eval", [])))
    return {
        shown: {name: [record.get(name) for record in records] for name in records[0] or records[-1]}
        for shown, records in parts
        if records and (records[0] or records[-1])
    }


def best_scores(curves: Curves) -> dict[str, float]:
    """Each metric's best value. One that was never defined, or whose plug-in is not installed, is left out."""
    best = {}
    for name, curve in curves.items():
        if values := [value for value in curve if value is not None]:
            with suppress(ValueError):
                best[name] = (max if read_metric(name).larger_is_better else min)(values)
    return best


def measured_curves(rows: NewRows, pool: Pool, metrics: Iterable[str], start: int, ends: Sequence[int]) -> Curves:
    """The metrics of the pool's labels, by the trees from `start` up to each of the `ends`."""
    model, table, weight = labelled_table(rows, pool)
    data = read_labelled(model, table, weight, group_weight=model.group_weight)
    for message in data.warnings:
        warnings.warn(message, DataWarning, stacklevel=3)
    data.require_rows(model)
    curves: Curves = {name: [] for name in metrics}
    for raw in rows.staged_raw(start, ends):
        for name, curve in curves.items():
            curve.append(
                metric_value(name, model, data.target, raw[data.rows], data.weight, data.groups, data.group_weight)
            )
    return curves


def labelled_table(rows: NewRows, pool: Pool) -> tuple[Model, pa.Table, str]:
    """The rows with the pool's labels, weights and groups, a model that knows those columns, and the weight's name."""
    if pool.label is None or pool.pairs is not None:
        raise ValueError("Metrics need a Pool with a label, and with no pairs.")
    model = rows.model
    if model.target == UNNAMED_TARGET:  # A CatBoost file does not name it.
        model = replace(model, target=unused_name("target", model.features))
    table = read_table(rows.table, earlier=SettledTypes(spellings=model.spellings)).table
    columns = columns_of("y", model.targets, checked_target(pool.label, None))
    names: Mapping[str, Any] = {
        role: unused_name(role, [*model.features, *model.baseline, *columns])
        for role in ("weight", "group_id", "group_weight")
    }
    columns |= {name: role_values(pool, role, len(table)) for role, name in names.items()}
    if pool.group_id is None and model.output == "rank":
        warnings.warn("There is no group_id, so all rows are ranked as one group.", DataWarning, stacklevel=4)
    is_grouped = pool.group_id is not None or model.output == "rank"
    model = replace(model, group_id=names["group_id"] if is_grouped else None, group_weight=names["group_weight"])
    return model, with_columns(table, columns), names["weight"]


def measured_iterations(count: int, period: int) -> list[int]:
    """The iterations that have metrics: every `period`-th from the first, and the last."""
    if period < 1:
        raise ValueError(f"eval_period must be at least 1, not {period}.")
    return [int(iteration) for iteration in np.union1d(np.arange(0, count, period), [count - 1])]
